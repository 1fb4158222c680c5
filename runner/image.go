package runner

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/worker"
	"github.com/dbtbox/dbtbox/sandbox"
)

// rebuildAfter is how long a failed build is reported before it is tried again.
const rebuildAfter = time.Minute

// start starts a container, and sees to its image if the engine lacks it. progress may be nil.
func (r *Runner) start(ctx context.Context, spec worker.Spec, image images.Recipe, progress func(Event)) (*worker.Worker, error) {
	w, err := r.launcher.Start(ctx, spec)
	if errors.Is(err, sandbox.ErrNoImage) {
		if r.Serving {
			return nil, r.buildInBackground(image)
		}
		progress(Event{Text: "The job image is missing, so it is built now. This takes a few minutes, once.", Notice: true})
		if err := r.Engine.Build(ctx, image, func(line string) { progress(Event{Text: line, Notice: true}) }); err != nil {
			return nil, buildFault(err)
		}
		w, err = r.launcher.Start(ctx, spec)
	}
	switch {
	case err == nil:
		return w, nil
	case errors.Is(err, sandbox.ErrUnavailable):
		return nil, fault.New(fault.Unavailable, "The container engine is not reachable.").
			WithHint("Start Docker; `dbtbox doctor` says more.").Because(err)
	case fault.CodeOf(err) == fault.Internal:
		return nil, fault.New(fault.Unavailable, "The container engine could not start the job.").
			WithHint("`dbtbox doctor` says more.").Because(err)
	}
	return nil, err
}

func buildFault(err error) error {
	return fault.New(fault.Unavailable, "The job image could not be built.").
		WithHint("The operator can run `dbtbox image build` to see why.").Because(err)
}

// builds are the image builds that outlive the calls that began them.
type builds struct {
	mu    sync.Mutex
	byTag map[string]*build
}

type build struct {
	began, failed time.Time
	step          string
	err           error
}

// buildInBackground begins a build unless one is under way, and returns the fault that tells of it.
func (r *Runner) buildInBackground(image images.Recipe) error {
	r.builds.mu.Lock()
	defer r.builds.mu.Unlock()
	tag := image.Tag()
	b := r.builds.byTag[tag]
	if b == nil || b.err != nil && time.Since(b.failed) > rebuildAfter {
		b = &build{began: time.Now(), step: "starting"}
		if r.builds.byTag == nil {
			r.builds.byTag = map[string]*build{}
		}
		r.builds.byTag[tag] = b
		r.chores.Go(func() { r.runBuild(image, b) })
	}
	if b.err != nil {
		return buildFault(b.err)
	}
	return fault.New(fault.Unavailable, "The job image is being built (%s, after %v).", b.step, time.Since(b.began).Round(time.Second)).
		WithHint("This takes a few minutes, once. Try again shortly.")
}

func (r *Runner) runBuild(image images.Recipe, b *build) {
	r.Log.Warn("the job image is missing, so it is built now", "image", image.Tag())
	err := r.Engine.Build(r.ctx, image, func(line string) {
		r.Log.Info(line)
		if step := buildStep.FindString(line); step != "" { // the rest may name hosts and paths
			r.builds.mu.Lock()
			defer r.builds.mu.Unlock()
			b.step = step
		}
	})
	r.builds.mu.Lock()
	defer r.builds.mu.Unlock()
	if b.err, b.failed = err, time.Now(); err == nil {
		delete(r.builds.byTag, image.Tag())
	}
}

var buildStep = regexp.MustCompile(`^Step \d+/\d+`)
