// Package supply gets a job its container, from those that wait or by starting one, and sees that
// none is left behind. It knows nothing of tools or callers.
package supply

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/runner/internal/connector"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/identity"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/internal/worker"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/pool"
)

const (
	sweepTimeout = 10 * time.Second
	// patience is how long a server's job waits for a person to log in. MCP clients give up after a minute.
	patience = 40 * time.Second
)

// An Engine is runner.Engine.
type Engine interface {
	sandbox.Engine
	Build(ctx context.Context, recipe images.Recipe, progress func(line string)) error
	Sweep(ctx context.Context, realm string, alive func(owner string) bool) error
}

// Options are what a Supply is made of.
type Options struct {
	Config *config.Config
	Engine Engine
	Parses *parsecache.Cache
	Log    *slog.Logger
	// Serving keeps containers waiting, and builds a missing image in the background.
	Serving bool
}

// A Supply is safe for concurrent use.
type Supply struct {
	Options
	// Identities has the logins that a person has made, which outlive connectors.
	Identities *identity.Keeper

	pool       *pool.Pool[*worker.Worker]
	stocks     map[string]*stock // by project
	builds     builds
	lull       lull
	connectors connector.Set

	ctx    context.Context // ends when the supply closes
	cancel context.CancelFunc
	chores sync.WaitGroup
}

// New returns a Supply for some projects, with no container yet.
func New(opts Options, projects []*project.Project) *Supply {
	s := &Supply{Options: opts, stocks: map[string]*stock{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	limits := opts.Config.Pool
	s.Identities = identity.NewKeeper(s.ctx, opts.Config, opts.Log)
	if opts.Serving {
		s.connectors.Patience = patience
	} else {
		limits.Size = 0
	}
	s.pool = pool.New[*worker.Worker](pool.Options{
		Size: limits.Size, MaxSize: limits.MaxSize, Memory: int64(limits.Memory), Idle: limits.Idle, Log: opts.Log,
	})
	for _, p := range projects {
		s.stocks[p.Name] = &stock{supply: s, project: p}
	}
	return s
}

// Stocked reports whether containers wait, each of which saves the parse that it has loaded.
func (s *Supply) Stocked() bool { return s.Serving && s.Config.Pool.Size > 0 }

// Take returns a waiting container if the plan's grant allows one, or else starts one. The job must
// give it back.
func (s *Supply) Take(ctx context.Context, p *project.Project, plan *project.Plan, progress func(protocol.Event)) (_ *worker.Worker, err error) {
	s.lull.take()
	defer func() {
		if err != nil {
			s.lull.giveBack()
		}
	}()
	if plan.Grant.Reuse {
		if w, ok := s.pool.Claim(ctx, s.stocks[p.Name], plan.Key()); ok {
			if w.Image() == plan.Image.Tag() {
				return w, nil
			}
			s.chores.Go(w.Close) // the target needs another adapter
		}
	}
	progress(protocol.Event{Text: untrusted.Sprintf("Starting a container.")})
	go plan.Warehouse.Warm()
	return s.Start(ctx, Order{Grant: plan.Grant, Image: plan.Image, Claim: plan.Claim, Progress: progress})
}

// Connector returns the connector of a plan's target, once that has logged in.
func (s *Supply) Connector(ctx context.Context, p *project.Project, plan *project.Plan, login connector.Login) (*connector.Connector, error) {
	g, err := grant.For(grant.Request{Config: s.Config, Purpose: grant.Connect})
	if err != nil {
		return nil, err
	}
	order := Order{Grant: g, Image: plan.Image, Claim: plan.Claim, Progress: func(protocol.Event) {}}
	return s.connectors.Get(ctx, p.Name+"\x00"+plan.Target.Name, login, func(ctx context.Context) (*worker.Worker, error) {
		return s.Start(ctx, order)
	})
}

// GiveBack has a job's container removed and replaced, which takes longer than most jobs. Other
// jobs go first.
func (s *Supply) GiveBack(p *project.Project, plan *project.Plan, w *worker.Worker) {
	s.lull.giveBack()
	s.chores.Go(func() {
		s.lull.await(s.ctx)
		if plan.Grant.Reuse {
			s.Refill(p)
		}
		w.Close()
	})
}

// Refill says that now is a good time to start a project's waiting containers.
func (s *Supply) Refill(p *project.Project) { s.pool.Wake(s.stocks[p.Name]) }

// Touch says that a project is in use, by a job that needed no container.
func (s *Supply) Touch(p *project.Project) { s.pool.Touch(s.stocks[p.Name]) }

// Sweep removes the containers of dead processes, and ours that an engine's outage left.
func (s *Supply) Sweep(claim *state.Claim) error {
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	if err := s.Engine.Sweep(ctx, claim.Realm, claim.Alive); !errors.Is(err, sandbox.ErrUnavailable) {
		return err
	}
	return nil // a job will say so
}

// Close returns when every container that no job holds is gone.
func (s *Supply) Close() {
	s.cancel()
	s.pool.Close()
	s.connectors.Close()
	s.chores.Wait()
}
