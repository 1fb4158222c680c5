package duckfile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Besides DuckDB's lock on the database, each path has two lock files that only
// dbtbox uses. Readers hold "readers" shared, which lets a writer tell them from
// other programs. A writer holds "turn" from the moment it starts to wait, which
// stops new readers from starving it. The kernel frees all three when their
// holder dies. Lock files are never removed: that would let two jobs lock
// different files of one name.

const pollInterval = 10 * time.Millisecond

// poll calls try until it stops returning ErrBusy, or the deadline, if not
// zero, passes. A blocking lock call could not be cancelled.
func poll(ctx context.Context, deadline time.Time, try func() error) error {
	for {
		err := try()
		if !errors.Is(err, ErrBusy) || !deadline.IsZero() && !time.Now().Before(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting (%s)", ctx.Err(), err.Error())
		case <-time.After(pollInterval):
		}
	}
}

func (n *Loan) joinReaders(ctx context.Context, deadline time.Time) error {
	turn, err := n.lockFile(ctx, "turn", unix.LOCK_SH, deadline)
	if err != nil {
		return err
	}
	readers, err := n.lockFile(ctx, "readers", unix.LOCK_SH, deadline)
	if err == nil {
		n.hold(readers)
	}
	return errors.Join(err, turn.Close())
}

func (n *Loan) takeTurn(ctx context.Context) error {
	for _, role := range []string{"turn", "readers"} {
		f, err := n.lockFile(ctx, role, unix.LOCK_EX, time.Time{})
		if err != nil {
			return err
		}
		n.hold(f)
	}
	return nil
}

func (n *Loan) lockFile(ctx context.Context, role string, how int, deadline time.Time) (*os.File, error) {
	if err := os.MkdirAll(n.lender.lockDir, 0o700); err != nil {
		return nil, err
	}
	name := filepath.Join(n.lender.lockDir, "duckdb-v1-"+digest(n.path)+"."+role)
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, deadline, func() error {
		err := unix.Flock(fd(f), how|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return fmt.Errorf("%w: another dbtbox job has it; try again when that job ends", ErrBusy)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// lockDatabase sets n.db to the database, under DuckDB's lock, if there is one.
func (n *Loan) lockDatabase(ctx context.Context, deadline time.Time) error {
	flags := os.O_RDONLY
	if n.writable {
		flags = os.O_RDWR
	}
	return poll(ctx, deadline, func() error {
		db, err := openFile(n.dir, n.name(), flags)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := db.lock(n.writable); err != nil {
			return errors.Join(err, db.Close())
		}
		n.db = db
		n.hold(db)
		if err := db.restore(); err != nil && n.writable { // a reader needs no more than it has
			return err
		}
		// Only now: a writer that has just created the file may not have reached the header.
		return db.checkHeader()
	})
}

// lock takes DuckDB's lock and refreshes f.stat, which a writer may have outdated.
func (f *file) lock(exclusive bool) error {
	err := tryLock(f.File, exclusive)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES):
		return fmt.Errorf("%w: %s; close it there, or try again later", ErrBusy, holder(f.File))
	case err != nil:
		return fmt.Errorf("lock it: %w", err)
	case !f.stillNamed():
		return fmt.Errorf("%w: it is being replaced; try again", ErrBusy)
	}
	return unix.Fstat(fd(f.File), &f.stat)
}

func holder(f *os.File) string {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock); err != nil || lock.Pid <= 0 {
		return "another process has it open"
	}
	if lock.Type == unix.F_RDLCK {
		return fmt.Sprintf("process %d has it open for reading", lock.Pid)
	}
	return fmt.Sprintf("process %d has it open for writing", lock.Pid)
}

func digest(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:16])
}
