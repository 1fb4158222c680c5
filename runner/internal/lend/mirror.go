package lend

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// timestampGrain is the coarsest file clock in use. A file that changed more
// recently than this can change again and keep its times.
const timestampGrain = 2 * time.Second

// A Mirror makes open files readable by any user at other paths, as cheaply as it can. What it places
// may be the user's own file, so that path must be mounted read-only. It is safe for concurrent use.
type Mirror struct {
	// Dir is private to this process, and belongs on the destinations' file system. It is made when needed.
	Dir string
	Now func() time.Time

	copies sync.Map // source path to *keptCopy
}

// A keptCopy is the latest copy of a file that could not be linked.
type keptCopy struct {
	sync.Mutex
	of *unix.Stat_t // the source as it was copied; nil if the copy can't be reused
}

// Show links src to dst, or else copies it.
func (m *Mirror) Show(ctx context.Context, src *os.File, dst string) error {
	if m.link(src, dst) {
		return nil
	}
	return m.linkCopy(ctx, src, dst)
}

// link is Link for a file that any user may read.
func (m *Mirror) link(src *os.File, dst string) bool {
	info, err := src.Stat()
	return err == nil && info.Mode()&unix.S_IROTH != 0 && m.Link(src, dst)
}

// Link reports whether it could hard-link src to dst. Linking goes by name, and the name may lead
// elsewhere by now, so the link is checked in our own folder before a container can see it.
func (m *Mirror) Link(src *os.File, dst string) bool {
	opened, err := src.Stat()
	if err != nil || os.MkdirAll(m.Dir, 0o700) != nil {
		return false
	}
	tmp := filepath.Join(m.Dir, "link-"+rand.Text())
	if unix.Linkat(unix.AT_FDCWD, src.Name(), unix.AT_FDCWD, tmp, 0) != nil {
		return false
	}
	if linked, err := os.Lstat(tmp); err == nil && os.SameFile(linked, opened) && os.Rename(tmp, dst) == nil {
		m.Forget(src.Name())
		return true
	}
	_ = os.Remove(tmp)
	return false
}

func (m *Mirror) linkCopy(ctx context.Context, src *os.File, dst string) error {
	entry, _ := m.copies.LoadOrStore(src.Name(), new(keptCopy))
	kept := entry.(*keptCopy)
	kept.Lock()
	defer kept.Unlock()

	var now unix.Stat_t
	if err := errors.Join(unix.Fstat(int(src.Fd()), &now), os.MkdirAll(m.Dir, 0o700)); err != nil {
		return err
	}
	path := m.CopyPath(src.Name())
	if kept.of == nil || !unchanged(kept.of, &now) {
		kept.of = nil
		settled := m.Now().Sub(time.Unix(now.Ctim.Unix())) > timestampGrain
		// Earlier jobs have links to the old copy, so it is never written over.
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		if err := Copy(ctx, src, path, 0o444); err != nil {
			return err
		}
		if settled {
			kept.of = &now
		}
	}
	if os.Link(path, dst) == nil {
		return nil
	}
	return Copy(ctx, src, dst, 0o444)
}

// Forget removes the copy of a file, if there is one.
func (m *Mirror) Forget(source string) {
	if entry, ok := m.copies.Load(source); ok {
		kept := entry.(*keptCopy)
		kept.Lock()
		defer kept.Unlock()
		kept.of = nil
		_ = os.Remove(m.CopyPath(source))
	}
}

// CopyPath is where the copy of a file is kept.
func (m *Mirror) CopyPath(source string) string {
	return filepath.Join(m.Dir, fmt.Sprintf("copy-%x", sha256.Sum256([]byte(source))))
}

// unchanged compares ctime too, because mtime can be set back.
func unchanged(a, b *unix.Stat_t) bool {
	return a.Dev == b.Dev && a.Ino == b.Ino && a.Size == b.Size && a.Mtim == b.Mtim && a.Ctim == b.Ctim
}

// Copy creates dst with the bytes of src and its time of change, or leaves nothing there.
func Copy(ctx context.Context, src *os.File, dst string, mode fs.FileMode) error {
	if clone(src, dst) {
		return os.Chmod(dst, mode)
	}
	info, err := src.Stat()
	if err != nil {
		return err
	}
	if _, err := src.Seek(0, io.SeekStart); err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(dst))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := hostpath.Copy(ctx, dir, filepath.Base(dst), mode, src); err != nil {
		return err
	}
	return dir.Chtimes(filepath.Base(dst), time.Time{}, info.ModTime())
}
