package worker

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/warehouse"
	"github.com/dbtbox/dbtbox/sandbox"
)

// DerivedLife is how long a parse that builds on an earlier snapshot's may be used. Parsing runs
// project code, so code that has since been deleted can have shaped it.
const DerivedLife = 30 * time.Minute

var errAsked = errors.New("a container that has served a job can't parse for another")

// A Parse describes a manifest.
type Parse struct {
	// DerivedAt is zero for a clean parse. Otherwise it is when its line of parses first built on
	// another snapshot's.
	DerivedAt  time.Time `json:"derived_at,omitzero"`
	Warnings   []string  `json:"warnings"`
	MissingEnv []string  `json:"missing_env"`
}

// Derived reports whether an earlier snapshot's code ran on the way to this manifest.
func (p Parse) Derived() bool { return !p.DerivedAt.IsZero() }

// Expired reports whether the manifest may no longer be used.
func (p Parse) Expired() bool { return p.Derived() && time.Since(p.DerivedAt) > DerivedLife }

// state is the outcome of a worker's last load.
type state struct {
	Parse
	input Input // its snapshot may have been released: only Hash and Files are read
	err   error
}

// LoadOptions tune a load. The zero value reuses what it can.
type LoadOptions struct {
	// Clean ignores every earlier parse.
	Clean bool
	Event func(Event)
}

// An origin is a manifest that a parse starts from.
type origin struct {
	from    string // for the worker: "", "memory" or a file
	parse   Parse
	changes snapshot.Changes
}

// Load brings the project folder and the worker's manifest up to date with in. A parse from
// scratch is also saved for other workers. A failed parse is returned until the input changes.
func (w *Worker) Load(ctx context.Context, in Input, opts LoadOptions) (Parse, error) {
	if w.asked {
		return Parse{}, errAsked
	}
	last := w.state
	if last.input.Snapshot != nil && last.input.Key() == in.Key() {
		return last.Parse, last.err
	}
	if err := in.Snapshot.Sync(path.Join(w.folders.ReadOnly, projectPlace), w.files); err != nil {
		_ = w.Stop() // its folder is in an unknown state
		return Parse{}, DiskFault(err)
	}
	w.files = in.Snapshot.Files

	start, done, err := w.findOrigin(ctx, in, opts.Clean)
	if err != nil {
		return Parse{}, err
	}
	defer done()
	parse, err := w.parse(ctx, in, start, opts)
	// dbt's partial parser has faults of its own, mostly when files come and go or YAML changes.
	if fault.CodeOf(err) == fault.DBTError && !onlySQLEdited(start.changes) {
		tainted := parse.DerivedAt
		start = origin{}
		parse, err = w.parse(ctx, in, start, opts)
		parse.DerivedAt = tainted
	}
	if last.input.Snapshot != nil && (last.Derived() || last.input.Snapshot.Hash != in.Snapshot.Hash) {
		parse.DerivedAt = earliest(parse.DerivedAt, last.DerivedAt, time.Now()) // this process ran that code
	}
	if parse.Derived() {
		w.expiry.Store(new(parse.DerivedAt.Add(DerivedLife)))
	}
	w.state = state{Parse: parse, input: in, err: err}
	if err == nil && start.from == "" {
		err = w.save(ctx)
	}
	return parse, err
}

// findOrigin picks the cheapest manifest to start from. If there is none, it makes sure that this
// worker alone parses the input from scratch, until done is called.
func (w *Worker) findOrigin(ctx context.Context, in Input, clean bool) (start origin, done func(), err error) {
	if clean {
		return origin{}, func() {}, nil
	}
	if last := w.state; last.err == nil && last.input.family == in.family {
		if changes := snapshot.Diff(last.input.Snapshot.Files, in.Snapshot.Files); CanParsePartly(in.Snapshot.Project, changes) {
			return origin{"memory", last.Parse, changes}, func() {}, nil
		}
	}
	for {
		if start, ok := w.linkSaved(in); ok {
			return start, func() {}, nil
		}
		mine := make(chan struct{})
		theirs, taken := w.launcher.parsing.LoadOrStore(in.Key(), mine)
		if !taken {
			return origin{}, func() { w.launcher.parsing.Delete(in.Key()); close(mine) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return origin{}, nil, context.Cause(ctx)
		}
	}
}

func (w *Worker) parse(ctx context.Context, in Input, start origin, opts LoadOptions) (Parse, error) {
	targetDir := path.Join(sandbox.ScratchDir, targetPlace)
	if w.folders.Writable != "" {
		targetDir = path.Join(warehouse.WritableDir, targetPlace)
	}
	changed := slices.Concat(start.changes.Added, start.changes.Modified, start.changes.Removed)
	reply, err := w.request(ctx, "load", struct {
		Setup
		ProjectDir string   `json:"project_dir"`
		ScratchDir string   `json:"scratch_dir"`
		TargetDir  string   `json:"target_dir"`
		StartFrom  string   `json:"start_from"`
		Changed    []string `json:"changed"`
	}{in.Setup, path.Join(warehouse.ReadOnlyDir, projectPlace), sandbox.ScratchDir, targetDir, start.from, changed}, Hooks{Event: opts.Event})

	parse := start.parse
	parse.MissingEnv = slices.Compact(slices.Sorted(slices.Values(slices.Concat(parse.MissingEnv, reply.MissingEnv))))
	if len(changed) > 0 {
		parse.DerivedAt = earliest(parse.DerivedAt, time.Now())
	}
	if len(changed) > 0 || start.from == "" {
		parse.Warnings = reply.Warnings
	}
	return parse, err
}

// Parse describes the manifest of the last load.
func (w *Worker) Parse() Parse { return w.state.Parse }

// Warm has the worker use its wait for a job. Its last load succeeded.
func (w *Worker) Warm(ctx context.Context) error {
	_, err := w.request(ctx, "warm", nil, Hooks{})
	return err
}

// Rest lifts the deadline of the last request from a worker that is to wait for a job.
func (w *Worker) Rest() error { return w.link.SetDeadline(waitingDeadline) }

// CanParsePartly reports whether dbt's partial parser can be trusted with these changes. It
// doesn't follow every use of a macro, and it ignores some of the files in the project's root.
func CanParsePartly(project snapshot.Project, changes snapshot.Changes) bool {
	whole := slices.Concat(project.MacroPaths, project.OSIPaths, []string{project.PackagesPath})
	for _, tests := range project.TestPaths {
		whole = append(whole, path.Join(tests, "generic"), path.Join(tests, "fixtures"))
	}
	for _, file := range slices.Concat(changes.Added, changes.Modified, changes.Removed) {
		inWhole := func(dir string) bool { return dir == "." || strings.HasPrefix(file, dir+"/") }
		if !strings.Contains(file, "/") || slices.ContainsFunc(whole, inWhole) {
			return false
		}
	}
	return true
}

func onlySQLEdited(changes snapshot.Changes) bool {
	return len(changes.Added)+len(changes.Removed) == 0 &&
		!slices.ContainsFunc(changes.Modified, func(file string) bool { return path.Ext(file) != ".sql" })
}

// earliest returns the first of the times that are not zero.
func earliest(times ...time.Time) time.Time {
	return slices.MinFunc(slices.DeleteFunc(times, time.Time.IsZero), time.Time.Compare)
}
