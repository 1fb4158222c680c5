package job

import (
	"context"
	"errors"
	"slices"

	"github.com/dbtbox/dbtbox/internal/runresults"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/journal"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
)

// History returns the newest records that the job's caller may see, on the job's project and without
// their nodes. Calls of the job's own tool are left out, or polling would push out all the rest.
func (j *Job) History(ctx context.Context, filter records.Filter) (list []records.Record, err error) {
	filter.Projects, filter.Callers, filter.ExceptTool = []string{j.terms.Project.Name}, j.terms.Sees, j.terms.Tool
	err = j.shared.Journal.Read(ctx, func(store *records.Store) (err error) {
		list, err = store.List(ctx, filter)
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
	if record.Project != j.terms.Project.Name || !slices.Contains(j.terms.Sees, record.Caller) {
		return records.Record{}, fault.New(fault.NoMatch, "Neither you nor a person has a job %q on this project.", text.Cut(id, 100)).
			WithHint("Leave out job_id to list the jobs.")
	}
	record.Owner, record.Project = "", ""
	return record, nil
}

// PlainRun returns what plain dbt last left in the project's target folder, or nil if it left nothing.
// An agent gets as much of each message as a record would keep.
func (j *Job) PlainRun() (*runresults.Run, error) {
	file, _ := j.terms.Project.File() // what broke the run may have been this file
	run, err := runresults.InProject(j.terms.Project.Dir, file.TargetPath)
	if run == nil || j.ForPerson() {
		return run, err
	}
	screen := j.terms.Transcript.Screen
	screen.KeepPrivate(run.VarValues()...)
	screen.KnowNames(run.Names)
	for i := range run.Results {
		node := &run.Results[i]
		node.Message = screen.Text(untrusted.Record, untrusted.FromJob(node.Message))
	}
	return run, nil
}
