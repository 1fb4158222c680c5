package duckfile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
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
		if err := copyFile(ctx, src, path, 0o444); err != nil {
			return err
		}
		if settled {
			kept.of = new(src.stat)
		}
	}
	if os.Link(path, dst) == nil {
		return nil
	}
	return copyFile(ctx, src, dst, 0o444)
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

// copyFile creates dst with the bytes of src, or leaves nothing there.
func copyFile(ctx context.Context, src *file, dst string, mode fs.FileMode) error {
	if clone(src.File, dst) {
		return os.Chmod(dst, mode)
	}
	out, err := os.OpenFile(dst, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(copyBytes(ctx, out, src.File), out.Chmod(mode), out.Close()); err != nil {
		return errors.Join(fmt.Errorf("copy %q: %w", src.name, err), os.Remove(dst))
	}
	return nil
}

// copyBytes works in steps so that a long copy can be cancelled.
func copyBytes(ctx context.Context, dst, src *os.File) error {
	if _, err := src.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for ctx.Err() == nil {
		_, err := io.CopyN(dst, src, 64<<20)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
