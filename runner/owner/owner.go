// Package owner gives a process a private folder in the state folder, and lets processes tell
// whether each other are alive. It doesn't know what they keep there.
//
// A process is alive while it holds a lock on its folder. The kernel drops the lock however the
// process ends, and unlike a pid it can't come to mean another process.
package owner

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// An Owner is this process's claim.
type Owner struct {
	ID string
	// Realm is the same for all owners in one state folder.
	Realm string
	// Dir is private to the owner, and is removed with it.
	Dir string

	root string
	lock *os.File
}

// Claim makes a new owner in stateDir.
func Claim(stateDir string) (*Owner, error) {
	root := filepath.Join(stateDir, "owners")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	// While this is held no sweep runs, so none sees our folder before it is locked.
	registry, err := lock(root, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer registry.Close()

	o := &Owner{ID: strings.ToLower(rand.Text()[:16]), Realm: Realm(stateDir), root: root}
	o.Dir = filepath.Join(root, o.ID)
	if err := os.Mkdir(o.Dir, 0o700); err != nil {
		return nil, err
	}
	if o.lock, err = lock(o.Dir, unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, os.Remove(o.Dir))
	}
	return o, nil
}

// Realm returns the realm of a state folder's owners.
func Realm(stateDir string) string {
	host, _ := os.Hostname() // without it, the realm is only less particular
	sum := sha256.Sum256([]byte(host + "\x00" + stateDir))
	return hex.EncodeToString(sum[:8])
}

// Alive reports whether the owner with this id still runs. In doubt it says yes.
func (o *Owner) Alive(id string) bool {
	if !filepath.IsLocal(id) {
		return true
	}
	held, err := lock(filepath.Join(o.root, id), unix.LOCK_SH|unix.LOCK_NB)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	held.Close()
	return false
}

// Sweep removes the folders of dead owners.
func (o *Owner) Sweep() error {
	registry, err := lock(o.root, unix.LOCK_EX)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(o.root)
	registry.Close()
	for _, entry := range entries {
		if !o.Alive(entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(o.root, entry.Name())))
		}
	}
	return err
}

// Close removes the owner's folder and gives up its claim.
func (o *Owner) Close() error {
	return errors.Join(os.RemoveAll(o.Dir), o.lock.Close())
}

func lock(dir string, how int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how); err != nil {
		f.Close()
		return nil, &fs.PathError{Op: "lock", Path: dir, Err: err}
	}
	return f, nil
}
