// Package job is what a tool works with. A READ_ONLY tool is given a Job and an EXECUTION tool a
// Build, which alone can send what writes. Nothing is read or started until the tool asks for it.
//
// It knows no tool, and does not decide who may run what.
package job

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/dbtflags"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/journal"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/supply"
	"github.com/dbtbox/dbtbox/runner/internal/transcript"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/internal/warehouse"
)

// Shared is what all of a process's jobs share.
type Shared struct {
	Config  *config.Config
	Journal *journal.Journal
	Parses  *parsecache.Cache
	Supply  *supply.Supply
	Log     *slog.Logger
	// Tools names every tool that there is.
	Tools []string
}

// Terms are what a job was admitted for.
type Terms struct {
	ID, Tool string
	// Sees names the callers whose records the job may read.
	Sees       []string
	Purpose    grant.Purpose
	Project    *project.Project
	Choice     project.Choice
	Transcript *transcript.Transcript
	// Asked is when the call came.
	Asked time.Time
	// Variables are set where the caller is, if that is another process.
	Variables []string
	// AskForContainer, if it is not nil, is called before the job takes one, and may refuse.
	AskForContainer func() error
}

// A Job is one call of a tool. It is not safe for concurrent use.
type Job struct {
	shared Shared
	terms  Terms

	plan    *project.Plan    // set by prepare
	session *session         // set by open
	parse   parsecache.Parse // that the last answer came from

	deferral   Deferral
	surrounded bool
	deferred   map[string]string
	baseRef    string
	base       *protocol.Base            // once it is in the container
	saved      map[string]*protocol.Base // likewise, by the host's folder
	states     int                       // how many have been put there

	cached bool // an answer came from the cache
}

// ID identifies the job in results, records and logs.
func (j *Job) ID() string { return j.terms.ID }

// Config is the operator's configuration. It must not be changed.
func (j *Job) Config() *config.Config { return j.shared.Config }

// Tools names every tool that a job may have been a call of.
func (j *Job) Tools() []string { return j.shared.Tools }

// ForPerson reports whether the caller is the operator, at a command line.
func (j *Job) ForPerson() bool { return j.terms.Transcript.Caller == untrusted.Operator }

// Pass gives dbt more of its own options. It must come before the job's first request.
func (j *Job) Pass(options []string) error {
	command := strings.ReplaceAll(strings.TrimPrefix(j.terms.Tool, "dbt_"), "_", "-")
	if err := dbtflags.Check(command, options); err != nil {
		return fault.New(fault.InvalidParams, "%v.", err)
	}
	j.terms.Choice.Options = options
	return nil
}

// Due returns when a tool that can answer in part should do so: before the job's time limit, and
// for an agent before its client gives up.
func (j *Job) Due(ctx context.Context) time.Time {
	const clientWaits, margin = 60 * time.Second, 5 * time.Second
	end, _ := ctx.Deadline() // every running job has one
	if gone := j.terms.Asked.Add(clientWaits); j.terms.Transcript.Caller == untrusted.Agent && gone.Before(end) {
		return gone.Add(-margin)
	}
	return end.Add(-min(margin, time.Until(end)/10))
}

// Warnf adds a warning to the result, unless it has the same one. An argument may be a Text.
func (j *Job) Warnf(format string, args ...any) {
	j.terms.Transcript.Warn(untrusted.Sprintf(format, args...))
}

// Show returns what the job's caller may see of some text.
func (j *Job) Show(text untrusted.Text) string { return j.terms.Transcript.Show(text) }

// ParseWarnings returns what dbt warned of while it parsed the project for the last answer.
// They would be noise in most results, so they are left for a tool to add.
func (j *Job) ParseWarnings() []untrusted.Text { return j.parse.Warnings }

// Enforcement says what keeps the job from writing, without connecting. The Auditor may be nil.
func (j *Job) Enforcement(ctx context.Context) (string, warehouse.Auditor, error) {
	plan, err := j.prepare(ctx)
	if err != nil {
		return "", nil, err
	}
	auditor, _ := plan.Warehouse.(warehouse.Auditor)
	return plan.Warehouse.Enforcement(), auditor, nil
}

// prepare makes the job's plan, once.
func (j *Job) prepare(ctx context.Context) (*project.Plan, error) {
	if j.plan != nil {
		return j.plan, nil
	}
	plan, warnings, err := j.terms.Project.Plan(ctx, j.terms.Purpose, j.terms.Choice)
	for _, warning := range warnings {
		j.Warnf("%s", warning)
	}
	if err != nil {
		return nil, err
	}
	j.plan = plan
	j.terms.Transcript.Screen.KnowNames(plan.Names)
	return plan, nil
}
