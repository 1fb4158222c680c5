// Package lend shows a job the user's files that are too large to snapshot, and brings back those
// that a build writes.
//
// Neither side is trusted: an agent may rename and link things on the host at any moment, and a job
// may leave anything in its folders. So no link is ever followed. The package knows nothing of dbt's
// commands, of profiles or of the container engine.
package lend

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

// maxNames bounds the files and folders below one folder.
const maxNames = 1_000_000

var (
	errKey     = errors.New("it holds a private key")
	errTooMany = errors.New("it holds more than a million names")
)

// A File is one of the host's, by the name that a job knows it by.
type File struct {
	Name string // local, with slashes
	Path string // free of links when it was listed
}

// open opens a regular file through no link, unless it holds a key.
func open(file string) (*os.File, error) {
	f, err := hostpath.OpenFile(file)
	if ext := path.Ext(sensitive.Fold(file)); err != nil || ext == ".csv" || ext == ".parquet" {
		return f, err
	}
	head, err := io.ReadAll(io.NewSectionReader(f, 0, sensitive.HeadSize))
	if sensitive.HoldsKey(head) {
		err = errKey
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// withheld reports whether a file or a folder of this name is kept from jobs, and they from it.
func withheld(name string) bool {
	folded := sensitive.Fold(name)
	return name[0] == '.' || sensitive.Name(folded) || sensitive.LikeProfiles(folded)
}

// list returns the regular files that are wanted below a host folder, and the folders, parents first.
func list(dir string, wanted func(File) bool) (files []File, folders []string, _ error) {
	root, err := hostpath.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	names := 0
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "." {
			return err
		}
		if names++; names > maxNames {
			return errTooMany
		}
		file := File{Name: name, Path: path.Join(dir, name)}
		switch {
		case err != nil: // a folder that can't be read, or is gone
		case entry.IsDir():
			if _, err := root.Lstat(path.Join(name, "pyvenv.cfg")); err == nil || withheld(entry.Name()) {
				return fs.SkipDir
			}
			folders = append(folders, name)
		case entry.Type().IsRegular() && !withheld(entry.Name()) && wanted(file):
			files = append(files, file)
		}
		return nil
	})
	return files, folders, err
}

// Modules lists the Python files below a host folder. As in Python, one that is missing has none.
func Modules(dir string) ([]File, error) {
	files, _, err := list(dir, func(f File) bool { return path.Ext(f.Name) == ".py" })
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return files, err
}

// makeFolder makes a folder in a box, and those above it, with this mode whatever the umask.
func makeFolder(dir string, mode fs.FileMode) error {
	err := os.Mkdir(dir, mode)
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeFolder(path.Dir(dir), mode); err == nil {
			err = os.Mkdir(dir, mode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.Chmod(dir, mode)
}
