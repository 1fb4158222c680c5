package cache

import (
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ErrTooLarge means that one payload is larger than the whole cache.
var ErrTooLarge = errors.New("the entry is larger than the cache")

// Put stores all of r under key, or nothing.
func (c *Cache) Put(key string, r io.Reader) error {
	w, err := c.Create(key)
	if err != nil {
		return err
	}
	defer w.Close()
	if _, err := io.Copy(w, r); err != nil {
		return err
	}
	return w.Commit()
}

// A Writer streams one payload, which readers see only after Commit.
// It is not safe for concurrent use.
type Writer struct {
	cache *Cache
	id    string
	draft *os.File // locked while it is open, which tells it from a dead writer's
	sum   hash.Hash32
	size  int64
	err   error // once set, nothing more is written or committed
}

// Create starts a payload for key. The caller must Close the Writer.
func (c *Cache) Create(key string) (*Writer, error) {
	w := &Writer{cache: c, id: keyName(key), sum: newChecksum()}
	// Under the lock, no sweep can come between creating a draft and locking it.
	err := c.locked(func(*os.File) (err error) {
		c.sweepDrafts()
		if w.draft, err = os.CreateTemp(c.drafts(), ""); err != nil {
			return err
		}
		return flock(w.draft, unix.LOCK_EX)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a cache entry: %w", err), w.Close())
	}
	return w, nil
}

// Write adds to the payload. After it fails, so does Commit.
func (w *Writer) Write(p []byte) (n int, err error) {
	if w.err == nil && int64(len(p)) > w.cache.maxBytes-w.size {
		w.err = fmt.Errorf("%w, which holds %d bytes", ErrTooLarge, w.cache.maxBytes)
	}
	if w.err != nil {
		return 0, w.err
	}
	n, w.err = w.draft.Write(p)
	w.sum.Write(p[:n])
	w.size += int64(n)
	return n, w.err
}

// Commit atomically makes the payload the one stored under its key, and closes w.
func (w *Writer) Commit() error {
	err := w.err
	if err == nil {
		err = w.cache.locked(w.publish)
	}
	if err != nil {
		err = fmt.Errorf("store a cache entry: %w", err)
	}
	return errors.Join(err, w.Close())
}

func (w *Writer) publish(ledger *os.File) error {
	c, name := w.cache, payloadName(w.id, w.size, w.sum)
	if err := w.draft.Chmod(0o444); err != nil {
		return err
	}
	if err := c.reserve(ledger, w.size); err != nil {
		return err
	}
	touch(w.draft.Name())
	if err := os.Rename(w.draft.Name(), c.entry(name)); err != nil {
		return err
	}
	old, _ := os.Readlink(c.entry(w.id))
	link := w.draft.Name() + ".link"
	if err := os.Symlink(name, link); err != nil {
		return err
	}
	if err := os.Rename(link, c.entry(w.id)); err != nil {
		return err
	}
	if old != "" && old != name {
		c.remove(old)
	}
	return nil
}

// Close discards the payload unless it was committed. Further calls do nothing.
func (w *Writer) Close() error {
	if w.draft == nil {
		return nil
	}
	draft := w.draft
	w.draft, w.err = nil, os.ErrClosed
	return errors.Join(os.RemoveAll(draft.Name()), draft.Close())
}

// sweepDrafts removes what killed writers left. The cache must be locked.
func (c *Cache) sweepDrafts() {
	drafts, _ := os.ReadDir(c.drafts())
	for _, draft := range drafts {
		path := filepath.Join(c.drafts(), draft.Name())
		if !draft.Type().IsRegular() || abandoned(path) {
			_ = os.Remove(path)
		}
	}
}

func abandoned(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return flock(f, unix.LOCK_EX|unix.LOCK_NB) == nil
}
