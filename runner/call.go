package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/checkout"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/journal"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/transcript"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/worker"
)

// ErrUnknownTool means that no tool has the requested name, so there was no job.
var ErrUnknownTool = errors.New("unknown tool")

// An Event is a log line of a running job, or a step of progress if Total is not 0.
type Event = worker.Event

// A Request asks for one job.
type Request struct {
	Tool string
	Args json.RawMessage
	// Progress may be nil. It is called by one goroutine at a time, and not after Run returns.
	Progress func(Event)
	// ReadOnly denies the job if it is an EXECUTION one, whoever the caller is.
	ReadOnly bool
	// Variables names those of a caller in another process, who is warned of any that a job lacks.
	Variables []string
	// Admitted may be nil. It is called with the job's id once the job is allowed and recorded.
	Admitted func(id string)
}

// A call is one request, from its admission to its record.
type call struct {
	admission
	id     string
	caller *Caller
	tool   *Tool
	req    Request

	job   job.Run
	out   *transcript.Transcript
	entry *journal.Entry

	status           Status
	created, started time.Time
}

// Run runs a job to its end. Every failure of the job is in the Result; the only error is ErrUnknownTool.
func (c *Caller) Run(ctx context.Context, req Request) (*Result, error) {
	r := c.runner
	i := slices.IndexFunc(r.Tools, func(t *Tool) bool { return t.Name == req.Tool })
	if i < 0 {
		return nil, fmt.Errorf("%w %q", ErrUnknownTool, req.Tool)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if r.enrol() {
		defer r.jobs.Done()
		defer context.AfterFunc(r.ctx, func() { cancel(errShutdown) })()
	} else {
		cancel(errShutdown)
	}

	one := c.newCall(r.Tools[i], req, func() { cancel(errRequested) })
	defer func() { one.job.Close() }() // it may have been replaced
	return one.run(ctx), nil
}

func (c *Caller) newCall(tool *Tool, req Request, cancel func()) *call {
	r, now := c.runner, time.Now()
	one := &call{
		admission: c.admit(tool, req.Args, req.ReadOnly),
		id:        now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8]),
		caller:    c, tool: tool, req: req, status: Queued, created: now,
	}
	claim, err := r.state.Claim()
	one.refusal = cmp.Or(one.refusal, err)
	one.entry = r.shared.Journal.Begin(one.id, claim.ID, cancel)
	one.begin(nil)
	return one
}

// begin gives the call a job that has done and said nothing. ask is as in job.Terms.
func (c *call) begin(ask func() error) {
	caller, cfg := c.caller, c.caller.runner.Config
	if c.project != nil {
		c.project = c.project.Now()
		cfg = c.project.Config()
	}
	shared := caller.runner.shared
	shared.Config = cfg
	hostDirs := slices.Concat(cfg.ProjectDirs, checkout.Names(cfg), cfg.AllowDirs, cfg.DataDirs, cfg.OutputDirs, []string{cfg.ProfilesDir, cfg.StateDir, config.Home()})
	private := slices.AppendSeq(c.tool.privateValues(c.input), maps.Values(cfg.JobEnviron()))
	c.out = &transcript.Transcript{
		Screen: untrusted.NewScreen(hostDirs, private), Caller: caller.audience(), Log: c.entry.Log,
		Progress: func(e protocol.Event, text string) {
			if c.req.Progress != nil {
				c.req.Progress(Event{Text: text, Done: e.Done, Total: e.Total, Printed: e.Printed, Notice: e.Notice})
			}
		},
	}
	c.job = job.New(shared, job.Terms{
		ID: c.id, Tool: c.tool.Name, Sees: []string{caller.name, OperatorName}, Purpose: c.class.purpose(), Project: c.project, Transcript: c.out,
		Asked: c.created, Variables: c.req.Variables, AskForContainer: ask,
		Choice: project.Choice{
			Target: c.scope.Target, Vars: string(c.scope.Vars), ProfilesDir: c.scope.ProfilesDir, OwnTarget: caller.ownTarget,
			ByOperator: caller.audience() == untrusted.Operator,
		},
	})
}

// run takes a job from its admission to its result.
func (c *call) run(ctx context.Context) *Result {
	err := cmp.Or(c.refusal, context.Cause(ctx))
	if err == nil {
		err = c.entry.Save(c.record())
	}
	if err != nil {
		return c.end(ctx, nil, err)
	}
	if c.req.Admitted != nil {
		c.req.Admitted(c.id)
	}
	if c.tool.quick && c.class == ReadOnly {
		if result := c.runQuick(ctx); result != nil {
			return result
		}
	}
	queue := c.caller.runner.queue
	if err := queue.enter(ctx, c.caller.name); err != nil {
		return c.end(ctx, nil, err)
	}

	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout(), errTimedOut)
	defer cancel()
	c.become(Running)
	c.started = time.Now()
	var out Output
	if err = c.entry.Save(c.record()); err == nil {
		out, err = c.runTool(ctx)
	}
	c.job.Stop()
	queue.leave(c.caller.name)
	return c.end(ctx, out, err)
}

