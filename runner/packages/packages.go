// Package packages puts what `dbt deps` made in a container into the project: the package folder
// and the lock file, both or neither. It trusts neither those bytes nor the project's own word on
// where its packages go. It knows nothing of jobs or containers.
package packages

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

const (
	// LockFile is dbt's name for the lock file.
	LockFile = "package-lock.yml"

	defaultFolder = "dbt_packages"
	// marker is the file by which a folder of another name is known to hold nobody's work.
	marker = ".installed-by-dbtbox"

	// stage is in the project, so that a rename can move things into place. A process that is
	// killed may leave it, and the next one removes it.
	stage      = ".dbtbox-deps"
	newFolder  = stage + "/new"
	oldFolder  = stage + "/old"
	stagedLock = stage + "/lock"
)

var (
	// ErrBusy means that another process is installing the project's packages.
	ErrBusy = errors.New("another `dbtbox deps` is running in this project")
	// ErrLimit means that the packages are past MaxFiles or MaxBytes.
	ErrLimit = errors.New("the packages are too large")
	// ErrRefused means that a folder or a file is not one that may be written.
	ErrRefused = errors.New("refused")
)

// Options describe an Installation.
type Options struct {
	ProjectDir string
	// Folder is the project's packages-install-path, cleaned.
	Folder string
	// Local has the paths of the local packages, cleaned and relative to the project.
	// They are all that a link may lead to.
	Local    []string
	MaxFiles int
	MaxBytes int64
}

// An Installation changes nothing that dbt reads until Commit.
type Installation struct {
	Options
	root     *os.Root
	held     *os.File // the project's folder, locked
	unpacked bool
}

// Begin checks that the package folder may be replaced, and keeps other installations out until Close.
func Begin(opts Options) (*Installation, error) {
	dir, err := filepath.Abs(opts.ProjectDir)
	if err == nil {
		dir, _, err = hostpath.Projects{}.Resolve(dir) // it may lie in another project
	}
	if err != nil {
		return nil, err
	}
	root, err := hostpath.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	in := &Installation{Options: opts, root: root}
	if in.held, err = root.Open("."); err == nil {
		err = in.checkFolder()
	}
	// Any other failure is a file system without locks, where two at once remain the operator's risk.
	if err == nil && errors.Is(syscall.Flock(int(in.held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		err = ErrBusy
	}
	if err == nil {
		err = root.RemoveAll(stage)
	}
	if err != nil {
		in.held.Close()
		root.Close()
		return nil, err
	}
	return in, nil
}

// checkFolder stands between packages-install-path and the operator's files, since whatever it
// names is deleted.
func (in *Installation) checkFolder() error {
	refuse := func(why string) error {
		return fmt.Errorf("`packages-install-path` %.200q is %w: %s", in.Folder, ErrRefused, why)
	}
	top, _, _ := strings.Cut(in.Folder, "/")
	if !filepath.IsLocal(in.Folder) || in.Folder == "." || !plainPath(in.Folder) || strings.EqualFold(top, stage) || strings.EqualFold(top, LockFile) {
		return refuse("it must be a relative path to a folder of its own inside the project")
	}
	at := ""
	for name := range strings.SplitSeq(in.Folder, "/") {
		at = path.Join(at, name)
		switch info, err := in.root.Lstat(at); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !info.IsDir():
			return refuse(fmt.Sprintf("%q is a link or a file; remove it, or name another folder", at))
		}
	}
	for _, local := range in.Local {
		if strings.HasPrefix(strings.ToLower(local)+"/", strings.ToLower(in.Folder)+"/") {
			return refuse(fmt.Sprintf("it would be emptied, and it holds the local package %q; move that out", local))
		}
	}
	if _, err := in.root.Lstat(path.Join(in.Folder, marker)); err == nil || in.Folder == defaultFolder {
		return nil
	}
	entries, err := fs.ReadDir(in.root.FS(), in.Folder)
	if len(entries) > 0 {
		return refuse("it would be emptied, and it holds files that dbtbox did not install; if they are only old packages, delete it first")
	}
	return err
}

// Commit puts the lock file in place unless it is empty, and the packages if any were unpacked.
// After an error the project is as it was.
func (in *Installation) Commit(lock []byte) error {
	// In this order, a process that is killed half way leaves no packages, which every job
	// reports, and never packages that disagree with the lock file.
	var moves [][2]string
	if in.unpacked {
		if err := in.checkFolder(); err != nil { // a download's time has passed
			return err
		}
		if err := in.root.MkdirAll(path.Dir(in.Folder), 0o755); err != nil {
			return err
		}
		moves = append(moves, [2]string{in.Folder, oldFolder})
	}
	if len(lock) > 0 && !in.hasLock(lock) {
		if info, err := in.root.Lstat(LockFile); err == nil && info.IsDir() {
			return fmt.Errorf("%s is %w: it is a folder; move it away", LockFile, ErrRefused)
		}
		if err := errors.Join(in.root.MkdirAll(stage, 0o700), in.write(stagedLock, bytes.NewReader(lock))); err != nil {
			return err
		}
		moves = append(moves, [2]string{LockFile, stagedLock + ".old"}, [2]string{stagedLock, LockFile})
	}
	if in.unpacked {
		moves = append(moves, [2]string{newFolder, in.Folder})
	}
	return in.move(moves)
}

// hasLock reports whether the lock file already says this.
func (in *Installation) hasLock(lock []byte) bool {
	if info, err := in.root.Lstat(LockFile); err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(lock)) {
		return false
	}
	old, err := in.root.ReadFile(LockFile)
	return err == nil && bytes.Equal(old, lock)
}

// move makes all the renames, or undoes those that it made. What is to be moved into the stage
// need not exist.
func (in *Installation) move(moves [][2]string) error {
	if len(moves) == 0 {
		return nil
	}
	from, to := moves[0][0], moves[0][1]
	err := in.root.Rename(from, to)
	if errors.Is(err, fs.ErrNotExist) && path.Dir(to) == stage {
		return in.move(moves[1:])
	}
	if err != nil {
		return err
	}
	if err := in.move(moves[1:]); err != nil {
		return errors.Join(err, in.root.Rename(to, from))
	}
	return nil
}

// Close removes what was not committed and what was replaced.
func (in *Installation) Close() error {
	return errors.Join(in.root.RemoveAll(stage), in.held.Close(), in.root.Close())
}
