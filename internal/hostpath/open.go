package hostpath

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// ErrNotRegular means that a path names a folder, a FIFO, a device or a socket.
var ErrNotRegular = errors.New("it is not a regular file")

// readFlags keep an open from waiting for a FIFO's writer, or from taking a terminal.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// Open opens a regular file for reading. No link leads an InProject path out of its project.
//
// There is no Join, since a name below an Operator path may be a link or a project. For a file in
// the folder p, open projects.Classify(filepath.Join(p.String(), name)).
func Open(p Path) (*os.File, error) {
	in, ok := p.(InProject)
	if !ok {
		return Regular(os.OpenFile(p.String(), readFlags, 0))
	}
	root, err := os.OpenRoot(in.project + "/.")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return Regular(root.OpenFile(in.rel, readFlags, 0))
}

// Regular passes on the result of an open, unless the file is not a regular one.
func Regular(f *os.File, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(&fs.PathError{Op: "open", Path: f.Name(), Err: ErrNotRegular}, err, f.Close())
	}
	return f, nil
}
