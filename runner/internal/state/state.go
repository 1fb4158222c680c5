// Package state is a process's own part of the state folder. People delete that folder to free
// space, running servers or not, so the part is claimed again whenever it is found to be gone.
//
// It knows nothing of jobs. The job records and the caches are shared, and recover by themselves.
package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dbtbox/dbtbox/runner/duckfile"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/lend"
	"github.com/dbtbox/dbtbox/runner/owner"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// A Folder is safe for concurrent use.
type Folder struct {
	dir string

	mu     sync.Mutex
	claim  *Claim
	closed bool
}

// A Claim is a private folder, and what is kept in it.
type Claim struct {
	*owner.Owner
	Blobs  *snapshot.Store
	Lender *duckfile.Lender
	Mirror *lend.Mirror

	blobDir string
	damaged atomic.Bool // a file that should be in it was not
}

// Open claims a part of the state folder in dir.
func Open(dir string) (*Folder, error) {
	claim, err := newClaim(dir)
	return &Folder{dir: dir, claim: claim}, err
}

func newClaim(dir string) (*Claim, error) {
	me, err := owner.Claim(dir)
	if err != nil {
		return nil, err
	}
	c := &Claim{
		Owner: me, blobDir: filepath.Join(me.Dir, "blobs"),
		Lender: duckfile.NewLender(filepath.Join(me.Dir, "duckdb"), filepath.Join(dir, "locks")),
		Mirror: &lend.Mirror{Dir: filepath.Join(me.Dir, "data"), Now: time.Now},
	}
	if c.Blobs, err = snapshot.NewStore(c.blobDir); err != nil {
		return nil, errors.Join(err, me.Close())
	}
	return c, nil
}

// Claim returns the current claim, or a new one if files of that are gone. The containers of an old
// one count as a dead process's. With an error it returns the old one, which has only its names left.
func (f *Folder) Claim() (*Claim, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := os.Lstat(f.claim.blobDir); f.closed || err == nil && !f.claim.damaged.Load() {
		return f.claim, nil
	}
	next, err := newClaim(f.dir)
	if err != nil {
		return f.claim, Fault(err)
	}
	_ = f.claim.Close() // what is left of it goes with the next sweep
	f.claim = next
	return next, nil
}

// Close removes the process's part, and claims no other.
func (f *Folder) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	return f.claim.Close()
}

// Fault is the package's Fault, for a failure in c. If a file was missing, c is not used again.
func (c *Claim) Fault(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		c.damaged.Store(true)
	}
	return Fault(err)
}

// Fault describes a failure to use the state folder.
func Fault(err error) error {
	return fault.New(fault.Unavailable, "dbtbox can't use its state folder.").WithHint("%s", Advice(err)).Because(err)
}

// Advice names the likely cause of a failure in the state folder, and its fix.
func Advice(err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "Files in it were deleted while this job ran. Try again: they are made anew."
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return "Its disk is full. The operator can free some space."
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return "It can't be written. The operator can mend its owner and mode, or give another --state-dir."
	}
	return "The operator can check that its disk is sound and not full, or give another --state-dir."
}
