package duckfile

import (
	"context"
	"crypto/rand"
	"errors"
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

// A keptCopy is the latest copy of a file that could not be linked.
type keptCopy struct {
	sync.Mutex
	of *unix.Stat_t // the source as it was copied; nil if the copy can't be reused
}

// expose makes src readable by any user at dst, as cheaply as it can.
func (l *Lender) expose(ctx context.Context, src *file, dst string) error {
	if err := os.MkdirAll(l.scratchDir, 0o700); err != nil {
		return err
	}
	if src.stat.Mode&unix.S_IROTH != 0 && l.link(src, dst) {
		l.forgetCopy(src.Name())
		return nil
	}
	return l.linkCopy(ctx, src, dst)
}

// link reports whether it could hard-link src to dst. Linking goes by name, and
// the name may lead elsewhere by now, so the link is checked in the scratch
// folder before a container can see it.
func (l *Lender) link(src *file, dst string) bool {
	tmp := l.scratchName()
	if unix.Linkat(fd(src.dir), src.name, unix.AT_FDCWD, tmp, 0) != nil {
		return false
	}
	var linked unix.Stat_t
	if unix.Lstat(tmp, &linked) == nil && sameFile(&linked, &src.stat) && unix.Rename(tmp, dst) == nil {
		return true
	}
	_ = os.Remove(tmp)
	return false
}

func (l *Lender) linkCopy(ctx context.Context, src *file, dst string) error {
	entry, _ := l.copies.LoadOrStore(src.Name(), new(keptCopy))
	kept := entry.(*keptCopy)
	kept.Lock()
	defer kept.Unlock()

	path := l.copyPath(src.Name())
	if kept.of == nil || !unchanged(kept.of, &src.stat) {
		kept.of = nil
		settled := l.now().Sub(time.Unix(src.stat.Ctim.Unix())) > timestampGrain
		// Earlier loans have links to the old copy, so it is never written over.
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		if err := src.copyTo(ctx, path, 0o444); err != nil {
			return err
		}
		if settled {
			kept.of = new(src.stat)
		}
	}
	if os.Link(path, dst) == nil {
		return nil
	}
	return src.copyTo(ctx, dst, 0o444)
}

func (l *Lender) forgetCopy(source string) {
	if entry, ok := l.copies.Load(source); ok {
		kept := entry.(*keptCopy)
		kept.Lock()
		defer kept.Unlock()
		kept.of = nil
		_ = os.Remove(l.copyPath(source))
	}
}

func (l *Lender) copyPath(source string) string {
	return filepath.Join(l.scratchDir, "copy-"+digest(source))
}

func (l *Lender) scratchName() string { return filepath.Join(l.scratchDir, "link-"+rand.Text()) }

// unchanged compares ctime too, because mtime can be set back.
func unchanged(a, b *unix.Stat_t) bool {
	return sameFile(a, b) && a.Size == b.Size && a.Mtim == b.Mtim && a.Ctim == b.Ctim
}

// copyTo creates dst with the file's bytes, or leaves nothing there.
func (f *file) copyTo(ctx context.Context, dst string, mode fs.FileMode) error {
	if clone(f.File, dst) {
		return os.Chmod(dst, mode)
	}
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(dst))
	if err != nil {
		return err
	}
	return errors.Join(hostpath.Copy(ctx, dir, filepath.Base(dst), mode, f.File), dir.Close())
}
