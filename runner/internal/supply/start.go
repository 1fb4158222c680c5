package supply

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/internal/jobimage"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/internal/worker"
	"github.com/dbtbox/dbtbox/sandbox"
)

// rebuildAfter is how long a failed build is reported before it is tried again.
const rebuildAfter = time.Minute

// An Order is for one container.
type Order struct {
	Grant grant.Grant
	Image images.Recipe
	Claim *state.Claim
	// Progress is told of a long wait. A server's jobs never have one.
	Progress   func(protocol.Event)
	Background bool
}

// Start starts a container, and sees to its image if the engine lacks it.
func (s *Supply) Start(ctx context.Context, o Order) (*worker.Worker, error) {
	opts := worker.Options{
		Boxes:  box.On(s.Engine, o.Claim.Dir, o.Claim.Fault),
		Parses: s.Parses, Dir: o.Claim.Dir, MaxOutput: int64(s.Config.Limits.OutputBytes), Log: s.Log,
		Image: o.Image.Tag(), Owner: sandbox.Owner{Realm: o.Claim.Realm, ID: o.Claim.ID}, Background: o.Background,
	}
	if o.Image.Name != "" {
		opts.Stamp = jobimage.Stamp()
	}
	w, err := worker.Start(ctx, o.Grant, opts)
	if errors.Is(err, sandbox.ErrNoImage) {
		if o.Image.Name != "" {
			return nil, fault.New(fault.Unavailable, "The container engine lacks the image that image.name names.").WithHint("The operator can pull it.").Because(err)
		}
		if s.Serving {
			return nil, s.buildInBackground(o.Image)
		}
		notice := func(text untrusted.Text) { o.Progress(protocol.Event{Text: text, Notice: true}) }
		notice(untrusted.Sprintf("The job image is missing, so it is built now. This takes a few minutes, once."))
		if err := s.Engine.Build(ctx, o.Image, func(line string) { notice(untrusted.FromJob(line)) }); err != nil {
			return nil, buildFault(err)
		}
		w, err = worker.Start(ctx, o.Grant, opts)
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
func (s *Supply) buildInBackground(image images.Recipe) error {
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	tag := image.Tag()
	b := s.builds.byTag[tag]
	if b == nil || b.err != nil && time.Since(b.failed) > rebuildAfter {
		b = &build{began: time.Now(), step: "starting"}
		if s.builds.byTag == nil {
			s.builds.byTag = map[string]*build{}
		}
		s.builds.byTag[tag] = b
		s.chores.Go(func() { s.runBuild(image, b) })
	}
	if b.err != nil {
		return buildFault(b.err)
	}
	return fault.New(fault.Unavailable, "The job image is being built (%s, after %v).", b.step, time.Since(b.began).Round(time.Second)).
		WithHint("This takes a few minutes, once. Try again shortly.")
}

func (s *Supply) runBuild(image images.Recipe, b *build) {
	s.Log.Warn("the job image is missing, so it is built now", "image", image.Tag())
	err := s.Engine.Build(s.ctx, image, func(line string) {
		s.Log.Info(line)
		if step := buildStep.FindString(line); step != "" { // the rest may name hosts and paths
			s.builds.mu.Lock()
			defer s.builds.mu.Unlock()
			b.step = step
		}
	})
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	if b.err, b.failed = err, time.Now(); err == nil {
		delete(s.builds.byTag, image.Tag())
	}
}

var buildStep = regexp.MustCompile(`^Step \d+/\d+`)
