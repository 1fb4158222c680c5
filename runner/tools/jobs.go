package tools

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/internal/joblist"
	"github.com/dbtbox/dbtbox/internal/runresults"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
)

// DefaultJobs is how many jobs a listing has unless it is given a limit.
const DefaultJobs = 20

const maxJobs = 1000

var jobs = define(tool[jobsInput, JobList]{
	Name:        "dbt_jobs",
	Description: "List your jobs, a person's and plain dbt's last run, newest first. Shows why a build failed.",
	Example:     "dbtbox jobs list --status failed --tool build\ndbtbox jobs show JOB_ID",
	Quick:       true,
	Read:        runJobs,
})

type jobsInput struct {
	runner.Scope
	JobID  string `json:"job_id" help:"One job, with its node results."`
	Limit  int    `json:"limit"  help:"Most jobs (20)."`
	Status string `json:"status" help:"Only these, such as failed."`
	Tool   string `json:"tool" help:"Only these, such as dbt_build."`
}

func (in *jobsInput) Validate() error {
	if in.Limit < 0 || in.Limit > maxJobs {
		return fault.New(fault.InvalidParams, "limit must be from 1 to %d.", maxJobs)
	}
	return nil
}

// A JobList is the output of dbt_jobs, and of the commands that read the records.
type JobList struct {
	Jobs    []records.Record `json:"jobs"`
	Omitted int              `json:"omitted,omitempty"`
}

func runJobs(ctx context.Context, j *job.Job, in *jobsInput) (*JobList, error) {
	if in.JobID == joblist.PlainID {
		run, err := j.PlainRun()
		if err != nil {
			return nil, fault.Wrap(fault.Unavailable, err)
		} else if run == nil {
			return nil, fault.New(fault.NoMatch, "Plain dbt has left no %s in the project's target folder.", runresults.File)
		}
		return &JobList{Jobs: []records.Record{joblist.Record(run)}}, nil
	}
	if in.JobID != "" {
		record, err := j.Record(ctx, in.JobID)
		if err != nil {
			return nil, err
		}
		return &JobList{Jobs: []records.Record{record}}, nil
	}
	filter, err := joblist.Filter(in.Status, in.Tool, j.Tools())
	if err != nil {
		return nil, fault.New(fault.InvalidParams, "%v.", err)
	}
	filter.Limit = cmp.Or(in.Limit, DefaultJobs)
	list, err := j.History(ctx, filter)
	if err != nil {
		return nil, err
	}
	run, err := j.PlainRun()
	if err != nil {
		j.Warnf("%v.", err)
	}
	list = joblist.With(list, run, filter)
	for i := range list {
		list[i].Snapshot, list[i].Image = "", "" // half of a listing's size, and of no use to its reader
	}
	return &JobList{Jobs: list}, nil
}

// Fit drops a job's least severe nodes, or a listing's oldest jobs.
func (l *JobList) Fit(room int) {
	room -= envelopeRoom
	for i := range l.Jobs {
		record := &l.Jobs[i]
		nodes := record.Nodes // worst first
		for n := range nodes {
			nodes[n].Message = runner.CutJSON(nodes[n].Message, room/4)
		}
		record.ErrorMessage, record.Nodes = runner.CutJSON(record.ErrorMessage, maxNodeMessage), nil
		if n := runner.FitCount(nodes, room-envelopeRoom-runner.SizeOf(record)); len(nodes) > 0 {
			record.Nodes, record.NodesOmitted = nodes[:n], record.NodesOmitted+len(nodes)-n
		}
	}
	n := runner.FitCount(l.Jobs, room)
	l.Jobs, l.Omitted = l.Jobs[:n], len(l.Jobs)-n
}

// Render writes a table of the jobs, and then all that is known of a job that is alone.
func (l *JobList) Render(w *text.Writer) {
	if len(l.Jobs) == 0 && l.Omitted == 0 {
		w.Linef("No jobs.")
		return
	}
	header := []string{"job", "caller", "tool", "status", "error", "took"}
	if slices.ContainsFunc(l.Jobs, func(record records.Record) bool { return record.Project != "" }) {
		header = append(header, "project")
	}
	var rows [][]string
	for _, record := range l.Jobs {
		row := []string{record.JobID, record.Caller, record.Tool, record.Status, record.ErrorCode, "", ""}
		if record.Final() && !record.StartedAt.IsZero() {
			row[5] = record.FinishedAt.Sub(record.StartedAt).Round(time.Millisecond).String()
		}
		if record.Project != "" {
			row[6] = filepath.Base(record.Project)
		}
		rows = append(rows, row[:len(header)])
	}
	w.Table(header, rows)
	if l.Omitted > 0 {
		w.Linef("%d older job(s) did not fit.", l.Omitted)
	}
	if len(l.Jobs) == 1 {
		renderJob(w, l.Jobs[0])
	}
}

func renderJob(w *text.Writer, record records.Record) {
	if record.JobID == joblist.PlainID {
		w.Linef("\nThis is plain dbt's last run, as the project's %s has it.", runresults.File)
	} else {
		w.Linef("\nClass: %s, %s", record.Class, record.Decision)
	}
	for _, field := range [][2]string{
		{"Created", record.CreatedAt.Format(time.RFC3339)}, {"Project", record.Project}, {"Target", record.Target},
		{"Snapshot", record.Snapshot}, {"Image", record.Image}, {"Error", record.ErrorMessage},
	} {
		if field[1] != "" {
			w.Linef("%s: %s", field[0], field[1])
		}
	}
	var rows [][]string
	for _, node := range record.Nodes {
		rows = append(rows, []string{node.Status, node.UniqueID, fmt.Sprintf("%.2fs", node.Seconds)})
	}
	w.Table(nil, rows)
	for _, node := range record.Nodes {
		if runresults.Severity(node.Status) >= 0 && node.Message != "" {
			w.Linef("\n%s: %s", node.UniqueID, node.Message)
		}
	}
	if record.NodesOmitted > 0 {
		w.Linef("%d more result(s) did not fit, and none is worse than these.", record.NodesOmitted)
	}
}
