package main

import (
	"encoding/json"
	"errors"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/outcome"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/runner/tools"
)

// An ending is all that a person can still learn of how a job went: its record, which has gaps,
// and if it was detached and has ended, its outcome, which has none.
type ending struct {
	record  records.Record
	outcome *outcome.Outcome
}

func (v *recordsView) endingOf(record records.Record) ending {
	e := ending{record: record}
	if record.Final() {
		var err error
		if e.outcome, err = outcome.Read(v.config.StateDir, record.JobID); err != nil {
			v.log.Warn("only the job's record can be shown", "cause", err)
		}
	}
	return e
}

// result returns the job's result, as far as it is known.
func (e ending) result() *runner.Result {
	var own runner.Result
	if e.outcome != nil && json.Unmarshal(e.outcome.Result, &own) == nil {
		if own.Error != nil && e.outcome.Cause != "" {
			own.Error.Cause = errors.New(e.outcome.Cause)
		}
		own.Output = rendered(e.outcome.Text)
		return &own
	}
	recorded := &runner.Result{JobID: e.record.JobID, Status: runner.Status(e.record.Status)}
	if e.record.ErrorCode != "" {
		recorded.Error = &fault.Error{Code: fault.Code(e.record.ErrorCode), Message: e.record.ErrorMessage}
	}
	return recorded
}

// MarshalJSON gives the record as a listing of one job, with a detached job's own result beside it.
func (e ending) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"jobs": []records.Record{e.record}}
	if e.outcome != nil {
		fields["result"] = e.outcome.Result
	}
	return json.Marshal(fields)
}

// Render implements runner.Output.
func (e ending) Render(w *text.Writer) {
	(&tools.JobList{Jobs: []records.Record{e.record}}).Render(w)
	if e.outcome != nil {
		result := e.result()
		w.Linef("\nIts own result:")
		result.RenderOutput(w)
		renderProblems(w, result)
	}
}

// rendered is an output of which only the text is left.
type rendered string

func (r rendered) Render(w *text.Writer) {
	if r != "" {
		w.Linef("%s", string(r))
	}
}
