package worker

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/sandbox"
)

// savedFolder holds the saved manifest that a parse starts from.
const savedFolder = "saved"

// loaded is the outcome of a worker's last load. It is replaced, never changed.
type loaded struct {
	input parsecache.Input // its snapshot may have been released: only Hash and Files are read
	parse parsecache.Parse
	err   error
}

// LoadOptions tune a load. The zero value reuses what the grant allows.
type LoadOptions struct {
	// Clean ignores every earlier parse.
	Clean bool
	Event func(protocol.Event)
}

// A start is a manifest to parse from, and where the worker finds it.
type start struct {
	parsecache.Start
	from string // as in protocol.LoadRequest
}

// Parse describes the manifest of the last load.
func (w *Worker) Parse() parsecache.Parse { return w.loaded.Load().parse }

// Load brings the project's folder and the worker's manifest up to date with in. A parse from
// scratch is also saved for other workers. A failed parse is returned until the input changes.
func (w *Worker) Load(ctx context.Context, in parsecache.Input, opts LoadOptions) error {
	last := w.loaded.Load()
	switch {
	case !last.parse.MayShareManifest():
		return errAsked
	case last.input.Key() == in.Key():
		return last.err
	}
	if err := w.box.Put(ctx, w.grant.Project, in.Snapshot); err != nil {
		_ = w.Stop() // its folder is in an unknown state
		return err
	}
	first, done, err := w.findStart(ctx, in, opts.Clean)
	if err != nil {
		return err
	}
	defer done()

	err = w.parse(ctx, in, first, opts)
	if fault.CodeOf(err) == fault.DBTError && !parsecache.OnlySQLEdited(first.Changes) {
		first = start{}
		err = w.parse(ctx, in, first, opts)
	}
	switch {
	case fault.CodeOf(err) == fault.Unavailable:
		_ = w.Stop() // it does not see the files that it was given
	case err == nil && first.from == "":
		err = w.save(ctx)
	}
	return err
}

// findStart picks the cheapest manifest to start from. If there is none, it makes sure that this
// worker alone parses the input from scratch, until done is called.
func (w *Worker) findStart(ctx context.Context, in parsecache.Input, clean bool) (_ start, done func(), err error) {
	if clean {
		return start{}, func() {}, nil
	}
	if last := w.loaded.Load(); last.err == nil && w.grant.Reuse {
		if found, ok := parsecache.Continue(last.input, last.parse, in); ok {
			return start{found, protocol.FromMemory}, func() {}, nil
		}
	}
	for done == nil && err == nil {
		if found, ok := w.putSaved(ctx, in); ok {
			return found, func() {}, nil
		}
		done, err = w.opts.Parses.Lead(ctx, in, w)
	}
	return start{}, done, err
}

// putSaved puts the best saved manifest in the box, under a name that it has not seen.
func (w *Worker) putSaved(ctx context.Context, in parsecache.Input) (start, bool) {
	name := rand.Text()
	file := filepath.Join(w.opts.Dir, name)
	found, ok := w.opts.Parses.Fetch(in, w.grant.Reuse, file)
	if !ok {
		return start{}, false
	}
	defer os.Remove(file)
	err := w.box.Put(ctx, savedFolder, box.NewTree(map[string]string{name: name}, func(string) string { return file }))
	return start{found, path.Join(box.ReadOnlyDir, savedFolder, name)}, err == nil
}

func (w *Worker) parse(ctx context.Context, in parsecache.Input, from start, opts LoadOptions) error {
	last := w.loaded.Load()
	request := protocol.LoadRequest{
		Setup:      in.Setup,
		ProjectDir: path.Join(box.ReadOnlyDir, w.grant.Project),
		ScratchDir: sandbox.ScratchDir,
		TargetDir:  path.Join(sandbox.ScratchDir, grant.TargetFolder),
		StartFrom:  from.from,
		Changed:    parsecache.Paths(from.Changes),
		Expect:     in.Snapshot.Files,
	}
	if w.grant.Write {
		request.TargetDir = path.Join(box.WritableDir, grant.TargetFolder)
	}
	if seen := last.input.Snapshot; seen != nil {
		request.Expect = map[string]string{}
		for _, name := range parsecache.Paths(snapshot.Diff(seen.Files, in.Snapshot.Files)) {
			request.Expect[name] = in.Snapshot.Files[name]
		}
	}
	reply, err := prepare(ctx, w, protocol.Load, request, Hooks{Event: opts.Event})

	parse := from.Parse
	parse.Provenance = last.parse.Parsed(from.Parse.Provenance, in.Snapshot.Hash, time.Now())
	parse.MissingEnv = slices.Compact(slices.Sorted(slices.Values(slices.Concat(parse.MissingEnv, reply.MissingEnv))))
	if len(request.Changed) > 0 || from.from == "" {
		parse.Warnings = reply.Warnings
	}
	w.loaded.Store(&loaded{in, parse, err})
	return err
}

// Save puts the worker's manifest in the cache, unless one for its input is there or on its way.
// Its last load succeeded.
func (w *Worker) Save(ctx context.Context) error {
	done, wanted := w.opts.Parses.Wants(w.loaded.Load().input)
	if !wanted {
		return nil
	}
	defer done()
	return w.save(ctx)
}

// save fails only if the container does. It keeps only a manifest that was whole before the
// request ended: a stream could otherwise be held open, and finished by a job's template.
func (w *Worker) save(ctx context.Context) error {
	var opened atomic.Bool
	var received atomic.Pointer[parsecache.Manifest]
	_, err := prepare(ctx, w, protocol.Save, protocol.Nothing{}, Hooks{Serve: func(_ context.Context, service string, conn net.Conn) {
		if service == "cache" && !opened.Swap(true) {
			received.Store(w.opts.Parses.Receive(conn))
		}
	}})
	if manifest, last := received.Load(), w.loaded.Load(); err == nil && manifest != nil {
		w.opts.Parses.Save(last.input, last.parse, manifest)
	}
	return err
}

// Warm has the worker use its wait for a job. Its last load succeeded.
func (w *Worker) Warm(ctx context.Context) error {
	_, err := prepare(ctx, w, protocol.Warm, protocol.Nothing{}, Hooks{})
	return err
}
