package job

import (
	"context"
	"errors"
	"slices"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/journal"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
)

// History returns the newest records that the job's caller may see, on the job's project and without
// their nodes. Calls of the job's own tool are left out, or polling would push out all the rest.
func (j *Job) History(ctx context.Context, limit int) (list []records.Record, err error) {
	err = j.shared.Journal.Read(ctx, func(store *records.Store) (err error) {
		list, err = store.List(ctx, records.Filter{
			Projects: []string{j.terms.Project.Dir}, Callers: j.terms.Sees, ExceptTool: j.terms.Tool, Limit: limit,
		})
		return err
	})
	for i := range list {
		list[i].Owner, list[i].Project = "", ""
	}
	return list, journal.Fault(err)
}

// Record returns one whole record that the job's caller may see. One that it may not see is
// answered just as one that doesn't exist.
func (j *Job) Record(ctx context.Context, id string) (record records.Record, err error) {
	err = j.shared.Journal.Read(ctx, func(store *records.Store) (err error) {
		record, err = store.Get(ctx, id)
		return err
	})
	if err != nil && !errors.Is(err, records.ErrNotFound) {
		return records.Record{}, journal.Fault(err)
	}
	if record.Project != j.terms.Project.Dir || !slices.Contains(j.terms.Sees, record.Caller) {
		return records.Record{}, fault.New(fault.NoMatch, "Neither you nor a person has a job %q on this project.", text.Cut(id, 100)).
			WithHint("Leave out job_id to list the jobs.")
	}
	record.Owner, record.Project = "", ""
	return record, nil
}