// runQuick tries a job with no container, in a queue that no slow job holds up. If the job asks for
// one, there is no result, and the call is as it was.
func (c *call) runQuick(ctx context.Context) *Result {
	queue := c.caller.runner.quickQueue
	if err := queue.enter(ctx, c.caller.name); err != nil {
		return c.end(ctx, nil, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout(), errTimedOut)
	defer cancel()

	began, asked := time.Now(), false
	c.begin(func() error {
		asked = true // the tool may carry on without one, and give a lesser answer
		return errors.New("the job has no slot yet")
	})
	out, err := c.runTool(ctx)
	queue.leave(c.caller.name)
	if asked {
		c.job.Close()
		c.begin(nil)
		return nil
	}
	c.become(Running)
	c.started = began
	return c.end(ctx, out, err)
}

func (c *call) runTool(ctx context.Context) (out Output, err error) {
	defer func() {
		if v := recover(); v != nil {
			out, err = nil, fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return c.tool.run(ctx, &Job{c.job.Handle()}, c.input)
}

func (c *call) timeout() time.Duration {
	return grant.Timeout(c.caller.runner.Config, c.class.purpose())
}

func (c *call) become(next Status) {
	if !c.status.canBecome(next) {
		panic(fmt.Sprintf("runner: a %s job can't become %s", c.status, next))
	}
	c.status = next
}

// conclude turns the error of a job that ran under ctx into its last state and its fault.
func (c *call) conclude(ctx context.Context, err error) (Status, *fault.Error) {
	cause := context.Cause(ctx)
	switch {
	case err == nil:
		return Succeeded, nil
	case fault.CodeOf(err) == fault.Denied && c.status == Queued:
		// It stays a denial, so that a caller can't keep one out of the records by cancelling at once.
	case c.status == Running && (errors.Is(cause, errTimedOut) || err == context.DeadlineExceeded): //nolint:errorlint // not some dial's timeout
		return TimedOut, fault.New(fault.LimitExceeded, "The job was stopped at its time limit of %v.", c.timeout()).
			WithHint("Narrow the request, or raise --timeout.")
	case errors.Is(cause, errShutdown), errors.Is(cause, errRequested):
		return Cancelled, fault.New(fault.Unavailable, "The job was cancelled: %v.", cause)
	case cause != nil:
		return Cancelled, fault.New(fault.Unavailable, "The job was cancelled by its caller.")
	}
	e, ok := errors.AsType[*fault.Error](err)
	if !ok {
		e = fault.New(fault.Internal, "dbtbox failed unexpectedly.").WithHint("The operator's log has the cause, under this job's id.").Because(err)
	}
	if e.Code == fault.Denied {
		return Denied, e
	}
	return Failed, e
}

// end makes the job's result for its caller, and its last record.
func (c *call) end(ctx context.Context, out Output, err error) *Result {
	r := c.caller.runner
	status, e := c.conclude(ctx, err)
	result := &Result{JobID: c.id, Status: status, Cached: c.job.Cached(), Warnings: c.out.Warnings(), Deferred: c.job.Deferred(), Output: out}
	if e != nil {
		result.Error = c.out.Screen.Error(c.out.Caller, e)
		c.logHidden(e)
	}
	var nodes []records.Node
	if reporter, ok := out.(NodeReporter); ok {
		nodes = reporter.NodeResults() // before any are dropped to fit
	}
	result.bound(r.Config.Limits.ResultBytes)
	c.become(result.Status)

	record := c.record()
	record.FinishedAt, record.Cached = time.Now(), result.Cached
	c.out.Conclude(&record, cmp.Or(e, result.Error), nodes)
	c.entry.Finish(record)
	r.Log.Info("job ended", "job", c.id, "caller", record.Caller, "project", record.Project, "tool", record.Tool,
		"class", record.Class, "status", record.Status, "code", record.ErrorCode, "took", time.Since(c.created).Round(time.Millisecond))
	return result
}

// logHidden gives the operator what an agent was not shown of an error.
func (c *call) logHidden(e *fault.Error) {
	if c.out.Caller != untrusted.Agent || e.Cause == nil && (e.FromJob || !e.FromHost) {
		return
	}
	level, logged := slog.LevelWarn, c.out.Screen.Error(untrusted.Log, e)
	if e.Code == fault.Internal {
		level = slog.LevelError
	}
	attrs := []any{"job", c.id}
	if logged.Cause != nil {
		attrs = append(attrs, "cause", logged.Cause)
	}
	c.caller.runner.Log.Log(context.Background(), level, logged.Message, attrs...)
}

func (c *call) record() records.Record {
	record := records.Record{
		Caller: c.caller.name, Tool: c.tool.Name, Class: c.class.String(),
		Decision: "allowed", Status: string(c.status), CreatedAt: c.created, StartedAt: c.started,
	}
	if c.status == Denied {
		record.Decision = "denied"
	}
	if c.project != nil {
		record.Project = c.project.Name
	}
	if plan := c.job.Plan(); plan != nil {
		record.Target, record.Snapshot, record.Image = plan.Target.Name, plan.Snapshot.Hash, plan.Image.Tag()
	}
	return record
}
