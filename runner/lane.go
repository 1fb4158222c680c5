package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/dbtbox/dbtbox/runner/worker"
	"github.com/dbtbox/dbtbox/sandbox/pool"
)

// Waiting containers are prepared for the default target and no vars, so nothing that one caller
// sent is in a container that another gets. A job with other settings loads them after its claim.

var errSuperseded = errors.New("a clean parse has replaced the one that it built on")

// Start implements pool.Lane.
func (p *project) Start(ctx context.Context) (*worker.Worker, error) {
	current, err := p.defaultPlan(ctx)
	if err != nil {
		return nil, err
	}
	defer current.release()
	spec := p.spec(ReadOnly, current.image)
	spec.Background = true
	return p.runner.start(ctx, spec, current.image, nil)
}

// Goal implements pool.Lane.
func (p *project) Goal(ctx context.Context) (pool.Goal[*worker.Worker], error) {
	current, err := p.defaultPlan(ctx)
	if err != nil {
		return nil, err
	}
	return &goal{project: p, plan: current, epoch: p.epoch.Load()}, nil
}

// Tidy implements pool.Lane. It replaces a derived parse with a clean one.
func (p *project) Tidy(ctx context.Context) {
	if !p.derived.Swap(false) {
		return
	}
	if err := p.parseClean(ctx); err != nil {
		p.runner.Log.Debug("the idle parse failed", "cause", err)
		return
	}
	p.epoch.Add(1)
	p.runner.Log.Debug("a clean parse replaced the derived one", "project", p.dir)
}

func (p *project) parseClean(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.runner.timeout(ReadOnly))
	defer cancel()
	current, err := p.defaultPlan(ctx)
	if err != nil {
		return err
	}
	defer current.release()
	w, err := p.Start(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	_, err = w.Load(ctx, current.input, worker.LoadOptions{Clean: true})
	return err
}

func (p *project) defaultPlan(ctx context.Context) (*plan, error) {
	prof, err := p.loadProfile()
	if err != nil {
		return nil, err
	}
	return p.plan(ctx, prof, ReadOnly, "", "")
}

// goalKey names what a waiting container has loaded.
func goalKey(in worker.Input, epoch int64) string { return fmt.Sprintf("%s/%d", in.Key(), epoch) }

type goal struct {
	project *project
	plan    *plan
	epoch   int64
}

func (g *goal) Key() string { return goalKey(g.plan.input, g.epoch) }
func (g *goal) Release()    { g.plan.release() }

func (g *goal) Prepare(ctx context.Context, w *worker.Worker) error {
	if w.Parse().Derived() && w.Epoch != g.epoch {
		return errSuperseded
	}
	w.Epoch = g.epoch
	ctx, cancel := context.WithTimeout(ctx, g.project.runner.timeout(ReadOnly))
	defer cancel()
	w.SetBackground(true)

	parse, err := w.Load(ctx, g.plan.input, worker.LoadOptions{})
	if parse.Derived() {
		g.project.derived.Store(true)
	}
	// A job that has come in the meantime doesn't wait for the rest.
	if err == nil && !w.Hurried() {
		err = w.Save(ctx)
	}
	if err == nil && !w.Hurried() {
		g.plan.warehouse.Warm()
		err = w.Warm(ctx)
	}
	if !w.Alive() {
		return errors.Join(err, errors.New("the container ended"))
	}
	// A project that doesn't parse leaves a good container, which has the error ready for its job.
	g.project.runner.Log.Debug("container is waiting", "container", w.ID(), "snapshot", g.plan.input.Snapshot.Hash)
	go w.SetBackground(false) // now, while nobody waits for the engine
	return w.Rest()
}
