package warehouse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/lend"
	"github.com/dbtbox/dbtbox/runner/internal/sensitive"
)

const (
	// filesService takes the names of files to copy, and sends the container's paths of each that still waits.
	filesService = "files"
	// waitingMark is a file that tells the worker to use that service.
	waitingMark     = "waiting"
	maxFilesRequest = 64 << 20
)

// Files are the project's own, for a warehouse that reads files.
type Files struct {
	Dir string // the project's folder on the host
	// TargetPath is dbt's target folder, as the project names it.
	TargetPath string
	Data       []lend.File
	Mirror     *lend.Mirror
	// Parses reports whether dbt would take a file at a path in the project for a part of it.
	Parses func(path string) bool
}

// lentFiles are the files besides databases that one job has.
type lentFiles struct {
	shelf  *lend.Shelf
	views  []box.View
	drafts []*lend.Draft
}

// moduleFolder is where a job finds the nth of module_paths. One in the project keeps its place,
// beside the data that its modules may read.
func (d *duckDB) moduleFolder(n int) string {
	dir, project := d.local.ModulePaths[n], d.opts.Files.Dir
	if hostpath.Within(project, dir) {
		return path.Join(d.opts.Project, dir[len(project):])
	}
	return path.Join("modules", strconv.Itoa(n))
}

// makeOutputs makes a build's output folders that are missing, since its database may be in one.
func (d *duckDB) makeOutputs() error {
	if !d.opts.Write {
		return nil
	}
	for _, granted := range d.opts.Outputs {
		if err := (lend.Output{Dir: granted.Host}).Make(); err != nil {
			return folderFault("a folder of output_dirs", err)
		}
	}
	// dbt makes its target folder before it connects, so a database may be kept there.
	target := filepath.Join(d.opts.Files.Dir, d.opts.Files.TargetPath)
	if filepath.IsLocal(d.opts.Files.TargetPath) && slices.ContainsFunc(d.files, func(f duckFile) bool { return f.write && filepath.Dir(f.host) == target }) {
		_ = lend.Output{Dir: target}.Make() // if this fails, the loan says why
	}
	return nil
}

func (d *duckDB) lendFiles(ctx context.Context, folders box.Folders) (*lentFiles, error) {
	l := &lentFiles{shelf: lend.NewShelf(d.opts.Files.Mirror, folders.ReadOnly), views: d.opts.Box.Views}
	if err := l.shelf.Add(ctx, d.opts.Project, d.opts.Files.Data); err != nil {
		return nil, folderFault("the project's data", err)
	}
	for n, dir := range d.local.ModulePaths {
		modules, err := lend.Modules(dir)
		if err == nil && len(modules) > 0 {
			folder := d.moduleFolder(n)
			if err = l.shelf.Add(ctx, folder, modules); err == nil {
				_, err = l.shelf.Fetch(ctx, namesIn(folder, modules)) // no statement names them
			}
		}
		if err != nil {
			return nil, folderFault("a folder of module_paths", err)
		}
	}
	for _, granted := range d.opts.Outputs {
		output := lend.Output{Dir: granted.Host, Reserved: d.isReserved}
		if err := l.addOutput(ctx, output, granted.Folder, folders, d.opts.Write); err != nil {
			return nil, folderFault("a folder of output_dirs", err)
		}
	}
	if waiting, _ := l.shelf.Fetch(ctx, nil); len(waiting) > 0 { // to fetch nothing can't fail
		return l, os.WriteFile(filepath.Join(folders.ReadOnly, waitingMark), nil, 0o444)
	}
	return l, nil
}

func namesIn(folder string, files []lend.File) (names []string) {
	for _, f := range files {
		names = append(names, path.Join(folder, f.Name))
	}
	return names
}

func (l *lentFiles) addOutput(ctx context.Context, output lend.Output, folder string, folders box.Folders, write bool) error {
	if write {
		draft, err := output.Checkout(ctx, filepath.Join(folders.Writable, folder))
		l.drafts = append(l.drafts, draft)
		return err
	}
	files, err := output.Files()
	if err != nil {
		return err
	}
	return l.shelf.Add(ctx, folder, files)
}

// isReserved reports whether a file in an output folder is a part of the project, or of one of the
// job's databases, which are lent under their lock.
func (d *duckDB) isReserved(file string) bool {
	if project := d.opts.Files.Dir; hostpath.Within(project, file) && d.opts.Files.Parses(file[len(project)+1:]) {
		return true
	}
	folded := sensitive.Fold(file)
	return slices.ContainsFunc(d.files, func(db duckFile) bool {
		rest, ok := strings.CutPrefix(folded, sensitive.Fold(db.host))
		return ok && (rest == "" || strings.HasPrefix(rest, ".wal"))
	})
}

func folderFault(what string, err error) error {
	if errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR) {
		return fault.New(fault.Denied, "The way to %s has a file or a link in it, which an agent could have made.", what).
			WithHint("Remove that, or give the folder's real path.").Because(err)
	}
	return fault.Wrap(fault.Unavailable, fmt.Errorf("%s can't be given to the job: %w", what, err))
}

// serve answers one request of the files service.
func (l *lentFiles) serve(ctx context.Context, conn net.Conn) error {
	var wanted []string
	if json.NewDecoder(io.LimitReader(conn, maxFilesRequest)).Decode(&wanted) != nil {
		return nil //nolint:nilerr // the container's own fault, which it sees as no answer
	}
	waiting, err := l.shelf.Fetch(ctx, wanted)
	paths := map[string][]string{}
	for _, name := range waiting {
		paths[name] = []string{path.Join(box.ReadOnlyDir, name)}
		for _, view := range l.views {
			if hostpath.Within(view.Folder, name) {
				paths[name] = append(paths[name], view.Path+name[len(view.Folder):])
			}
		}
	}
	_ = json.NewEncoder(conn).Encode(paths) // the container may have gone
	if err != nil {
		return folderFault("a data file", err)
	}
	return nil
}

// commit saves what a build wrote to output_dirs.
func (l *lentFiles) commit() error {
	var refused []string
	for _, draft := range l.drafts {
		names, err := draft.Commit()
		if err != nil {
			return fault.Wrap(fault.Unavailable, fmt.Errorf("the job's files could not be saved in %s: %w", draft.Dir, err))
		}
		refused = append(refused, names...)
	}
	if len(refused) == 0 {
		return nil
	}
	named := fmt.Sprintf("%.200q", refused[0])
	if len(refused) > 1 {
		named += fmt.Sprintf(" and %d more", len(refused)-1)
	}
	return fault.New(fault.Denied, "The build's other changes were saved, but for safety not %s in output_dirs.", named).
		WithHint("A build may write only data there: no link, code, hidden file or seed, and nothing in place of a link or a key.")
}
