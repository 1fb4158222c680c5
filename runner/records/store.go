// Package records keeps what became of each job, in a SQLite file that CLIs and
// servers share. It bounds all that it stores. It knows nothing of how jobs run
// or of who may see them, and it can't tell a secret from other text: callers
// leave those out.
//
// Writes ignore cancellation, since a cancelled job needs its record too. They
// survive a killed process; a power cut may lose the latest.
package records

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite" // the database/sql driver
)

// Transactions take the write lock at once, because SQLite does not wait for it
// when a reader upgrades.
const connectionOptions = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=synchronous(NORMAL)" +
	"&_pragma=foreign_keys(ON)&_pragma=journal_size_limit(8388608)"

// A Store is safe for concurrent use.
type Store struct {
	db   *sql.DB
	keep int

	upsert, prune *sql.Stmt // prepared, as every job waits for them
}

// Open opens or creates the store at path. It retains every unfinished job, and
// the keep that finished last.
func Open(path string, keep int) (*Store, error) {
	s := &Store{keep: keep}
	if err := s.open(path); err != nil {
		return nil, errors.Join(fmt.Errorf("open the job records in %q: %w", path, err), s.Close())
	}
	return s, nil
}

func (s *Store) open(path string) error {
	if s.keep < 1 {
		return fmt.Errorf("the number of jobs to keep must be at least 1, not %d", s.keep)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// Opens take turns: SQLite's switch to WAL fails, rather than waits, in a race.
	lock, err := lockFile(path + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := makePrivate(path); err != nil {
		return err
	}

	source := url.URL{Scheme: "file", Path: path, RawQuery: connectionOptions}
	if s.db, err = sql.Open("sqlite", source.String()); err != nil {
		return err
	}
	// Goroutines queue for one connection far more cheaply than they poll SQLite's lock.
	s.db.SetMaxOpenConns(1)
	if err := s.migrate(context.Background()); err != nil {
		return err
	}
	if s.upsert, err = s.db.Prepare(upsertJob); err != nil {
		return err
	}
	s.prune, err = s.db.Prepare(pruneJobs)
	return err
}

func lockFile(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		switch err := unix.Flock(int(f.Fd()), unix.LOCK_EX); {
		case err == nil:
			return f, nil
		case !errors.Is(err, unix.EINTR):
			return nil, errors.Join(err, f.Close())
		}
	}
}

// makePrivate sets the mode that SQLite copies to its other files. It must not
// open a file that exists: closing it would drop this process's SQLite locks.
func makePrivate(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return os.WriteFile(path, nil, 0o600)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	}
	return os.Chmod(path, 0o600)
}

// Close closes the store.
func (s *Store) Close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

// write runs change in a transaction that ctx can't cancel.
func (s *Store) write(ctx context.Context, change func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	if err := change(tx); err != nil {
		// This fails if SQLite has rolled back already, as it may on a full disk.
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

// query returns what scan makes of each row.
func query[T any](ctx context.Context, db *sql.DB, scan func(*sql.Rows, *T) error, text string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, text, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var one T
		if err := scan(rows, &one); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}
