package gitbase

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/go-git/go-billy/v5"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// gitFS is all that go-git sees of the host: one git folder, read-only. No link
// leads out of it, no read blocks, and it has no alternates.
type gitFS struct {
	root    *os.Root
	private string // a linked worktree's own folder in root, which has its HEAD
}

func (g gitFS) place(name string) string {
	if strings.HasSuffix(name, "HEAD") && !strings.Contains(name, "/") {
		return path.Join(g.private, name)
	}
	return path.Clean(name)
}

func (g gitFS) Open(name string) (billy.File, error) {
	if path.Clean(name) == "objects/info/alternates" {
		return nil, fs.ErrNotExist
	}
	f, err := hostpath.Regular(g.root.OpenFile(g.place(name), hostpath.NoWait, 0))
	if err != nil {
		return nil, err
	}
	return gitFile{File: f, name: name}, nil
}

func (g gitFS) Stat(name string) (fs.FileInfo, error) { return g.root.Stat(g.place(name)) }

func (g gitFS) ReadDir(name string) ([]fs.FileInfo, error) {
	f, err := g.root.OpenFile(g.place(name), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdir(-1)
}

func (gitFS) Join(elem ...string) string { return path.Join(elem...) }

func (gitFS) Create(string) (billy.File, error)                     { return nil, billy.ErrReadOnly }
func (gitFS) OpenFile(string, int, fs.FileMode) (billy.File, error) { return nil, billy.ErrReadOnly }
func (gitFS) MkdirAll(string, fs.FileMode) error                    { return billy.ErrReadOnly }
func (gitFS) Rename(_, _ string) error                              { return billy.ErrReadOnly }
func (gitFS) Remove(string) error                                   { return billy.ErrReadOnly }

// gitFile keeps the name it was opened by, as go-git opens packs again by it.
type gitFile struct {
	*os.File
	name string
}

func (f gitFile) Name() string { return f.name }
func (gitFile) Lock() error    { return billy.ErrReadOnly }
func (gitFile) Unlock() error  { return billy.ErrReadOnly }
