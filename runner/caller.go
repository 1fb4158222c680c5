package runner

import (
	"cmp"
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

// Only returns a caller like c that has only the named ones of c's projects. A name is a path, or
// the end of one.
func (c *Caller) Only(names []string) (*Caller, error) {
	narrowed := *c
	narrowed.projects = nil
	for _, name := range names {
		p, err := c.findProject(name)
		if err != nil {
			return nil, fmt.Errorf("%q does not name one of the served projects, which are %q", name, c.ProjectNames())
		}
		if !slices.Contains(narrowed.projects, p) {
			narrowed.projects = append(narrowed.projects, p)
		}
	}
	return &narrowed, nil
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
	// Admitted may be nil. It is called with the job's id once the job is allowed and recorded.
	Admitted func(id string)
}

// Run runs a job to its end. Every failure of the job is in the Result; the only error is ErrUnknownTool.
func (c *Caller) Run(ctx context.Context, req Request) (*Result, error) {
	r := c.runner
	i := slices.IndexFunc(r.Tools, func(t *Tool) bool { return t.Name == req.Tool })
	if i < 0 {
		return nil, fmt.Errorf("%w %q", ErrUnknownTool, req.Tool)
	}
	job := newJob(c, r.Tools[i], req.Progress)

	ctx, job.cancel = context.WithCancelCause(ctx)
	defer job.cancel(nil)
	if r.register(job) {
		defer r.unregister(job.id)
		defer context.AfterFunc(r.ctx, func() { job.cancel(errShutdown) })()
	} else {
		job.cancel(errShutdown)
	}

	result := job.run(ctx, req)
	job.finish(result)
	return result, nil
}

// run takes a job from its admission to its result.
func (j *Job) run(ctx context.Context, req Request) *Result {
	in, err := j.admit(req.Args)
	if err = cmp.Or(err, context.Cause(ctx)); err == nil {
		err = j.record()
	}
	if err != nil {
		return j.result(ctx, nil, err)
	}
	if req.Admitted != nil {
		req.Admitted(j.id)
	}
	if err := j.runner.queue.enter(ctx, j.caller.name); err != nil {
		return j.result(ctx, nil, err)
	}
	defer j.runner.queue.leave(j.caller.name)

	ctx, cancel := context.WithTimeoutCause(ctx, j.timeout(), errTimedOut)
	defer cancel()
	j.become(Running)
	j.started = time.Now()
	if err := j.record(); err != nil {
		return j.result(ctx, nil, err)
	}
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

func (r *Runner) register(job *Job) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing {
		return false
	}
	r.active[job.id] = job
	r.jobs.Add(1)
	return true
}

func (r *Runner) unregister(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.active, id)
	r.jobs.Done()
}
