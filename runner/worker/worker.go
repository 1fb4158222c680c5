// Package worker is the host's side of the Python worker: one container, the folders that it sees,
// and the requests that it answers. It owns the parse cache's rules. It knows nothing of tools,
// callers or policy, and trusts nothing that a container says.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dbtbox/dbtbox/runner/cache"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/warehouse"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/wire"
)

// Places below a container's two folders.
const (
	// The project is two levels down so that its neighbours can't collide with our own names.
	projectPlace  = "work/project"
	manifestPlace = "manifest.msgpack"
	targetPlace   = "target"
)

// A Launcher starts workers. Its fields are set once, before use.
type Launcher struct {
	Engine sandbox.Engine
	Cache  *cache.Cache
	Dir    string // where the containers' folders are made
	// MaxOutput bounds the log lines of one request, in bytes.
	MaxOutput int64
	Log       *slog.Logger

	parsing sync.Map // parse key → chan struct{}, closed when that clean parse has been saved
	saving  sync.Map // parse keys that a worker is saving
}

// A Spec describes a worker's container.
type Spec struct {
	sandbox.Spec
	// Write gives the container a writable folder. Only EXECUTION jobs get one.
	Write bool
	// Neighbours maps names beside the project to the container paths that they lead to.
	Neighbours map[string]string
}

// A Worker is one container, which serves one job. Only Alive, Memory, Hurry and Close may be
// called while another call is under way.
type Worker struct {
	// Epoch is for whoever keeps the worker waiting, to note when it was prepared.
	Epoch int64

	launcher *Launcher
	box      sandbox.Box
	link     *wire.Link
	image    string
	limits   sandbox.Limits
	dir      string
	folders  warehouse.Folders

	booted  bool
	files   snapshot.Index // what the project folder holds
	state   state
	asked   bool
	service atomic.Pointer[wire.Handler] // serves the current request's streams
	memory  atomic.Int64
	expiry  atomic.Pointer[time.Time] // when what it derived from earlier snapshots becomes too old

	priority   sync.Mutex
	background bool
	hurried    atomic.Bool

	closing sync.Once
	exit    sandbox.Exit
}

// Start starts a container, and returns while dbt is still being imported in it.
func (l *Launcher) Start(ctx context.Context, spec Spec) (*Worker, error) {
	dir, err := os.MkdirTemp(l.Dir, "box-")
	if err != nil {
		return nil, DiskFault(err)
	}
	w := &Worker{launcher: l, dir: dir, image: spec.Image, limits: spec.Limits, background: spec.Background}
	if err = w.makeFolders(&spec); err != nil {
		err = DiskFault(err)
	} else {
		w.box, err = l.Engine.Start(ctx, spec.Spec)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	w.link = wire.New(w.box, w.serve)
	l.Log.Debug("container started", "container", w.box.ID())
	return w, nil
}

// makeFolders makes what the container mounts. The container's user is not ours, so these are open
// to all; what keeps the host's other users out is the 0700 folder above them.
func (w *Worker) makeFolders(spec *Spec) error {
	w.folders.ReadOnly = filepath.Join(w.dir, "ro")
	project := filepath.Join(w.folders.ReadOnly, projectPlace)
	err := mkdirs(0o755, w.folders.ReadOnly, filepath.Dir(project), project)
	spec.Mounts = append([]sandbox.Mount{{Source: w.folders.ReadOnly, Target: warehouse.ReadOnlyDir}}, spec.Mounts...)
	for name, target := range spec.Neighbours {
		if name != path.Base(projectPlace) {
			err = errors.Join(err, os.Symlink(target, filepath.Join(filepath.Dir(project), name)))
		}
	}
	if spec.Write {
		// The top stays closed, so that the container can't swap a folder that we use for a link.
		out := filepath.Join(w.dir, "rw")
		w.folders.Writable = out
		err = errors.Join(err, mkdirs(0o755, out), mkdirs(0o777, filepath.Join(out, targetPlace), filepath.Join(out, "spill")))
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: out, Target: warehouse.WritableDir, Writable: true})
	}
	return err
}

func mkdirs(mode fs.FileMode, dirs ...string) (err error) {
	for _, dir := range dirs {
		err = errors.Join(err, os.Mkdir(dir, mode), os.Chmod(dir, mode))
	}
	return err
}

// DiskFault describes a failure to write in the state folder.
func DiskFault(err error) error {
	return fault.New(fault.Unavailable, "dbtbox could not write to its state folder; the disk may be full.").Because(err)
}

// ID identifies the container.
func (w *Worker) ID() string { return w.box.ID() }

// Folders returns the host's side of the container's mounts.
func (w *Worker) Folders() warehouse.Folders { return w.folders }

// Place makes a new folder among the read-only ones, and returns its path in the container.
func (w *Worker) Place(name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(w.folders.ReadOnly, name)
	if err := mkdirs(0o755, dir); err != nil {
		return "", DiskFault(err)
	}
	if err := fill(dir); err != nil {
		return "", fault.Wrap(fault.Unavailable, err)
	}
	return path.Join(warehouse.ReadOnlyDir, name), nil
}

// TargetDir is where an EXECUTION job's artifacts are. Its contents are untrusted.
func (w *Worker) TargetDir() string { return filepath.Join(w.folders.Writable, targetPlace) }

// Warnings names the limits that the engine does not enforce.
func (w *Worker) Warnings() []string { return w.box.Warnings() }

// Image is the tag of the container's image.
func (w *Worker) Image() string { return w.image }

// Running reports whether the container's stream is still open.
func (w *Worker) Running() bool { return w.link.Err() == nil }

// Alive reports whether the worker can still take a job.
func (w *Worker) Alive() bool {
	expiry := w.expiry.Load()
	return w.Running() && (expiry == nil || time.Now().Before(*expiry))
}

// Memory is the most that the worker has reported holding.
func (w *Worker) Memory() int64 { return w.memory.Load() }

// Hurry tells the worker that a job waits for it.
func (w *Worker) Hurry() {
	if !w.hurried.Swap(true) {
		go w.SetBackground(false)
	}
}

// Hurried reports whether Hurry was called.
func (w *Worker) Hurried() bool { return w.hurried.Load() }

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
		w.launcher.Log.Debug("a container's CPU share was not changed", "container", w.ID(), "cause", err)
	}
	w.background = background
}

// Stop ends the container and waits until it is gone. Its folders stay until Close.
func (w *Worker) Stop() error {
	w.closing.Do(func() {
		w.link.Close()
		w.exit = w.box.Close()
	})
	if w.exit.Err != nil {
		return fmt.Errorf("remove container %s: %w", w.ID(), w.exit.Err)
	}
	return nil
}

// Close removes the container and its folders.
func (w *Worker) Close() {
	if err := errors.Join(w.Stop(), os.RemoveAll(w.dir)); err != nil {
		w.launcher.Log.Warn("clean-up is left for the next start", "cause", err)
	}
}
