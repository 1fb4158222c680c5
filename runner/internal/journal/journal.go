// Package journal keeps a process's jobs in the job records, through a full disk, a deleted file or
// a damaged one. What it is given has been screened.
package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/records"
)

// A Journal opens the records at first use, and again when their file has been replaced. It is
// safe for concurrent use.
type Journal struct {
	cfg   *config.Config
	state *state.Folder
	log   *slog.Logger

	mu    sync.Mutex
	store *records.Store
	file  os.FileInfo // the one that store has open

	entries sync.Map // the set of unfinished *Entry
	backlog backlog
}

// New returns a Journal that has touched no file.
func New(cfg *config.Config, folder *state.Folder, log *slog.Logger) *Journal {
	return &Journal{cfg: cfg, state: folder, log: log}
}

// Open opens the job records that all processes with this state folder share.
func Open(cfg *config.Config) (*records.Store, error) {
	return records.Open(fileOf(cfg), cfg.Limits.Records)
}

func fileOf(cfg *config.Config) string { return filepath.Join(cfg.StateDir, "jobs.db") }

// Use calls f with the records. If they turn out to be damaged, it moves them aside and calls f
// again with new ones.
func (j *Journal) Use(f func(*records.Store) error) error {
	for again := true; ; again = false {
		store, file, err := j.open()
		if err == nil {
			err = f(store)
		}
		if !again || !damaged(err) || j.moveAside(file, err) != nil {
			return err
		}
	}
}

// Read is Use, once the jobs of dead processes have been marked as lost.
func (j *Journal) Read(ctx context.Context, f func(*records.Store) error) error {
	claim, _ := j.state.Claim() // any claim can tell who is alive
	return j.Use(func(store *records.Store) error {
		if _, err := store.MarkLost(ctx, claim.Alive); err != nil {
			return err
		}
		return f(store)
	})
}

func (j *Journal) open() (*records.Store, os.FileInfo, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	file, _ := os.Stat(fileOf(j.cfg))
	if j.store != nil && os.SameFile(file, j.file) {
		return j.store, file, nil
	}
	_ = j.closeStore() // its file is gone
	store, err := Open(j.cfg)
	if err != nil {
		return nil, file, err
	}
	j.store = store
	j.file, _ = os.Stat(fileOf(j.cfg)) // if it is gone again, so is the store at the next use
	return store, j.file, nil
}

func (j *Journal) closeStore() error {
	store := j.store
	if j.store = nil; store == nil {
		return nil
	}
	return store.Close()
}

func damaged(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (e.Code()&0xff == sqlite3.SQLITE_CORRUPT || e.Code()&0xff == sqlite3.SQLITE_NOTADB)
}

// moveAside keeps a damaged file under another name, unless someone else has done so.
func (j *Journal) moveAside(file os.FileInfo, cause error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	path := fileOf(j.cfg)
	if now, _ := os.Stat(path); !os.SameFile(now, file) {
		return nil
	}
	kept := path + time.Now().UTC().Format(".damaged-20060102-150405.000")
	for _, suffix := range []string{"-wal", "-shm", ""} { // the file last, or a new one could get its log
		if err := os.Rename(path+suffix, kept+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	_ = j.closeStore() // it is damaged
	j.log.Warn("the job records were damaged, so new ones begin; `sqlite3 FILE .recover` can save what is left of the old", "file", kept, "cause", cause)
	return nil
}

func (j *Journal) save(record records.Record) error {
	return j.Use(func(s *records.Store) error { return s.Save(context.Background(), record) })
}

// Close writes what it still can, and closes the records.
func (j *Journal) Close() error {
	if n, err := j.backlog.flush(j.save); err != nil {
		j.log.Error("the ends of some jobs will not be recorded", "jobs", n, "cause", err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.closeStore()
}

// Fault describes a failure to use the records. It is nil for nil.
func Fault(err error) error {
	if err == nil {
		return nil
	}
	return fault.Wrap(fault.Unavailable, fmt.Errorf("dbtbox runs no job without its job records, and can't use those in its state folder: %w", err)).
		WithHint("%s", state.Advice(err))
}
