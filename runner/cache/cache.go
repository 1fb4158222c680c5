// Package cache is a bounded store of bytes on disk that several processes
// share. It knows nothing of what keys or payloads mean, and it may forget any
// entry at any time.
//
// A payload lies alone in a file, so that it can be hard-linked, and its size
// and checksum are in that file's name. A symbolic link, named for the key,
// points to it. Readers take no lock. Nothing is synced: what a power cut
// damages fails its checksum.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const formatVersion = "v1"

// A Cache is safe for concurrent use, and holds nothing that needs closing.
type Cache struct {
	dir      string
	maxBytes int64
}

// Open returns the cache in dir, whose payloads total at most maxBytes.
func Open(dir string, maxBytes int64) (*Cache, error) {
	if maxBytes <= 0 {
		return nil, fmt.Errorf("open cache: the size limit must be positive, not %d", maxBytes)
	}
	c := &Cache{dir: filepath.Join(dir, formatVersion), maxBytes: maxBytes}
	if err := c.makeFolders(); err != nil {
		return nil, fmt.Errorf("open cache: %w", err)
	}
	return c, nil
}

// Get returns the payload stored under key.
func (c *Cache) Get(key string) ([]byte, bool) {
	var payload bytes.Buffer
	if _, ok := c.read(key, &payload); !ok {
		return nil, false
	}
	return payload.Bytes(), true
}

// Link verifies the payload stored under key and hard-links it, with mode 0444,
// to dst, in place of any file there. dst must be on the cache's file system;
// it outlives the entry. On a miss, dst is left alone.
func (c *Cache) Link(key, dst string) bool {
	path, ok := c.read(key, nil)
	if !ok {
		return false
	}
	err := os.Link(path, dst)
	if errors.Is(err, fs.ErrExist) && os.Remove(dst) == nil {
		err = os.Link(path, dst)
	}
	return err == nil
}

// Delete forgets key.
func (c *Cache) Delete(key string) {
	_ = c.locked(func(*os.File) error {
		if name, err := os.Readlink(c.entry(keyName(key))); err == nil {
			c.remove(name)
		}
		return nil
	})
}

// read verifies key's payload, copying it to keep if that is not nil, marks it
// as used and returns its path.
func (c *Cache) read(key string, keep *bytes.Buffer) (path string, ok bool) {
	id := keyName(key)
	f := c.openPayload(id)
	if f == nil {
		return "", false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", false
	}
	sum := newChecksum()
	var sink io.Writer = sum
	if keep != nil {
		keep.Grow(int(min(info.Size(), c.maxBytes)))
		sink = io.MultiWriter(sum, keep)
	}
	size, err := io.CopyN(sink, f, min(info.Size(), c.maxBytes))
	if name := filepath.Base(f.Name()); err != nil || size != info.Size() || name != payloadName(id, size, sum) {
		_ = c.locked(func(*os.File) error { c.remove(name); return nil })
		return "", false
	}
	touch(f.Name())
	return f.Name(), true
}

// openPayload follows a key's link, again if a writer has moved it meanwhile.
func (c *Cache) openPayload(id string) *os.File {
	for range 8 {
		name, err := os.Readlink(c.entry(id))
		if err != nil {
			return nil
		}
		if f, err := os.Open(c.entry(name)); err == nil {
			return f
		}
	}
	return nil
}

// touch records a use. A failure only makes the entry seem older than it is.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

func (c *Cache) entries() string { return filepath.Join(c.dir, "entries") }

func (c *Cache) entry(name string) string { return filepath.Join(c.entries(), filepath.Base(name)) }

func (c *Cache) drafts() string { return filepath.Join(c.dir, "drafts") }

func (c *Cache) makeFolders() error {
	return errors.Join(os.MkdirAll(c.entries(), 0o700), os.MkdirAll(c.drafts(), 0o700))
}

func keyName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

// newChecksum guards against accidents only: whoever can write to the cache's
// folder could rewrite a stronger sum as well.
func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func payloadName(id string, size int64, sum hash.Hash32) string {
	return fmt.Sprintf("%s.%d.%08x", id, size, sum.Sum32())
}
