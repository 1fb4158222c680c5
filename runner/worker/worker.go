// Package worker drives one container that runs the Python worker. dbtbox's own code is in
// runner/internal/worker; these are forwards to it, for programs that were written against them.
package worker

import (
	"context"
	"encoding/json"
	"log/slog"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/runner/cache"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	inner "github.com/dbtbox/dbtbox/runner/internal/worker"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/warehouse"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/wire"
)

// DerivedLife is how long a parse that builds on an earlier snapshot's may be used.
const DerivedLife = parsecache.DerivedLife

// An Event is a log line, or a step of progress if Total is not 0. Its text is untrusted.
type Event struct {
	Text  string `json:"text"`
	Done  int    `json:"done"`
	Total int    `json:"total"`
	// Printed marks text that the project printed, which may be rows from the warehouse.
	Printed bool `json:"printed"`
	// Notice marks the host's own account of a long wait. A container can't set it.
	Notice bool `json:"-"`
}

// Hooks receive what a container does during a request. Either may be nil.
type Hooks struct {
	Event func(Event)
	Serve wire.Handler
}

// A Reply is the outcome of a request, apart from its error.
type Reply struct {
	Result     json.RawMessage `json:"result"`
	Warnings   []string        `json:"warnings"`
	MissingEnv []string        `json:"missing_env"`
}

// Setup is everything besides the project's files that a parse depends on.
type Setup struct {
	Profile   string            `json:"profile"`
	Target    string            `json:"target"`
	Vars      string            `json:"vars"` // YAML
	Env       map[string]string `json:"env"`
	Warehouse warehouse.Setup   `json:"warehouse"`
}

// An Input is all that a parse depends on.
type Input struct {
	Snapshot *snapshot.Snapshot
	Setup    Setup

	inner parsecache.Input
}

// NewInput returns the input of a parse, on an image, of the project in a host folder.
func NewInput(image, projectDir string, snap *snapshot.Snapshot, setup Setup) (Input, error) {
	in, err := parsecache.NewInput(image, projectDir, snap, protocol.Setup{
		Profile: setup.Profile, Target: setup.Target, Vars: setup.Vars, Env: setup.Env, Warehouse: protocol.WarehouseSetup(setup.Warehouse),
	})
	return Input{snap, setup, in}, err
}

func (in Input) current() parsecache.Input {
	in.inner.Snapshot = in.Snapshot
	return in.inner
}

// Key is the same only for inputs that parse alike.
func (in Input) Key() string { return in.current().Key() }

// A Parse describes a manifest.
type Parse struct {
	DerivedAt  time.Time `json:"derived_at,omitzero"` // zero for a clean parse
	Warnings   []string  `json:"warnings"`
	MissingEnv []string  `json:"missing_env"`
}

// Derived reports whether an earlier snapshot's code ran on the way to this manifest.
func (p Parse) Derived() bool { return !p.DerivedAt.IsZero() }

// Expired reports whether the manifest may no longer be used.
func (p Parse) Expired() bool { return p.Derived() && time.Since(p.DerivedAt) > DerivedLife }

// LoadOptions tune a load. The zero value reuses what it can.
type LoadOptions struct {
	Clean bool // ignore every earlier parse
	Event func(Event)
}

// A Launcher starts workers. Its fields are set once, before use.
type Launcher struct {
	Engine    sandbox.Engine
	Cache     *cache.Cache
	Dir       string // where the containers' folders are made
	MaxOutput int64  // of one request's log lines, in bytes
	Log       *slog.Logger

	once   sync.Once
	parses *parsecache.Cache
}

// A Spec describes a worker's container.
type Spec struct {
	sandbox.Spec
	// Write gives the container a writable folder.
	Write bool
	// Neighbours maps names beside the project to the container paths that they lead to.
	Neighbours map[string]string
}

// A Worker is one container, which serves one job. Only Alive, Memory, Hurry and Close may be
// called while another call is under way.
type Worker struct {
	// Epoch is for whoever keeps the worker waiting.
	Epoch int64

	inner *inner.Worker
}

// Start starts a container, and returns while dbt is still being imported in it.
func (l *Launcher) Start(ctx context.Context, spec Spec) (*Worker, error) {
	l.once.Do(func() { l.parses = parsecache.New(l.Cache, l.Log) })
	g := grant.Grant{
		Write: spec.Write, Reuse: !spec.Write, Services: ^protocol.Services(0), MemorySetting: "limits.memory",
		Project: grant.ProjectFolder, Box: box.Spec{Spec: spec.Spec, Links: map[string]string{}},
	}
	if spec.Write {
		g.Box.Outputs, g.MemorySetting = []string{grant.TargetFolder, grant.SpillFolder}, "limits.execution_memory"
	}
	for name, target := range spec.Neighbours {
		g.Box.Links[path.Join(path.Dir(grant.ProjectFolder), name)] = target
	}
	delete(g.Box.Links, grant.ProjectFolder)
	w, err := inner.Start(ctx, g, inner.Options{
		Boxes: box.Mounting{Engine: l.Engine, Dir: l.Dir, DiskFault: DiskFault}, Parses: l.parses, Dir: l.Dir,
		MaxOutput: l.MaxOutput, Log: l.Log, Image: spec.Image, Owner: spec.Owner, Background: spec.Background,
	})
	if err != nil {
		return nil, err
	}
	return &Worker{inner: w}, nil
}

