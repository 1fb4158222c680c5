package tools

import (
	"context"
	"fmt"
	"slices"

	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/artifacts"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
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
func execute(ctx context.Context, b *job.Build, c command) (*executionOutput, error) {
	options, err := c.arguments(ctx, b)
	if err != nil {
		return nil, err
	}
	reply, made, err := b.Execute(ctx, protocol.ExecuteRequest{
		Selection: c.selection.request(), Command: c.name, Options: options, TakeFingerprints: c.buildsFromWorkingTree(),
	})
	if err != nil {
		return nil, err
	}
	out := &executionOutput{}
	if out.nodeResults, err = summarize(b.Job, reply.TaskReply); err == nil && !reply.Success {
		err = fault.New(fault.DBTError, "dbt %s failed; its log says why.", c.name)
	}
	var saveErr error
	if out.Artifacts, saveErr = artifacts.Save(served(b), made, c.TargetPath, b.Config().StateDir, b.ID()); saveErr != nil {
		b.Warnf("dbt's artifacts were not all saved: %v", saveErr)
	}
	return out, err
}

// buildsFromWorkingTree reports whether what the command builds holds the whole of what the
// working tree's code gives, so that previews may later trust it.
func (c command) buildsFromWorkingTree() bool {
	return slices.Contains([]string{"build", "run", "seed", "snapshot"}, c.name) && !c.Defer && !slices.Contains(c.options, "--empty")
}

// arguments checks the shared options, and returns all of the command's as dbt spells them.
func (c command) arguments(ctx context.Context, b *job.Build) ([]string, error) {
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
	dir, err := b.CopyState(ctx, c.State)
	return append(options, "--state="+dir), err
}

func served(b *job.Build) hostpath.Projects { return hostpath.NewProjects(b.Config().ProjectDirs...) }

func (o *executionOutput) Fit(room int) { o.nodeResults.Fit(room - runner.SizeOf(o.Artifacts)) }

func (o *executionOutput) Render(w *text.Writer) {
	if len(o.Counts) > 0 || o.Artifacts == "" { // docs, for one, has no nodes to tell of
		o.nodeResults.Render(w)
	}
	if o.Artifacts != "" {
		w.Linef("Artifacts: %s", o.Artifacts)
	}
}
