package tools

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/artifacts"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

// ExecutionOptions are the options that dbt's writing commands share.
type ExecutionOptions struct {
	Threads    int    `json:"threads"                help:"Nodes to run at once (default: the profile's)."`
	FailFast   bool   `json:"fail_fast"   flag:"x"   help:"Stop at the first failure."`
	Defer      bool   `json:"defer"                  help:"Read unselected, unbuilt parents from the --state manifest's relations."`
	State      string `json:"state"                  help:"Folder of an earlier run's artifacts, for state: selection and --defer."`
	TargetPath string `json:"target_path"            help:"Folder for dbt's artifacts (default: one in the state folder)."`
}

type executionInput struct {
	runner.DBTScope
	Selection
	ExecutionOptions
}

// A command is one of dbt's, to be run with write access.
type command struct {
	ExecutionOptions
	name      string
	selection Selection
	options   []string // further options, each one argument
}

// switches are options that take no value, and whether each is wanted.
type switches map[string]bool

func (s switches) on() (options []string) {
	for option, wanted := range s {
		if wanted {
			options = append(options, option)
		}
	}
	slices.Sort(options)
	return options
}

type executionOutput struct {
	nodeResults
	// Artifacts is the host folder that holds dbt's manifest, results and compiled SQL.
	Artifacts string `json:"artifacts,omitempty"`
}

// execute runs a command, and keeps what it wrote even if some nodes failed, as dbt does.
func execute(ctx context.Context, job *runner.Job, c command) (*executionOutput, error) {
	options, err := c.arguments(ctx, job)
	if err != nil {
		return nil, err
	}
	notes, err := job.TakeNotes(ctx)
	if err != nil {
		return nil, err
	}
	var answer struct {
		taskAnswer
		Success bool         `json:"success"`
		Notes   runner.Notes `json:"notes"`
	}
	askErr := job.Ask(ctx, "execute", struct {
		Selection
		Command string       `json:"command"`
		Options []string     `json:"options"`
		Notes   runner.Notes `json:"notes"`
		Note    bool         `json:"note"`
	}{c.selection, c.name, options, notes, c.buildsFromWorkingTree()}, &answer)
	if code := fault.CodeOf(askErr); code == fault.NoMatch || code == fault.InvalidParams {
		answer.Notes = notes // no node ran
	}

	made, err := job.Commit()
	if err == nil && made != "" {
		if err := job.KeepNotes(ctx, answer.Notes); err != nil {
			job.Warnf("%v", err)
		}
	}
	if err := cmp.Or(err, askErr); err != nil {
		return nil, err
	}
	out := &executionOutput{}
	if out.nodeResults, err = answer.summarize(); err == nil && !answer.Success {
		err = fault.New(fault.DBTError, "dbt %s failed; its log says why.", c.name)
	}
	var saveErr error
	if out.Artifacts, saveErr = artifacts.Save(made, c.TargetPath, job.Config().StateDir, job.ID()); saveErr != nil {
		job.Warnf("dbt's artifacts were not all saved: %v", saveErr)
	}
	return out, err
}

// buildsFromWorkingTree reports whether what the command builds holds the whole of what the
// working tree's code gives, so that previews may later trust it.
func (c command) buildsFromWorkingTree() bool {
	return slices.Contains([]string{"build", "run", "seed", "snapshot"}, c.name) && !c.Defer && !slices.Contains(c.options, "--empty")
}

// arguments checks the shared options, and returns all of the command's as dbt spells them.
func (c command) arguments(ctx context.Context, job *runner.Job) ([]string, error) {
	options := slices.Concat(c.options, switches{"--fail-fast": c.FailFast, "--defer": c.Defer}.on())
	switch {
	case c.Threads < 0:
		return nil, fault.New(fault.InvalidParams, "--threads must be at least 1.")
	case c.Threads > 0:
		options = append(options, fmt.Sprintf("--threads=%d", c.Threads))
	}
	if c.State == "" {
		if c.Defer || c.name == "clone" {
			return nil, fault.New(fault.InvalidParams, "This needs --state, the folder of an earlier run's manifest.json.")
		}
		return options, nil
	}
	if _, err := os.Stat(filepath.Join(c.State, "manifest.json")); err != nil {
		return nil, fault.New(fault.InvalidParams, "--state has no manifest: %v.", err)
	}
	dir, err := job.Place(ctx, "state", func(dst string) error { return artifacts.CopyState(c.State, dst) })
	return append(options, "--state="+dir), err
}

func (o *executionOutput) Fit(room int) { o.nodeResults.Fit(room - runner.SizeOf(o.Artifacts)) }

func (o *executionOutput) Render(w *text.Writer) {
	o.nodeResults.Render(w)
	if o.Artifacts != "" {
		w.Linef("Artifacts: %s", o.Artifacts)
	}
}
