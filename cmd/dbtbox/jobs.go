package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/internal/checkout"
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/internal/joblist"
	"github.com/dbtbox/dbtbox/internal/runresults"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/runner/tools"
)

const (
	jobsCommand = "jobs"
	// followEvery is how often the records are read while a job of another process runs.
	followEvery = 200 * time.Millisecond
)

func newJobsCommand() *cobra.Command {
	jobs := &cobra.Command{
		Use:   jobsCommand,
		Short: "Read the job records, and follow or cancel a job",
		Example: indent(`id=$(dbtbox build --detach)
dbtbox jobs logs --follow "$id"
dbtbox jobs list --status failed --limit 5`),
		Args: cobra.NoArgs,
	}
	// With no subcommand it takes the parameters of dbt_jobs.
	id := jobs.Flags().String("job-id", "", "One job, with its node results.")
	var limit int
	var status, tool string
	jobs.RunE = withRecords(func(v *recordsView, _ []string) error {
		if *id != "" {
			return v.show(*id)
		}
		return v.list(status, tool, limit)
	})

	list := &cobra.Command{Use: "list", Short: "List the newest jobs, of every project unless one is named", Args: cobra.NoArgs}
	list.RunE = jobs.RunE
	for _, cmd := range []*cobra.Command{jobs, list} {
		cmd.Flags().IntVar(&limit, "limit", tools.DefaultJobs, "Most jobs to list.")
		cmd.Flags().StringVar(&status, "status", "", "Only jobs that have this status, such as failed.")
		cmd.Flags().StringVar(&tool, "tool", "", "Only jobs of this tool, such as build.")
	}

	show := &cobra.Command{Use: "show JOB_ID", Short: "Show a job's record, with its node results", Args: cobra.ExactArgs(1)}
	show.RunE = withRecords(func(v *recordsView, ids []string) error { return v.show(ids[0]) })

	logs := &cobra.Command{Use: "logs JOB_ID", Short: "Print a job's log", Args: cobra.ExactArgs(1)}
	follow := logs.Flags().BoolP("follow", "f", false, "Go on until the job ends, and exit with its status.")
	logs.RunE = withRecords(func(v *recordsView, ids []string) error { return v.logs(ids[0], *follow) })

	cancel := &cobra.Command{Use: "cancel JOB_ID", Short: "Cancel a job of any process, and wait until it has ended", Args: cobra.ExactArgs(1)}
	cancel.RunE = withRecords(func(v *recordsView, ids []string) error { return v.cancel(ids[0]) })

	jobs.AddCommand(list, show, logs, cancel)
	return jobs
}

// A recordsView is the operator's view of the records, which has every caller's jobs.
type recordsView struct {
	*app
	cmd    *cobra.Command
	runner *runner.Runner
	store  *records.Store
}

func withRecords(use func(v *recordsView, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a, err := newApp(cmd)
		if err != nil {
			return err
		}
		return a.withRunner(false, func(r *runner.Runner) error {
			store, err := r.Records(cmd.Context())
			if err == nil {
				err = use(&recordsView{app: a, cmd: cmd, runner: r, store: store}, args)
			}
			if errors.Is(err, records.ErrNotFound) {
				return fmt.Errorf("%w; `dbtbox jobs list` shows those that are kept", err)
			}
			return err
		})
	}
}

func (v *recordsView) list(status, tool string, limit int) error {
	if limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	var known []string
	for _, tool := range v.runner.Tools {
		known = append(known, tool.Name)
	}
	filter, err := joblist.Filter(status, tool, known)
	if err != nil {
		return fmt.Errorf("--%w", err)
	}
	filter.Limit = limit
	if v.cmd.Flags().Changed("project-dir") || os.Getenv("DBTBOX_PROJECT_DIR") != "" {
		filter.Projects = checkout.Names(v.config)
	}
	found, err := v.store.List(v.cmd.Context(), filter)
	if err != nil {
		return err
	}
	run, err := v.plainRun()
	if err != nil {
		v.log.Warn("a run is left out", "cause", err)
	}
	return v.print(&tools.JobList{Jobs: joblist.With(found, run, filter)})
}

