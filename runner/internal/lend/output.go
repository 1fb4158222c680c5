package lend

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

var (
	// codeTypes are those that dbt, Python or a shell would take orders from.
	codeTypes = []string{".sql", ".yml", ".yaml", ".j2", ".jinja", ".jinja2", ".py", ".pyc", ".pth", ".so", ".js", ".sh"}
	// exportFiles are what DuckDB's EXPORT DATABASE writes beside its data.
	exportFiles = []string{"schema.sql", "load.sql"}
)

// An Output is a host folder that builds write files to. They write only data there, and jobs see
// nothing else of it.
type Output struct {
	Dir string // never reached through a link
	// Reserved reports whether a host path is not the folder's to lend or to write.
	Reserved func(path string) bool
}

// isData reports whether a file is one that jobs may read and builds may write.
func (o Output) isData(f File) bool {
	name := sensitive.Fold(path.Base(f.Name))
	isCode := slices.Contains(codeTypes, path.Ext(name)) && !slices.Contains(exportFiles, name)
	return !isCode && !o.Reserved(f.Path)
}

// Files lists the folder's data. One that is missing has none.
func (o Output) Files() ([]File, error) {
	files, _, err := list(o.Dir, o.isData)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return files, err
}

// A Draft is a build's private copy of an Output.
type Draft struct {
	Output
	dir     string
	folders []string
	lent    map[string]lentFile
}

// A lentFile is a file and its copy, as they were when the build began.
type lentFile struct{ original, copy fs.FileInfo }

// Make makes the folder if it is missing.
func (o Output) Make() error {
	root, err := makeOwnFolder(o.Dir)
	if err != nil {
		return err
	}
	return root.Close()
}

// Checkout copies the folder's data to an empty folder that the build may write.
func (o Output) Checkout(ctx context.Context, dir string) (*Draft, error) {
	files, folders, err := list(o.Dir, o.isData)
	if err != nil {
		return nil, err
	}
	d := &Draft{Output: o, dir: dir, folders: folders, lent: map[string]lentFile{}}
	for _, folder := range folders {
		if err := makeFolder(path.Join(dir, folder), 0o777); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		if err := d.lend(ctx, file); err != nil && !errors.Is(err, errKey) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return d, nil
}

func (d *Draft) lend(ctx context.Context, file File) error {
	f, err := open(file.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	var lent lentFile
	if lent.original, err = f.Stat(); err != nil {
		return err
	}
	dst := path.Join(d.dir, file.Name)
	if err := Copy(ctx, f, dst, 0o666); err != nil {
		return err
	}
	lent.copy, err = os.Lstat(dst)
	d.lent[file.Name] = lent
	return err
}

// makeOwnFolder opens a host folder through no link, and first makes those that are missing.
func makeOwnFolder(dir string) (*os.Root, error) {
	if root, err := hostpath.OpenRoot(dir); !errors.Is(err, fs.ErrNotExist) {
		return root, err
	}
	parent, err := makeOwnFolder(path.Dir(dir))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err = parent.Mkdir(path.Base(dir), 0o755); err == nil {
		err = adopt(parent, path.Base(dir))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return hostpath.OpenRoot(dir)
}
