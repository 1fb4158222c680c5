package runner

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/records"
)

const (
	defaultReadOnlyTimeout  = 5 * time.Minute
	defaultExecutionTimeout = 24 * time.Hour
)

// A Job is one call of a tool, and is what the tool's Run works with. Nothing is read or started
// until Run asks for it. It is not safe for concurrent use.
type Job struct {
	id       string
	runner   *Runner
	caller   *Caller
	tool     *Tool
	class    Class
	project  *project
	scope    DBTScope
	progress func(Event)
	redactor *strings.Replacer
	cancel   context.CancelCauseFunc

	status           Status
	created, started time.Time
	warnings         []string
	parseWarnings    []string
	cached           bool
	recorded         bool // the records have it as queued or running
	log              jobLog
	nodes            []records.Node

	plan        *plan    // set by Job.prepare
	session     *session // set by Job.open
	interrupted bool     // the container did not get to finish a request
}

func newJob(c *Caller, tool *Tool, progress func(Event)) *Job {
	now := time.Now()
	return &Job{
		id:     now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8]),
		runner: c.runner, caller: c, tool: tool, class: tool.class, progress: progress,
		status: Queued, created: now, warnings: []string{},
	}
}

// ID identifies the job in results, records and logs.
func (j *Job) ID() string { return j.id }

// Config is the operator's configuration. It must not be changed.
func (j *Job) Config() *config.Config { return j.runner.Config }

// Warnf adds a warning to the result, unless it has the same one.
func (j *Job) Warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(j.warnings, warning) {
		j.warnings = append(j.warnings, warning)
	}
}

// ParseWarnings returns what dbt warned of while it parsed the project for the last answer.
// They would be noise in most results, so they are left for a tool to add.
func (j *Job) ParseWarnings() []string { return j.parseWarnings }

func (j *Job) timeout() time.Duration { return j.runner.timeout(j.class) }

func (r *Runner) timeout(class Class) time.Duration {
	switch {
	case r.Config.Timeout > 0:
		return r.Config.Timeout
	case class == ReadOnly:
		return defaultReadOnlyTimeout
	}
	return defaultExecutionTimeout
}

func (j *Job) become(next Status) {
	if !j.status.canBecome(next) {
		panic(fmt.Sprintf("runner: a %s job can't become %s", j.status, next))
	}
	j.status = next
}

// emit passes an event to the job's log and to its caller.
func (j *Job) emit(e Event) {
	j.logEvent(e)
	if j.progress != nil {
		j.progress(e)
	}
}

// result ends the job.
func (j *Job) result(ctx context.Context, out Output, err error) *Result {
	result := &Result{JobID: j.id, Cached: j.cached && j.session == nil, Warnings: j.warnings, Output: out}
	status, e := j.conclude(ctx, err)
	result.Status = status
	if e != nil {
		shown := *e // e may be a waiting container's, or a cached one
		result.Error = &shown
		if j.caller.ceiling == ReadOnly {
			j.logCause(e)
			result.Error = j.runner.forAgent(e)
		}
	}
	j.nodes = nodesOf(out) // before any are dropped to fit
	result.bound(j.Config().Limits.ResultBytes)
	j.become(result.Status)
	return result
}

// logCause gives the operator what the agent is not shown.
func (j *Job) logCause(e *fault.Error) {
	level := slog.LevelWarn
	if e.Code == fault.Internal {
		level = slog.LevelError
	}
	if e.Cause != nil {
		j.runner.Log.Log(context.Background(), level, e.Message, "job", j.id, "cause", j.redact(e.Cause.Error()))
	} else if e.FromHost {
		j.runner.Log.Log(context.Background(), level, j.redact(e.Message), "job", j.id)
	}
}
