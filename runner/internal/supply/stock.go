package supply

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/worker"
	"github.com/dbtbox/dbtbox/sandbox/pool"
)

// A stock is one project's waiting containers. They are prepared for a READ_ONLY job on the default
// target with no vars, so nothing that one caller sent is in a container that another gets. A job
// with other settings loads them once it has its container.
type stock struct {
	supply  *Supply
	project *project.Project
	// wantsCleanParse is set once a container has been prepared with a derived one.
	wantsCleanParse atomic.Bool
}

func (s *stock) plan(ctx context.Context) (*project.Plan, error) {
	plan, _, err := s.project.Now().Plan(ctx, grant.Read, project.Choice{})
	return plan, err
}

// Start implements pool.Lane.
func (s *stock) Start(ctx context.Context) (*worker.Worker, error) {
	plan, err := s.plan(ctx)
	if err != nil {
		return nil, err
	}
	defer plan.Release()
	w, err := s.start(ctx, plan)
	if err == nil {
		_ = w.Rest() // if it has already ended, the pool finds it dead
	}
	return w, err
}

func (s *stock) start(ctx context.Context, plan *project.Plan) (*worker.Worker, error) {
	return s.supply.Start(ctx, Order{Grant: plan.Grant, Image: plan.Image, Claim: plan.Claim, Background: true})
}

// Goal implements pool.Lane.
func (s *stock) Goal(ctx context.Context) (pool.Goal[*worker.Worker], error) {
	plan, err := s.plan(ctx)
	if err != nil {
		return nil, err
	}
	return preparation{plan, s}, nil
}

// Tidy implements pool.Lane. It replaces a derived parse with a clean one.
func (s *stock) Tidy(ctx context.Context) {
	if !s.wantsCleanParse.Swap(false) {
		return
	}
	if err := s.parseClean(ctx); err != nil {
		s.supply.Log.Debug("the idle parse failed", "cause", err)
		return
	}
	s.supply.Log.Debug("a clean parse replaced the derived one", "project", s.project.Name)
}

func (s *stock) parseClean(ctx context.Context) error {
	plan, err := s.plan(ctx)
	if err != nil {
		return err
	}
	defer plan.Release()
	ctx, cancel := context.WithTimeout(ctx, plan.Grant.Timeout)
	defer cancel()
	w, err := s.start(ctx, plan)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.Load(ctx, plan.Input, worker.LoadOptions{Clean: true}); err != nil {
		return err
	}
	s.supply.Parses.Cleaned(plan.Input)
	return nil
}

// A preparation brings waiting containers up to a plan.
type preparation struct {
	*project.Plan
	stock *stock
}

// Prepare implements pool.Goal.
func (p preparation) Prepare(ctx context.Context, w *worker.Worker) error {
	ctx, cancel := context.WithTimeout(ctx, p.Grant.Timeout)
	defer cancel()
	w.SetBackground(true)

	err := w.Load(ctx, p.Input, worker.LoadOptions{})
	if w.Parse().Derived() {
		p.stock.wantsCleanParse.Store(true)
	}
	// A job that has come in the meantime doesn't wait for the rest.
	if err == nil && !w.Hurried() {
		err = w.Save(ctx)
	}
	if err == nil && !w.Hurried() {
		p.Warehouse.Warm()
		err = w.Warm(ctx)
	}
	switch {
	case w.Alive():
	case errors.Is(err, context.DeadlineExceeded), fault.CodeOf(err) == fault.LimitExceeded:
		return projectError{err}
	default:
		return errors.Join(err, errors.New("the container can no longer take a job"))
	}
	// A project that doesn't parse leaves a good container, which has the error ready for its job.
	p.stock.supply.Log.Debug("container is waiting", "container", w.Box().ID(), "snapshot", p.Snapshot.Hash)
	go w.SetBackground(false) // now, while nobody waits for the engine
	return w.Rest()
}

// A projectError is the end of a container that the project's files brought about, as a template
// does that uses all the memory or all the time.
type projectError struct{ error }

// Recurs is as in pool.Goal.
func (projectError) Recurs() {}
