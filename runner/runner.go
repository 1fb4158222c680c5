// Package runner turns requests into jobs. It owns the class policy, the queue, the job states and
// the result's envelope. It doesn't know which tools exist, or whether a request came from MCP or
// from a terminal: each Caller holds a ceiling, and that alone decides.
package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/runner/cache"
	"github.com/dbtbox/dbtbox/runner/duckfile"
	"github.com/dbtbox/dbtbox/runner/owner"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/worker"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pool"
)

const (
	sweepTimeout = 10 * time.Second
	// sweepEvery is how often a server looks for what a dead process or an engine's outage left.
	sweepEvery = 15 * time.Second
)

// An Engine is all that the runner needs of a container engine.
type Engine interface {
	sandbox.Engine
	// Build builds a recipe's image.
	Build(ctx context.Context, recipe images.Recipe, progress func(line string)) error
	// Sweep removes the realm's containers whose owners are dead, and ours that it failed to remove.
	Sweep(ctx context.Context, realm string, alive func(owner string) bool) error
}

// Options are what a Runner is made of.
type Options struct {
	Config *config.Config
	Engine Engine
	Tools  []*Tool
	Log    *slog.Logger
	// Serving is for a process that outlives its jobs. It keeps containers waiting, and it builds
	// a missing image in the background instead of making a job wait.
	Serving bool
}

// A Runner runs jobs for the Callers that it hands out. It is safe for concurrent use.
type Runner struct {
	Options
	owner    *owner.Owner
	projects []*project
	queue    *queue
	journal  *journal
	answers  *answers
	builds   builds
	launcher *worker.Launcher
	lender   *duckfile.Lender
	pool     *pool.Pool[*worker.Worker]

	ctx    context.Context // ends when the runner closes
	cancel context.CancelCauseFunc
	chores sync.WaitGroup

	mu      sync.Mutex
	closing bool
	active  map[string]*Job // by id
	jobs    sync.WaitGroup
}

// New returns a Runner. It is quick, and it neither needs the engine nor reads a project.
func New(opts Options) (*Runner, error) {
	cfg := opts.Config
	me, err := owner.Claim(cfg.StateDir)
	if err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	store, storeErr := snapshot.NewStore(filepath.Join(me.Dir, "blobs"))
	disk, diskErr := cache.Open(filepath.Join(cfg.StateDir, "cache"), int64(cfg.Limits.CacheBytes))
	if err := errors.Join(storeErr, diskErr); err != nil {
		return nil, errors.Join(fmt.Errorf("the state folder: %w", err), me.Close())
	}
	pggate.UseCache(ParserDir(cfg))

	r := &Runner{
		Options: opts,
		owner:   me,
		queue:   newQueue(cfg.Limits.Jobs, cfg.Limits.Queue),
		journal: newJournal(cfg, opts.Log),
		answers: &answers{disk: disk},
		lender:  duckfile.NewLender(filepath.Join(me.Dir, "duckdb"), filepath.Join(cfg.StateDir, "locks")),
		launcher: &worker.Launcher{
			Engine: opts.Engine, Cache: disk, Dir: me.Dir, MaxOutput: int64(cfg.Limits.OutputBytes), Log: opts.Log,
		},
		active: map[string]*Job{},
	}
	size := 0
	if opts.Serving {
		size = cfg.Pool.Size
	}
	r.pool = pool.New[*worker.Worker](pool.Options{Size: size, Memory: int64(cfg.Pool.Memory), Idle: cfg.Pool.Idle, Log: opts.Log})
	for _, dir := range cfg.ProjectDirs {
		r.projects = append(r.projects, newProject(r, store, dir))
	}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.chores.Go(r.sweep)
	r.chores.Go(func() { r.repeat(syncEvery, r.syncJobs) })
	if opts.Serving {
		r.chores.Go(func() { r.repeat(sweepEvery, r.sweep) })
	}
	return r, nil
}

// repeat does a chore at intervals until the runner closes.
func (r *Runner) repeat(interval time.Duration, chore func()) {
	for {
		select {
		case <-time.After(interval):
			chore()
		case <-r.ctx.Done():
			return
		}
	}
}

// ParserDir is where the Postgres gateway's SQL parser is kept as machine code.
func ParserDir(cfg *config.Config) string { return filepath.Join(cfg.CacheDir, "pgparser") }

// Warm starts filling the pool, so that the first job need not wait.
func (r *Runner) Warm() {
	for _, p := range r.projects {
		r.pool.Wake(p)
	}
}

// Load returns how many jobs are running, and how many wait their turn.
func (r *Runner) Load() (running, waiting int) { return r.queue.load() }

// Shutdown refuses new jobs, gives those under way some time to end, cancels the rest, and returns
// when all have ended.
func (r *Runner) Shutdown(grace time.Duration) {
	r.mu.Lock()
	r.closing = true
	r.mu.Unlock()
	defer r.cancel(errShutdown)
	defer time.AfterFunc(grace, func() { r.cancel(errShutdown) }).Stop()
	r.jobs.Wait()
}

// Close cancels the jobs under way, and returns when every container and file of this process is gone.
func (r *Runner) Close() error {
	r.Shutdown(0)
	r.pool.Close()
	r.chores.Wait()
	err := errors.Join(r.journal.close(), r.owner.Close())
	if r.Serving {
		// We are a dead owner now, so this finds any container that an engine's outage kept us from removing.
		err = errors.Join(err, r.sweepContainers())
	}
	return err
}

// sweep removes what dead processes left. It finishes even if the runner closes first, or a
// short-lived process would never get it done.
func (r *Runner) sweep() {
	_, err := r.Records(context.Background())
	// Containers go before folders: one that is still ending has them mounted.
	if err := errors.Join(err, r.sweepContainers(), r.owner.Sweep()); err != nil && !errors.Is(err, os.ErrNotExist) {
		r.Log.Warn("what a dead process left was not all removed", "cause", err)
	}
}

func (r *Runner) sweepContainers() error {
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	if err := r.Engine.Sweep(ctx, r.owner.Realm, r.owner.Alive); !errors.Is(err, sandbox.ErrUnavailable) {
		return err
	}
	return nil // a job will say so
}
