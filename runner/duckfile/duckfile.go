// Package duckfile lends a DuckDB file to a container, under DuckDB's own file
// lock, without showing the container the folder that the file lives in.
//
// Neither side is trusted: an agent may rename and link things in the
// database's folder at any moment, and a job may leave anything in its own.
// The package knows nothing of dbt, profiles or the container engine, and it
// reads no more of a database than its header.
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
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/runner/internal/lend"
)

// ErrBusy means that the database stayed locked for the whole wait.
var ErrBusy = errors.New("the database is busy")

// walSuffixes name the files that hold commits which are not yet in the
// database. DuckDB writes the second while a checkpoint is under way.
var walSuffixes = []string{".wal", ".wal.checkpoint"}

// A Lender makes loans. It is safe for concurrent use. A job that needs several
// databases must borrow them in path order, or two such jobs can wait on each other.
type Lender struct {
	// InPlace may be nil. If it agrees, Checkout lends a database of this size without a copy, to a
	// user whose file locks this machine sees. The changes of such a loan can't be discarded.
	InPlace func(size int64) (user uint32, ok bool)

	mirror  *lend.Mirror
	lockDir string
}

// NewLender returns a Lender. scratchDir is private to this process and belongs
// on the file system of the loans' destinations; lockDir is shared by all
// dbtbox processes. Both are created when first needed.
func NewLender(scratchDir, lockDir string) *Lender {
	return &Lender{mirror: &lend.Mirror{Dir: scratchDir, Now: time.Now}, lockDir: lockDir}
}

func (l *Lender) scratchName() string { return filepath.Join(l.mirror.Dir, "link-"+rand.Text()) }

// A Loan is a database placed for one job. It is not safe for concurrent use.
type Loan struct {
	lender   *Lender
	path     string
	dst      string
	dir      *os.File // the folder of path, held so that renaming it redirects nothing
	db       *file    // nil if there was no database
	writable bool
	inPlace  bool
	held     []io.Closer
	closed   bool
}

// Share places the database at dst, with its WAL beside it, for reading. It
// waits up to wait for a writer to finish, and keeps writers out until Close.
// What it places may be the user's own file, so dst must be mounted read-only.
//
// path must be absolute and free of links. A missing database is no error.
func (l *Lender) Share(ctx context.Context, path, dst string, wait time.Duration) (*Loan, error) {
	loan := &Loan{lender: l, path: path, dst: dst}
	if err := loan.share(ctx, time.Now().Add(wait)); err != nil {
		return nil, errors.Join(fmt.Errorf("read DuckDB database %q: %w", path, err), loan.Close())
	}
	return loan, nil
}

func (n *Loan) share(ctx context.Context, deadline time.Time) (err error) {
	if err := n.clear(); err != nil {
		return err
	}
	if n.dir, err = openFolder(n.path); err == nil {
		n.hold(n.dir)
		_, err = lstatAt(n.dir, n.name())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := n.joinReaders(ctx, deadline); err != nil {
		return err
	}
	if err := n.lockDatabase(ctx, deadline); err != nil {
		return err
	}
	return n.placeAll(func(src *file, dst string) error { return n.lender.mirror.Show(ctx, src.File, dst) })
}

// Checkout places a copy of the database and its WAL at dst, writable by any
// user, and keeps everyone else out until Close. It waits for other dbtbox jobs
// until ctx ends, then up to wait for other programs.
//
// path must be absolute and free of links. The database may be missing, but its
// folder may not: that is better learnt before the job than after it.
func (l *Lender) Checkout(ctx context.Context, path, dst string, wait time.Duration) (*Loan, error) {
	loan := &Loan{lender: l, path: path, dst: dst, writable: true}
	if err := loan.checkout(ctx, wait); err != nil {
		return nil, errors.Join(fmt.Errorf("open DuckDB database %q for writing: %w", path, err), loan.Close())
	}
	return loan, nil
}

func (n *Loan) checkout(ctx context.Context, wait time.Duration) (err error) {
	if err := n.clear(); err != nil {
		return err
	}
	if err := n.takeTurn(ctx); err != nil {
		return err
	}
	if n.dir, err = openFolder(n.path); err != nil {
		return err
	}
	n.hold(n.dir)
	if err := n.lockDatabase(ctx, time.Now().Add(wait)); err != nil {
		return err
	}
	if n.lendInPlace() {
		return nil
	}
	return n.placeAll(func(src *file, dst string) error { return lend.Copy(ctx, src.File, dst, 0o666) })
}

// placeAll calls place for the database, if there is one, and each of its WALs.
func (n *Loan) placeAll(place func(src *file, dst string) error) error {
	if n.db == nil {
		return nil
	}
	if err := place(n.db, n.dst); err != nil {
		return err
	}
	for _, suffix := range walSuffixes {
		wal, err := openFile(n.dir, n.name()+suffix, os.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) {
			n.lender.mirror.Forget(n.path + suffix)
			continue
		}
		if err != nil {
			return err
		}
		if err := errors.Join(place(wal, n.dst+suffix), wal.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Exists reports whether there was a database to place.
func (n *Loan) Exists() bool { return n.db != nil }

// Close removes what was placed and releases the locks, so changes that were
// not committed are discarded. Further calls do nothing.
func (n *Loan) Close() error {
	if n.closed {
		return nil
	}
	n.closed = true
	err := n.clear()
	if n.inPlace {
		err = errors.Join(err, n.db.restore())
	}
	for _, c := range slices.Backward(n.held) {
		err = errors.Join(err, c.Close())
	}
	return err
}

func (n *Loan) hold(c io.Closer) { n.held = append(n.held, c) }

func (n *Loan) clear() error {
	err := os.RemoveAll(n.dst)
	for _, suffix := range walSuffixes {
		err = errors.Join(err, os.RemoveAll(n.dst+suffix))
	}
	return err
}
