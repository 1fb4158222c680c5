package duckfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// A file is an open regular file, and the name that led to it.
type file struct {
	*os.File
	dir  *os.File
	name string
	stat unix.Stat_t
}

func (n *Loan) name() string { return filepath.Base(n.path) }

func fd(f *os.File) int { return int(f.Fd()) }

// openFolder opens the folder that holds path, following no link on the way.
func openFolder(path string) (*os.File, error) {
	if !filepath.IsAbs(path) || filepath.Clean(path) != path {
		return nil, errors.New("the path is not absolute and clean")
	}
	folder := filepath.Dir(path)
	dir, err := hostpath.OpenFolder(folder)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil, fmt.Errorf("its folder is missing, so create %q first: %w", folder, err)
	case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR):
		return nil, fmt.Errorf("a part of %q is a link or a file, not a folder", folder)
	case err != nil:
		return nil, fmt.Errorf("open its folder: %w", err)
	}
	return dir, nil
}

func openAt(dir *os.File, name string, flags int, perm uint32) (*os.File, error) {
	for {
		f, err := unix.Openat(fd(dir), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, perm)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("open %q: %w", name, err)
		}
		return os.NewFile(uintptr(f), filepath.Join(dir.Name(), name)), nil
	}
}

// openFile opens a regular file in dir, and notes which file it is.
func openFile(dir *os.File, name string, flags int) (*file, error) {
	opened, err := hostpath.Regular(openAt(dir, name, flags|hostpath.NoWait, 0))
	switch {
	case errors.Is(err, unix.ELOOP):
		return nil, fmt.Errorf("%q is a link, not a regular file; remove it", name)
	case errors.Is(err, hostpath.ErrNotRegular):
		return nil, fmt.Errorf("%q is not a regular file; remove it", name)
	case err != nil:
		return nil, err
	}
	f := &file{File: opened, dir: dir, name: name}
	if err := unix.Fstat(fd(opened), &f.stat); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func lstatAt(dir *os.File, name string) (*unix.Stat_t, error) {
	var stat unix.Stat_t
	return &stat, unix.Fstatat(fd(dir), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
}

func removeAt(dir *os.File, name string) error {
	if err := unix.Unlinkat(fd(dir), name, 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove %q: %w", name, err)
	}
	return nil
}

func sameFile(a, b *unix.Stat_t) bool { return a.Dev == b.Dev && a.Ino == b.Ino }

// stillNamed reports whether the file's name still leads to it.
func (f *file) stillNamed() bool {
	now, err := lstatAt(f.dir, f.name)
	return err == nil && sameFile(now, &f.stat)
}

// checkHeader looks for DuckDB's magic bytes, which follow an 8-byte checksum.
func (f *file) checkHeader() error {
	var magic [4]byte
	if _, err := f.ReadAt(magic[:], 8); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(magic[:]) != "DUCK" {
		return fmt.Errorf("%q is not a DuckDB database: it lacks DuckDB's header", f.name)
	}
	return nil
}