// plainRun returns what plain dbt last left in the project, or nil if there is not one project.
func (v *recordsView) plainRun() (*runresults.Run, error) {
	surveys := v.runner.Surveys()
	if len(surveys) != 1 || !hostpath.IsProject(surveys[0].Dir) {
		return nil, nil
	}
	file, _ := surveys[0].Project() // what broke the run may have been this file
	return runresults.InProject(surveys[0].Dir, file.TargetPath)
}

func (v *recordsView) show(id string) error {
	if id == joblist.PlainID {
		run, err := v.plainRun()
		if run == nil {
			return cmp.Or(err, fmt.Errorf("plain dbt has left no %s in this project's target folder", runresults.File))
		}
		return v.print(&tools.JobList{Jobs: []records.Record{joblist.Record(run)}})
	}
	record, err := v.store.Get(v.cmd.Context(), id)
	if err != nil {
		return err
	}
	return v.print(v.endingOf(record))
}

func (v *recordsView) print(output runner.Output) error {
	result := &runner.Result{Status: runner.Succeeded, Warnings: []string{}, Output: output}
	return report(v.cmd.OutOrStdout(), v.cmd.ErrOrStderr(), v.config.Format, result)
}

// logs keeps stdout for the log, and writes how the job ended to stderr.
func (v *recordsView) logs(id string, follow bool) error {
	record, err := v.store.Get(v.cmd.Context(), id)
	if err != nil {
		return err
	}
	var seen int64
	printNew := func() error {
		lines, err := v.store.Log(v.cmd.Context(), id, seen)
		if len(lines) > 0 {
			seen = lines[len(lines)-1].Seq
		}
		return errors.Join(err, v.printLines(lines))
	}
	stderr, end := v.cmd.ErrOrStderr(), v.endingOf(record)
	switch {
	case end.outcome != nil:
		err = v.printLines(end.outcome.Log)
	case follow:
		record, err = v.await(id, printNew)
		if end = v.endingOf(record); end.outcome != nil && record.ErrorCode != "" {
			fmt.Fprintf(stderr, "`dbtbox jobs logs %s` now has the log with no gaps.\n", id)
		}
	default:
		return printNew()
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(stderr, "Job %s: %s.\n", id, record.Status)
	if err := report(stderr, stderr, "text", end.result()); follow {
		return err
	}
	return nil
}

func (v *recordsView) printLines(lines []records.Line) (err error) {
	for _, line := range lines {
		if v.config.Format == "json" {
			err = printJSON(v.cmd.OutOrStdout(), line)
		} else {
			_, err = fmt.Fprintln(v.cmd.OutOrStdout(), line.Time.Local().Format(time.TimeOnly), text.Clean(line.Text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *recordsView) cancel(id string) error {
	if err := v.store.RequestCancel(v.cmd.Context(), id); err != nil {
		return err
	}
	record, err := v.await(id, func() error { return nil })
	if err != nil {
		return err
	}
	return v.print(&tools.JobList{Jobs: []records.Record{record}})
}

// await returns a job's final record. It calls step while it waits, and once after the job has ended.
func (v *recordsView) await(id string, step func() error) (records.Record, error) {
	for ctx := v.cmd.Context(); ; {
		store, err := v.runner.Records(ctx) // again, as the job's process may have died
		if err != nil {
			return records.Record{}, err
		}
		record, err := store.Get(ctx, id)
		if err == nil {
			err = step()
		}
		if err != nil || record.Final() {
			return record, err
		}
		select {
		case <-time.After(followEvery):
		case <-ctx.Done():
			return record, fmt.Errorf("stopped waiting for job %s: %w", id, context.Cause(ctx))
		}
	}
}
