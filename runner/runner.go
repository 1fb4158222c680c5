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
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/journal"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/internal/supply"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/sandbox"
)

// sweepEvery is how often a server looks for what a dead process or an engine's outage left.
const sweepEvery = 15 * time.Second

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
	state    *state.Folder
	projects []*project.Project
	shared   job.Shared
	queue    *queue
	// quickQueue is for the jobs that are tried without a container.
	quickQueue *queue

	ctx    context.Context // ends when the runner closes
	cancel context.CancelCauseFunc
	chores sync.WaitGroup

	mu      sync.Mutex
	closing bool
	jobs    sync.WaitGroup
}

// New returns a Runner. It is quick, and it neither needs the engine nor reads a project.
func New(opts Options) (*Runner, error) {
	cfg := opts.Config
	folder, err := state.Open(cfg.StateDir)
	if err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	disk, err := cache.Open(filepath.Join(cfg.StateDir, "cache"), int64(cfg.Limits.CacheBytes))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the state folder: %w", err), folder.Close())
	}

	r := &Runner{Options: opts, state: folder, queue: newQueue(cfg.Limits.Jobs, cfg.Limits.Queue), quickQueue: newQueue(cfg.Limits.Jobs, cfg.Limits.Queue)}
	for _, dir := range cfg.ProjectDirs {
		r.projects = append(r.projects, project.New(cfg, folder, dir, opts.Serving))
	}
	parses := parsecache.New(disk, opts.Log)
	r.shared = job.Shared{
		Config: cfg, Log: opts.Log, Parses: parses, Journal: journal.New(cfg, folder, opts.Log),
		Supply: supply.New(supply.Options{Config: cfg, Engine: opts.Engine, Parses: parses, Log: opts.Log, Serving: opts.Serving}, r.projects),
	}
	for _, tool := range opts.Tools {
		r.shared.Tools = append(r.shared.Tools, tool.Name)
	}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.chores.Go(r.sweep)
	r.chores.Go(func() { r.repeat(journal.SyncEvery, func() { r.shared.Journal.Sync(r.ctx) }) })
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

// ParserDir names a folder that dbtbox does not use.
//
// Deprecated: The SQL parser is part of the program.
func ParserDir(cfg *config.Config) string { return filepath.Join(cfg.CacheDir, "pgparser") }

// Warm starts filling the pool, so that the first job need not wait.
func (r *Runner) Warm() {
	for _, p := range r.projects {
		r.shared.Supply.Refill(p)
	}
}

// Load returns how many jobs are running, and how many wait their turn.
func (r *Runner) Load() (running, waiting int) { return r.queue.load() }

// Records returns all the job records, for the operator, once the jobs of dead processes are
// marked as lost. They are closed with the runner, or when their file is replaced.
func (r *Runner) Records(ctx context.Context) (store *records.Store, err error) {
	err = r.shared.Journal.Read(ctx, func(s *records.Store) error {
		store = s
		return nil
	})
	return store, err
}

// enrol counts a job in, unless the runner is closing. If it did, r.jobs.Done must be called.
func (r *Runner) enrol() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closing {
		r.jobs.Add(1)
	}
	return !r.closing
}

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
	r.shared.Supply.Close()
	r.chores.Wait()
	err := errors.Join(r.shared.Journal.Close(), r.state.Close())
	if r.Serving {
		// We are a dead owner now, so this finds any container that an engine's outage kept us from removing.
		last, _ := r.state.Claim() // a closed folder claims nothing, so this can't fail
		err = errors.Join(err, r.shared.Supply.Sweep(last))
	}
	return err
}

// sweep removes what dead processes left. It finishes even if the runner closes first, or a
// short-lived process would never get it done.
func (r *Runner) sweep() {
	claim, claimErr := r.state.Claim()
	_, err := r.Records(context.Background())
	// Containers go before folders: one that is still ending has them mounted.
	if err := errors.Join(claimErr, err, r.shared.Supply.Sweep(claim), claim.Sweep()); err != nil && !errors.Is(err, os.ErrNotExist) {
		r.Log.Warn("what a dead process left was not all removed", "cause", err)
	}
}
