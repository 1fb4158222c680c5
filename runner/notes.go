package runner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/records"
)

// maxNoteBytes bounds a note and its node's id, which a container chose.
const maxNoteBytes = 1024

// Notes say what dbtbox built a warehouse's tables from, by node id. The worker writes and checks
// them; the host only keeps them.
type Notes map[string]string

// Notes returns the notes on the job's warehouse. They are never nil.
func (j *Job) Notes(ctx context.Context) (Notes, error) {
	store, warehouse, err := j.noteStore(ctx)
	if err != nil {
		return nil, err
	}
	built, err := store.Built(ctx, warehouse)
	if err != nil {
		return nil, notesFault(err)
	}
	notes := make(Notes, len(built))
	for id, b := range built {
		notes[id] = b.Fingerprint
	}
	return notes, nil
}

// TakeNotes returns the notes and forgets them, so that none outlives a job that is killed while
// it changes tables. KeepNotes puts back those that still hold.
func (j *Job) TakeNotes(ctx context.Context) (Notes, error) {
	// A job that can't load the project changes no table.
	if _, err := j.open(ctx); err != nil {
		return nil, err
	}
	notes, err := j.Notes(ctx)
	if err != nil || len(notes) == 0 {
		return notes, err
	}
	store, warehouse, err := j.noteStore(ctx)
	if err != nil {
		return nil, err
	}
	return notes, notesFault(store.ForgetBuilt(ctx, warehouse, slices.Collect(maps.Keys(notes))))
}

// KeepNotes stores an EXECUTION job's notes, once what it wrote has been committed.
func (j *Job) KeepNotes(ctx context.Context, notes Notes) error {
	if j.class == ReadOnly {
		return fault.New(fault.Denied, "A READ_ONLY job can't vouch for a table.")
	}
	store, warehouse, err := j.noteStore(ctx)
	if err != nil {
		return err
	}
	built, now := make(map[string]records.Built, len(notes)), time.Now()
	for id, note := range notes {
		if len(id)+len(note) <= maxNoteBytes {
			built[id] = records.Built{Fingerprint: note, At: now}
		}
	}
	return notesFault(store.RecordBuilt(ctx, warehouse, built))
}

// noteStore returns the records, and the name in them of the job's warehouse.
func (j *Job) noteStore(ctx context.Context) (*records.Store, string, error) {
	p, err := j.prepare(ctx)
	if err != nil {
		return nil, "", err
	}
	place := []any{p.target.Type, p.target.Public["schema"]}
	switch t := p.target; {
	case t.DuckDB != nil:
		place = append(place, t.DuckDB.Path)
	case t.Postgres != nil:
		place = append(place, t.Postgres.Host, t.Postgres.Port, t.Postgres.Database)
	default:
		place = append(place, j.project.dir, t.Name)
	}
	store, err := j.runner.journal.open()
	return store, fmt.Sprintf("v1/%x", sha256.Sum256(fmt.Appendf(nil, "%#v", place))), notesFault(err)
}

func notesFault(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Unavailable, "dbtbox can't use its notes on built tables; the state folder's disk may be full.").Because(err)
}
