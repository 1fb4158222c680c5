package hostpath

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrNotRegular means that a path names a folder, a FIFO, a device or a socket.
var ErrNotRegular = errors.New("it is not a regular file")

// NoWait are the flags that keep an open from waiting for a FIFO's writer, or from taking a terminal.
const NoWait = syscall.O_NONBLOCK | syscall.O_NOCTTY

// Open opens a regular file for reading. No link leads an InProject path out of its project.
//
// There is no Join, since a name below an Operator path may be a link or a project. For a file in
// the folder p, open projects.Classify(filepath.Join(p.String(), name)).
func Open(p Path) (*os.File, error) {
	path := p.String()
	if in, ok := p.(InProject); ok {
		var err error
		if path, _, err = NewProjects(in.project).Resolve(path); err == nil && !Within(in.project, path) {
			err = ErrLeaves // a link has taken the place of the project's own folder
		}
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: p.String(), Err: err}
		}
	}
	return OpenFile(path)
}

// OpenFile opens the regular file at a resolved path for reading. It follows no link.
func OpenFile(path string) (*os.File, error) { return Regular(open(path, NoWait)) }

// OpenFolder opens the folder at a resolved path. It follows no link.
func OpenFolder(dir string) (*os.File, error) { return open(dir, syscall.O_DIRECTORY) }

// OpenRoot is OpenFolder for work below the folder, which no link then leads out of.
func OpenRoot(dir string) (*os.Root, error) {
	f, err := OpenFolder(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// A Root can be made only by name, and that follows links. The dot keeps it from waiting for a FIFO.
	root, err := os.OpenRoot(dir + "/.")
	if err != nil {
		return nil, err
	}
	want, _ := f.Stat() // SameFile is false for nil
	if got, _ := root.Stat("."); !os.SameFile(want, got) {
		return nil, errors.Join(&fs.PathError{Op: "open", Path: dir, Err: syscall.ELOOP}, root.Close())
	}
	return root, nil
}

// MakeRoot is OpenRoot, and first makes the folders that are missing.
func MakeRoot(dir string) (*os.Root, error) {
	if root, err := OpenRoot(dir); !errors.Is(err, fs.ErrNotExist) {
		return root, err
	}
	parent, err := MakeRoot(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := parent.Mkdir(filepath.Base(dir), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return OpenRoot(dir)
}

func open(path string, flags int) (*os.File, error) {
	for filepath.IsAbs(path) {
		fd, err := openWithoutLinks(path, flags|syscall.O_RDONLY|syscall.O_CLOEXEC)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
	return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrInvalid}
}

// Regular passes on the result of an open with NoWait, unless the file is not a regular one.
func Regular(f *os.File, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(&fs.PathError{Op: "open", Path: f.Name(), Err: ErrNotRegular}, err, f.Close())
	}
	return f, nil
}

// Copy creates a file with the bytes of src and exactly that mode, or leaves nothing there. It never
// writes to a file that exists, which may be a link to another.
func Copy(ctx context.Context, dir *os.Root, name string, mode fs.FileMode, src io.Reader) error {
	out, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(Fill(ctx, out, src), out.Chmod(mode), out.Close()); err != nil {
		return errors.Join(err, dir.Remove(name))
	}
	return nil
}

// Fill is io.Copy in steps, so that a long copy can be cancelled.
func Fill(ctx context.Context, dst *os.File, src io.Reader) error {
	for ctx.Err() == nil {
		if _, err := io.CopyN(dst, src, 64<<20); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
