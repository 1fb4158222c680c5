package tools

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
)

// DefaultJobs is how many jobs a listing has unless it is given a limit.
const DefaultJobs = 20

const maxJobs = 1000

var jobs = runner.Define(runner.Definition[jobsInput, JobList]{
	Name:        "dbt_jobs",
	Class:       runner.ReadOnly,
	Description: "List your jobs and a person's command-line runs, newest first. Shows why a build failed.",
	Example:     "dbtbox jobs list --limit 5\ndbtbox jobs show JOB_ID",
	Run:         runJobs,
})

type jobsInput struct {
	runner.Scope
	JobID string `json:"job_id" help:"One job, with its node results."`
	Limit int    `json:"limit"  help:"Most jobs (20)."`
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

func runJobs(ctx context.Context, job *runner.Job, in *jobsInput) (*JobList, error) {
	if in.JobID != "" {
		record, err := job.Lookup(ctx, in.JobID)
		if err != nil {
			return nil, err
		}
		return &JobList{Jobs: []records.Record{record}}, nil
	}
	list, err := job.History(ctx, cmp.Or(in.Limit, DefaultJobs))
	if err != nil {
		return nil, err
	}
	for i := range list {
		list[i].Snapshot, list[i].Image = "", "" // half of a listing's size, and of no use to its reader
	}
	return &JobList{Jobs: list}, nil
}

// Fit drops a job's least severe nodes, or a listing's oldest jobs.
func (l *JobList) Fit(room int) {
	room -= envelopeRoom
	for i := range l.Jobs {
		job := &l.Jobs[i]
		nodes := job.Nodes // worst first
		job.ErrorMessage, job.Nodes = runner.CutJSON(job.ErrorMessage, maxNodeMessage), nil
		if n := runner.FitCount(nodes, room-envelopeRoom-runner.SizeOf(job)); len(nodes) > 0 {
			job.Nodes, job.NodesOmitted = nodes[:n], job.NodesOmitted+len(nodes)-n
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
	if slices.ContainsFunc(l.Jobs, func(job records.Record) bool { return job.Project != "" }) {
		header = append(header, "project")
	}
	var rows [][]string
	for _, job := range l.Jobs {
		row := []string{job.JobID, job.Caller, job.Tool, job.Status, job.ErrorCode, "", ""}
		if job.Final() && !job.StartedAt.IsZero() {
			row[5] = job.FinishedAt.Sub(job.StartedAt).Round(time.Millisecond).String()
		}
		if job.Project != "" {
			row[6] = filepath.Base(job.Project)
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

func renderJob(w *text.Writer, job records.Record) {
	w.Linef("\nClass: %s, %s", job.Class, job.Decision)
	for _, field := range [][2]string{
		{"Created", job.CreatedAt.Format(time.RFC3339)}, {"Project", job.Project}, {"Target", job.Target},
		{"Snapshot", job.Snapshot}, {"Image", job.Image}, {"Error", job.ErrorMessage},
	} {
		if field[1] != "" {
			w.Linef("%s: %s", field[0], field[1])
		}
	}
	var rows [][]string
	for _, node := range job.Nodes {
		rows = append(rows, []string{node.Status, node.UniqueID, fmt.Sprintf("%.2fs", node.Seconds)})
	}
	w.Table(nil, rows)
	for _, node := range job.Nodes {
		if (nodeResult{Status: node.Status}).severity() >= 0 && node.Message != "" {
			w.Linef("\n%s: %s", node.UniqueID, node.Message)
		}
	}
	if job.NodesOmitted > 0 {
		w.Linef("%d more result(s) did not fit, and none is worse than these.", job.NodesOmitted)
	}
}
