package cache

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// locked runs change while no other goroutine or process changes the cache.
// The lock is on the ledger, a file that holds an upper bound on the bytes stored.
func (c *Cache) locked(change func(ledger *os.File) error) error {
	// People free disk space by deleting caches, running servers or not.
	if err := c.makeFolders(); err != nil {
		return err
	}
	ledger, err := os.OpenFile(filepath.Join(c.dir, "ledger"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer ledger.Close()
	if err := flock(ledger, unix.LOCK_EX); err != nil {
		return err
	}
	return change(ledger)
}

func flock(f *os.File, how int) error {
	for {
		if err := unix.Flock(int(f.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// reserve makes room for size more bytes. The ledger spares most writers a scan
// of the folder. It is charged before a payload is stored and corrected only by
// a scan, so a killed writer can leave it too high, but not too low.
func (c *Cache) reserve(ledger *os.File, size int64) error {
	var record [8]byte
	_, err := ledger.ReadAt(record[:], 0)
	used := int64(binary.BigEndian.Uint64(record[:]))
	if err != nil || used < 0 || used > c.maxBytes-size {
		// Going a little further keeps a full cache from scanning at every write.
		if used, err = c.evict(c.maxBytes - c.maxBytes/20 - size); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint64(record[:], uint64(used+size))
	_, err = ledger.WriteAt(record[:], 0)
	return err
}

// evict removes the least recently used payloads until at most target bytes are
// left, and returns how many are.
func (c *Cache) evict(target int64) (used int64, err error) {
	entries, err := os.ReadDir(c.entries())
	if err != nil {
		return 0, err
	}
	var payloads []fs.FileInfo
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			payloads = append(payloads, info)
			used += info.Size()
		}
	}
	slices.SortFunc(payloads, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, payload := range payloads {
		if used <= target {
			break
		}
		c.remove(payload.Name())
		used -= payload.Size()
	}
	return used, nil
}

// remove deletes a payload, and its key's link unless that has moved on to
// another. The cache must be locked.
func (c *Cache) remove(name string) {
	id, _, _ := strings.Cut(name, ".")
	if current, _ := os.Readlink(c.entry(id)); current == name {
		_ = os.Remove(c.entry(id))
	}
	_ = os.Remove(c.entry(name))
}