// ID identifies the container.
func (w *Worker) ID() string { return w.inner.Box().ID() }

// Image is the tag of the container's image.
func (w *Worker) Image() string { return w.inner.Image() }

// Running reports whether the container's stream is still open.
func (w *Worker) Running() bool { return w.inner.Running() }

// Alive reports whether the worker can still take a job.
func (w *Worker) Alive() bool { return w.inner.Alive() }

// Memory is the most that the worker has reported holding.
func (w *Worker) Memory() int64 { return w.inner.Memory() }

// Hurry tells the worker that a job waits for it.
func (w *Worker) Hurry() { w.inner.Hurry() }

// Hurried reports whether Hurry was called.
func (w *Worker) Hurried() bool { return w.inner.Hurried() }

// SetBackground makes the container yield the CPU, or stop yielding.
func (w *Worker) SetBackground(background bool) { w.inner.SetBackground(background) }

// Save puts the worker's manifest in the cache, unless one for its input is there.
func (w *Worker) Save(ctx context.Context) error { return w.inner.Save(ctx) }

// Warm has the worker use its wait for a job.
func (w *Worker) Warm(ctx context.Context) error { return w.inner.Warm(ctx) }

// Rest lifts the deadline of the last request from a worker that is to wait for a job.
func (w *Worker) Rest() error { return w.inner.Rest() }

// Stop ends the container and waits until it is gone.
func (w *Worker) Stop() error { return w.inner.Stop() }

// Close removes the container and its folders.
func (w *Worker) Close() { w.inner.Close() }

// Warnings names the limits that the engine does not enforce.
func (w *Worker) Warnings() []string { return w.inner.Box().Warnings() }

// Folders returns the host's side of the container's mounts.
func (w *Worker) Folders() warehouse.Folders {
	folders, _ := box.Shared(w.inner.Box()) // their names are right even if they are gone
	return warehouse.Folders(folders)
}

// TargetDir is where an EXECUTION job's artifacts are. Its contents are untrusted.
func (w *Worker) TargetDir() string { return filepath.Join(w.Folders().Writable, grant.TargetFolder) }

// Place makes a new folder among the read-only ones, and returns its path in the container.
func (w *Worker) Place(name string, fill func(dir string) error) (string, error) {
	return box.Fill(w.inner.Box(), name, fill)
}

// Load brings the project folder and the worker's manifest up to date with in.
func (w *Worker) Load(ctx context.Context, in Input, opts LoadOptions) (Parse, error) {
	err := w.inner.Load(ctx, in.current(), inner.LoadOptions{Clean: opts.Clean, Event: relay(opts.Event)})
	return w.Parse(), err
}

// Parse describes the manifest of the last load.
func (w *Worker) Parse() Parse {
	p := w.inner.Parse()
	return Parse{p.DerivedAt, shown(p.Warnings...), p.MissingEnv}
}

// Ask makes a job's request. After it, the worker can't load or save again.
func (w *Worker) Ask(ctx context.Context, op string, args any, hooks Hooks) (Reply, error) {
	reply, err := w.inner.Ask(ctx, protocol.Op{Name: op, Services: protocol.Warehouse}, args, inner.Hooks{Event: relay(hooks.Event), Serve: hooks.Serve})
	return Reply{reply.Result, shown(reply.Warnings...), reply.MissingEnv}, err
}

// CanParsePartly reports whether these changes may be offered to dbt's partial parser.
func CanParsePartly(project snapshot.Project, changes snapshot.Changes) bool {
	return parsecache.CanParsePartly(project, changes)
}

// DiskFault describes a failure to write in the state folder.
func DiskFault(err error) error { return state.Fault(err) }

func relay(to func(Event)) func(protocol.Event) {
	if to == nil {
		return nil
	}
	return func(e protocol.Event) { to(Event{shown(e.Text)[0], e.Done, e.Total, e.Printed, e.Notice}) }
}

// shown gives the program that drives a worker its text as it was sent.
func shown(texts ...untrusted.Text) (all []string) {
	for _, text := range texts {
		all = append(all, new(untrusted.Screen).Text(untrusted.Operator, text))
	}
	return all
}
