// Package worker is the host's side of the Python worker: one container, and the requests that it
// answers. It knows nothing of tools, callers or policy, and trusts nothing that a container says.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/wire"
)

// Options are what a worker needs besides its grant.
type Options struct {
	Boxes  box.Engine
	Parses *parsecache.Cache
	// Dir is for passing files, on the cache's file system.
	Dir string
	// MaxOutput bounds the log lines of one request, in bytes.
	MaxOutput int64
	Log       *slog.Logger

	Image string
	// Stamp, if it is not "", is what the image's worker must say that it was built from.
	Stamp      string
	Owner      sandbox.Owner
	Background bool
}

// A Worker is one container, which serves one job. Only Alive, Memory, Close and the methods about
// its priority may be called while another call is under way.
type Worker struct {
	opts  Options
	grant grant.Grant
	box   box.Box
	link  *wire.Link

	booted  bool
	loaded  atomic.Pointer[loaded]
	service atomic.Pointer[wire.Handler] // serves the current request's streams
	memory  atomic.Int64

	priority   sync.Mutex
	background bool
	hurry      sync.Once
	urgent     chan struct{}

	closing sync.Once
	exit    sandbox.Exit
}

// Start starts a container, and returns while dbt is still being imported in it.
func Start(ctx context.Context, g grant.Grant, opts Options) (*Worker, error) {
	spec := g.Box
	spec.Image, spec.Owner, spec.Background, spec.Life = opts.Image, opts.Owner, opts.Background, g.Timeout
	b, err := opts.Boxes.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	w := &Worker{opts: opts, grant: g, box: b, background: opts.Background, urgent: make(chan struct{})}
	if !opts.Background {
		w.Hurry()
	}
	w.loaded.Store(&loaded{})
	w.link = wire.New(b, w.serve)
	opts.Log.Debug("container started", "container", b.ID())
	return w, nil
}

// Box is the worker's container, for its files. Its stream is the worker's.
func (w *Worker) Box() box.Box { return w.box }

// Image is the tag of the container's image.
func (w *Worker) Image() string { return w.opts.Image }

// Running reports whether the container's stream is still open.
func (w *Worker) Running() bool { return w.link.Err() == nil }

// Alive reports whether the worker can still take a job.
func (w *Worker) Alive() bool {
	last := w.loaded.Load()
	return w.Running() && w.box.Intact() && w.opts.Parses.Usable(last.input, last.parse.Provenance)
}

// Memory is what the worker last reported holding.
func (w *Worker) Memory() int64 { return w.memory.Load() }

// Hurry tells the worker that a job waits for it.
func (w *Worker) Hurry() {
	w.hurry.Do(func() {
		close(w.urgent)
		w.Favor()
	})
}

// Hurried reports whether a job waits for the worker.
func (w *Worker) Hurried() bool {
	select {
	case <-w.urgent:
		return true
	default:
		return false
	}
}

// Urgent implements parsecache.Parser.
func (w *Worker) Urgent() <-chan struct{} { return w.urgent }

// Favor implements parsecache.Parser.
func (w *Worker) Favor() { go w.SetBackground(false) }

// SetBackground makes the container yield the CPU, or stop yielding. A hurried one never yields.
func (w *Worker) SetBackground(background bool) {
	w.priority.Lock()
	defer w.priority.Unlock()
	if background = background && !w.Hurried(); background == w.background {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := w.box.SetBackground(ctx, background); err != nil { // this costs only speed
		w.opts.Log.Debug("a container's CPU share was not changed", "container", w.box.ID(), "cause", err)
	}
	w.background = background
}

// Stop ends the container and waits until it is gone. Its files stay until Close.
func (w *Worker) Stop() error {
	w.closing.Do(func() {
		w.link.Close()
		w.exit = w.box.Close()
	})
	if w.exit.Err != nil {
		return fmt.Errorf("remove container %s: %w", w.box.ID(), w.exit.Err)
	}
	return nil
}

// Close removes the container and its files.
func (w *Worker) Close() {
	if err := errors.Join(w.Stop(), w.box.Remove()); err != nil {
		w.opts.Log.Warn("clean-up is left for the next start", "cause", err)
	}
}
