package job

import (
	"context"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/worker"
)

// A Run is the runner's hold on a job, which no tool has.
type Run struct{ job *Job }

// New returns a job that has read and started nothing. It must be closed.
func New(shared Shared, terms Terms) Run {
	return Run{&Job{shared: shared, terms: terms, saved: map[string]*protocol.Base{}}}
}

// Plan returns the job's plan, or nil if it has made none.
func (r Run) Plan() *project.Plan { return r.job.plan }

// Cached reports whether the cache gave the job all its answers.
func (r Run) Cached() bool { return r.job.cached && r.job.session == nil }

// Deferred is Job.Deferred.
func (r Run) Deferred() map[string]string { return r.job.deferred }

// Stop gives up the job's container and warehouse. Changes that were not committed are discarded.
func (r Run) Stop() { r.job.endSession() }

// Close lets go of the job's files.
func (r Run) Close() {
	if r.job.plan != nil {
		r.job.plan.Release()
	}
}

// A Handle is a job on its way to a tool. It has no exported method, so it adds none to the
// released type that embeds it.
type Handle struct{ job *Job }

// A Holder embeds a Handle.
type Holder interface{ held() *Job }

func (h Handle) held() *Job { return h.job }

// Handle returns the job for its tool.
func (r Run) Handle() Handle { return Handle(r) }

// Of returns a holder's job.
func Of(h Holder) *Job { return h.held() }

// BuildOf returns a holder's job as a Build, unless it is READ_ONLY.
func BuildOf(h Holder) (*Build, error) {
	if j := h.held(); j.terms.Purpose != grant.Read {
		return &Build{j}, nil
	}
	return nil, fault.New(fault.Denied, "A READ_ONLY job can't do what a build does.")
}

// PlanOf returns a holder's plan, for the released API.
func PlanOf(ctx context.Context, h Holder) (*project.Plan, error) { return h.held().prepare(ctx) }

// WorkerOf returns a holder's container, for the released API.
func WorkerOf(ctx context.Context, h Holder) (*worker.Worker, error) {
	s, err := h.held().open(ctx)
	if err != nil {
		return nil, err
	}
	return s.worker, nil
}
