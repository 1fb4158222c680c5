package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
)

// History returns the newest records that the job's caller may see, without their nodes: its own
// and the operator's, on the job's project. Calls of the job's own tool are left out, or polling
// would push out all the rest.
func (j *Job) History(ctx context.Context, limit int) ([]records.Record, error) {
	store, err := j.runner.Records(ctx)
	if err != nil {
		return nil, recordsFault(err)
	}
	list, err := store.List(ctx, records.Filter{
		Projects: []string{j.project.dir}, Callers: j.visibleCallers(), ExceptTool: j.tool.Name, Limit: limit,
	})
	for i := range list {
		list[i].Owner, list[i].Project = "", ""
	}
	return list, recordsFault(err)
}

// Lookup returns one whole record that the job's caller may see. One that it may not see is
// answered just as one that doesn't exist.
func (j *Job) Lookup(ctx context.Context, id string) (records.Record, error) {
	store, err := j.runner.Records(ctx)
	if err != nil {
		return records.Record{}, recordsFault(err)
	}
	record, err := store.Get(ctx, id)
	if err != nil && !errors.Is(err, records.ErrNotFound) {
		return records.Record{}, recordsFault(err)
	}
	if record.Project != j.project.dir || !slices.Contains(j.visibleCallers(), record.Caller) {
		return records.Record{}, fault.New(fault.NoMatch, "Neither you nor a person has a job %q on this project.", text.Cut(id, 100)).
			WithHint("Leave out job_id to list the jobs.")
	}
	record.Owner, record.Project = "", ""
	return record, nil
}

func (j *Job) visibleCallers() []string { return []string{j.caller.name, OperatorName} }
