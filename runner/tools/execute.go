package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

// ExecutionOptions are the options that dbt's writing commands share.
type ExecutionOptions struct {
	Threads    int    `json:"threads"                help:"Nodes to run at once (default: the profile's)."`
	FailFast   bool   `json:"fail_fast"   flag:"x"   help:"Stop at the first failure."`
	Defer      bool   `json:"defer"                  help:"Read unselected, unbuilt parents from the --state manifest's relations."`
	State      string `json:"state"                  help:"Folder of an earlier run's artifacts, for state: selection and --defer."`
	DeferState string `json:"defer_state" help:"Folder of the manifest for --defer, in place of --state."`
	TargetPath string `json:"target_path"            help:"Folder for dbt's artifacts (default: one in the state folder)."`
}

type executionInput struct {
	runner.DBTScope
	Selection
	ExecutionOptions
	dbtOptions
}

func (in *executionInput) command(name string, options ...string) command {
	return command{ExecutionOptions: in.ExecutionOptions, name: name, selection: in.Selection, options: options}
}

// A command is one of dbt's, to be run with write access.
type command struct {
	ExecutionOptions
	name      string
	selection Selection
	options   []string // further options, each one argument
	results   string   // for retry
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

// execute runs a command, and keeps what it wrote even if some nodes failed, as dbt does.
func execute(ctx context.Context, b *job.Build, c command) (*executionOutput, error) {
	out, _, err := executeFor(ctx, b, c)
	return out, err
}

// executeFor is execute for a tool that makes more of the reply.
func executeFor(ctx context.Context, b *job.Build, c command) (*executionOutput, *protocol.ExecuteReply, error) {
	began := time.Now()
	request, err := c.request(ctx, b)
	if err != nil {
		return nil, nil, err
	}
	reply, made, err := b.Execute(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	out := &executionOutput{took: time.Since(began)}
	if out.nodeResults, err = summarize(b.Job, reply.TaskReply); err == nil && !reply.Success {
		err = fault.New(fault.DBTError, "dbt %s failed; its log says why.", c.name)
	}
	out.whole = slices.Clone(out.Results)
	out.Artifacts, out.Latest = b.KeepArtifacts(made, c.TargetPath)
	return out, reply, err
}

// buildsFromWorkingTree reports whether what the command builds holds the whole of what the
// working tree's code gives, so that previews may later trust it.
func (c command) buildsFromWorkingTree() bool {
	return slices.Contains([]string{"build", "run", "seed", "snapshot"}, c.name) && !c.Defer && !slices.Contains(c.options, "--empty")
}

// request checks the shared options, and gives the container the files that they name.
func (c command) request(ctx context.Context, b *job.Build) (r protocol.ExecuteRequest, err error) {
	r = protocol.ExecuteRequest{
		Selection: c.selection.request(), Command: c.name, Results: c.results, TakeFingerprints: c.buildsFromWorkingTree(),
		Options: slices.Concat(c.options, switches{"--fail-fast": c.FailFast, "--defer": c.Defer}.on()),
	}
	switch {
	case (c.Defer || c.name == "clone") && c.State == "" && c.DeferState == "":
		return r, fault.New(fault.InvalidParams, "This needs --state, the folder of an earlier run's manifest.json.")
	case c.Threads < 0:
		return r, fault.New(fault.InvalidParams, "--threads must be at least 1.")
	case c.Threads > 0:
		r.Options = append(r.Options, fmt.Sprintf("--threads=%d", c.Threads))
	}
	for _, option := range [][2]string{{"--state=", c.State}, {"--defer-state=", c.DeferState}} {
		if option[1] == "" {
			continue
		}
		dir, err := b.CopyState(ctx, option[1])
		if err != nil {
			return r, err
		}
		r.Options = append(r.Options, option[0]+dir)
	}
	if c.State != "" && c.TargetPath != "" { // source_status: compares the two folders' freshness
		if r.Sources, err = b.CopyArtifact(ctx, c.TargetPath, "sources.json"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return r, fault.New(fault.InvalidParams, "--target-path can't be read: %v.", err)
		}
	}
	return r, nil
}
