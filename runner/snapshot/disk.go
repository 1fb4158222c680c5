package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// A volume is where a capture reads from: the disk, or a past version of it.
// Paths are absolute host paths.
type volume interface {
	// resolve follows every link in path. Its answer is only a hint, as the links
	// may have changed since: the walk opens it by names that it checks.
	resolve(path string) (string, error)
	// open opens one of the operator's folders, through no link: it may lie in another project.
	open(dir string) (folder, error)
}

// A folder is an open directory. No method follows a link or waits for a writer.
type folder interface {
	list() ([]Entry, error)
	stat(name string) (fs.FileMode, stamp, error)
	enter(name string) (folder, error)
	// watch has any later change to a file's content reported, if changes to the folder are.
	watch(name string)
	// load stores a regular file, or returns ErrLimit if it is larger than limit.
	// The stamp is zero unless any later edit is sure to change it.
	load(name string, store *Store, limit int64) (*blob, stamp, error)
	close()
}

// An Entry is a name in a folder, with the type bits of its mode.
type Entry struct {
	Name string
	Type fs.FileMode
}

// A stamp tells whether a file has changed without reading it. A program can
// put back size and mtime, but not ctime.
type stamp struct {
	dev, ino           uint64
	size, mtime, ctime int64
}

// settled reports whether the file system's clock had moved on from ctime by
// now. Until then, a second edit may get the same stamp as the first.
func (s stamp) settled(now time.Time) bool {
	tick := 100 * time.Millisecond
	if s.ctime%int64(time.Second) == 0 {
		tick = 3 * time.Second // a file system that keeps only whole, or even, seconds
	}
	return now.Sub(time.Unix(0, s.ctime)) > tick
}

func describe(st *unix.Stat_t) (fs.FileMode, stamp) {
	mode := fs.ModeIrregular
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		mode = 0
	case unix.S_IFDIR:
		mode = fs.ModeDir
	case unix.S_IFLNK:
		mode = fs.ModeSymlink
	}
	dev := uint64(st.Dev) //nolint:unconvert // int32 on darwin
	return mode, stamp{dev: dev, ino: st.Ino, size: st.Size, mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano()}
}

type disk struct {
	now   func() time.Time
	trail *trail // of what has been read; may be nil
}

func (d disk) resolve(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	d.trail.resolved(path, target)
	return target, err
}

func (d disk) open(dir string) (folder, error) {
	f, err := hostpath.OpenFolder(dir)
	d.trail.opened(dir, f)
	if err != nil {
		return nil, err
	}
	return d.folder(f), nil
}

func (d disk) folder(f *os.File) diskFolder {
	opened := diskFolder{disk: d, file: f, fd: int(f.Fd())}
	d.trail.entered(opened.fd)
	return opened
}

type diskFolder struct {
	disk disk
	file *os.File
	fd   int
}

func (d diskFolder) openat(name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(d.fd, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func (d diskFolder) enter(name string) (folder, error) {
	fd, err := d.openat(name, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return d.disk.folder(os.NewFile(uintptr(fd), name)), nil
}

func (d diskFolder) watch(name string) { d.disk.trail.used(d.fd, name) }

func (d diskFolder) close() { _ = d.file.Close() }

func (d diskFolder) list() ([]Entry, error) {
	found, err := d.file.ReadDir(-1)
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = Entry{Name: e.Name(), Type: e.Type()}
	}
	return entries, err
}

func (d diskFolder) stat(name string) (fs.FileMode, stamp, error) {
	var st unix.Stat_t
	for {
		if err := unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); !errors.Is(err, unix.EINTR) {
			mode, stamp := describe(&st)
			return mode, stamp, err
		}
	}
}

// readAttempts bounds the reads of a file that is being written.
const readAttempts = 8

func (d diskFolder) load(name string, store *Store, limit int64) (*blob, stamp, error) {
	var previous *blob
	defer func() { store.release(previous) }()
	for attempt := range readAttempts {
		start := d.disk.now()
		b, st, err := d.read(name, store, limit)
		switch {
		case errors.Is(err, ErrChanging):
			time.Sleep(time.Millisecond << attempt)
		case err != nil:
			return nil, stamp{}, err
		case st.settled(start):
			return b, st, nil
		case b == previous:
			// The stamp is too fresh to show a write, but two reads agree.
			return b, stamp{}, nil
		default:
			store.release(previous)
			previous = b
		}
	}
	return nil, stamp{}, ErrChanging
}

func (d diskFolder) read(name string, store *Store, limit int64) (*blob, stamp, error) {
	fd, err := d.openat(name, unix.O_NONBLOCK|unix.O_NOCTTY)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO) {
		err = errSpecial // it has become a link or a socket since it was listed
	}
	if err != nil {
		return nil, stamp{}, err
	}
	f := os.NewFile(uintptr(fd), name)
	defer f.Close()

	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, stamp{}, err
	}
	mode, before := describe(&st)
	switch {
	case !mode.IsRegular():
		return nil, stamp{}, errSpecial
	case before.size > limit:
		return nil, stamp{}, ErrLimit
	}
	b, err := store.put(io.LimitReader(f, before.size))
	if err != nil {
		return nil, stamp{}, err
	}
	err = unix.Fstat(fd, &st)
	if _, after := describe(&st); err != nil || after != before || b.size != before.size {
		store.release(b)
		return nil, stamp{}, ErrChanging
	}
	return b, before, nil
}
