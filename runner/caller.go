package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/runner/worker"
)

// ErrUnknownTool means that no tool has the requested name, so there was no job.
var ErrUnknownTool = errors.New("unknown tool")

// OperatorName is the caller's name in the records of jobs that a person ran.
const OperatorName = "cli"

// A Caller is someone's right to run jobs. Its ceiling is set when it is made, and nothing can
// raise it: a Caller gives no way back to its Runner.
type Caller struct {
	runner   *Runner
	name     string
	ceiling  Class
	projects []*project
}

// Operator returns the caller for a person at a terminal, who may run anything.
func (r *Runner) Operator() *Caller {
	return &Caller{runner: r, name: OperatorName, ceiling: Execution, projects: r.projects}
}

// Agent returns a caller that can run only READ_ONLY jobs, and that is told nothing of the host.
func (r *Runner) Agent(name string) *Caller {
	return &Caller{runner: r, name: name, ceiling: ReadOnly, projects: r.projects}
}

// Ceiling is the highest class that the caller can run.
func (c *Caller) Ceiling() Class { return c.ceiling }

// Tools lists the tools within the caller's ceiling.
func (c *Caller) Tools() []*Tool {
	return slices.DeleteFunc(slices.Clone(c.runner.Tools), func(t *Tool) bool { return !c.ceiling.permits(t.class) })
}

// An Event is a log line of a running job, or a step of progress if Total is not 0.
type Event = worker.Event

// A Request asks for one job.
type Request struct {
	Tool string
	Args json.RawMessage
	// Progress may be nil. It is called by one goroutine at a time, and not after Run returns.
	Progress func(Event)
}

// Run runs a job to its end. Every failure of the job is in the Result; the only error is ErrUnknownTool.
func (c *Caller) Run(ctx context.Context, req Request) (*Result, error) {
	r := c.runner
	i := slices.IndexFunc(r.Tools, func(t *Tool) bool { return t.Name == req.Tool })
	if i < 0 {
		return nil, fmt.Errorf("%w %q", ErrUnknownTool, req.Tool)
	}
	job := newJob(c, r.Tools[i], req.Progress)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if !r.register(job.id, cancel) {
		cancel(errShutdown)
		return job.result(ctx, nil, errShutdown), nil
	}
	defer r.unregister(job.id)
	defer context.AfterFunc(r.ctx, func() { cancel(errShutdown) })()

	result := job.run(ctx, req.Args)
	job.finish(result)
	return result, nil
}

// run takes a job from its admission to its result.
func (j *Job) run(ctx context.Context, args json.RawMessage) *Result {
	in, err := j.admit(args)
	if err != nil {
		return j.result(ctx, nil, err)
	}
	j.record()
	if err := j.runner.queue.enter(ctx, j.caller.name); err != nil {
		return j.result(ctx, nil, err)
	}
	defer j.runner.queue.leave(j.caller.name)

	ctx, cancel := context.WithTimeoutCause(ctx, j.timeout(), errTimedOut)
	defer cancel()
	j.become(Running)
	j.started = time.Now()
	j.record()
	out, err := j.callTool(ctx, in)
	j.release()
	return j.result(ctx, out, err)
}

func (j *Job) callTool(ctx context.Context, in any) (out Output, err error) {
	defer func() {
		if v := recover(); v != nil {
			out, err = nil, fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return j.tool.run(ctx, j, in)
}

func (r *Runner) register(id string, cancel context.CancelCauseFunc) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing {
		return false
	}
	r.active[id] = cancel
	r.jobs.Add(1)
	return true
}

func (r *Runner) unregister(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.active, id)
	r.jobs.Done()
}
