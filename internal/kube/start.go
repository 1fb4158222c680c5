package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/httpstream"

	"github.com/dbtbox/dbtbox/internal/enginekit"
	"github.com/dbtbox/dbtbox/internal/remote"
	"github.com/dbtbox/dbtbox/sandbox"
)

// startTimeout bounds the start of a pod that has a node. Most of it is for the node's first pull.
const startTimeout = 4 * time.Minute

// Start implements sandbox.Engine.
func (e *Engine) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Box, error) {
	return e.StartRemote(ctx, spec)
}

// StartRemote implements remote.Engine.
func (e *Engine) StartRemote(ctx context.Context, spec sandbox.Spec) (remote.Box, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	pod, err := translate(spec, e.opts)
	if err != nil {
		return nil, err
	}
	b := &box{engine: e, name: pod.Name, ticket: e.tickets.Issue(), made: time.Now()}
	pod.Labels[enginekit.TicketLabel] = b.ticket
	admitted, err := e.create(ctx, pod)
	if err != nil {
		e.tickets.GiveBack(b.ticket) // if it was made after all, a sweep finds it
		return nil, e.explain(err)
	}

	life, cut := context.WithCancel(context.Background())
	b.cut, b.pod = cut, e.follow(life, admitted)
	if what := alteration(&pod.Spec, &admitted.Spec); what != "" {
		err = &remote.Error{
			Message: fmt.Sprintf("The cluster gave the job's pod %s, so no job was run in it.", what),
			Fix:     "The operator can exempt the jobs' namespace from the webhook or the policy that changes pods.",
		}
	} else if err = b.awaitContainers(ctx); err == nil {
		err = b.connect(ctx, life)
	}
	if err != nil {
		_ = b.remove() // what this leaves, a sweep finds
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	return b, nil
}

// create is not cancelled half way, which could leave a pod that we never hear of.
func (e *Engine) create(ctx context.Context, pod *core.Pod) (*core.Pod, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	admitted := new(core.Pod)
	return admitted, e.pods("POST").Body(pod).Do(ctx).Into(admitted)
}

// awaitContainers returns when both run.
func (b *box) awaitContainers(ctx context.Context) error {
	pod, scheduled, err := b.await(ctx, b.engine.opts.ScheduleTimeout, func(pod *core.Pod) bool { return pod.Spec.NodeName != "" })
	if err != nil {
		return err
	} else if !scheduled {
		return unscheduled(pod)
	}
	pod, running, err := b.await(ctx, startTimeout, func(pod *core.Pod) bool {
		return stateOf(pod, jobContainer).Running != nil && stateOf(pod, keeperContainer).Running != nil
	})
	if err != nil {
		return err
	} else if !running {
		return &remote.Error{
			Message: fmt.Sprintf("The job's pod did not start within %v.", startTimeout), Passing: true, Fix: "The operator can read the namespace's events.",
			Cause: fmt.Errorf("pod %s, on %s", pod.Name, pod.Spec.NodeName),
		}
	}
	b.address = pod.Status.PodIP
	return nil
}

// await reports whether the pod reached a state in time. It fails if the pod never will.
func (b *box) await(ctx context.Context, limit time.Duration, reached func(*core.Pod) bool) (*core.Pod, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var failure *remote.Error
	v, ok := b.pod.await(ctx, func(v view) bool {
		if failure = ended(v.pod); failure == nil {
			failure = stuck(v.pod)
		}
		if failure == nil && v.err != nil {
			failure = b.engine.explain(v.err)
		}
		return failure != nil || reached(v.pod)
	})
	if failure != nil {
		return nil, false, failure
	}
	return v.pod, ok, nil
}

// connect opens the pod's two streams, which last as long as life.
func (b *box) connect(ctx, life context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, b.cut)()
	b.job, b.files = b.engine.exec(life, b.name, "stream"), b.engine.exec(life, b.name, "files")
	b.keeper = remote.NewKeeper(b.files)
	go func() { // the streams of a pod that is gone can stay open
		b.pod.await(life, func(v view) bool { return ended(v.pod) != nil })
		b.cut()
	}()
	for _, s := range []*stream{b.files, b.job} {
		if !s.greeted() {
			return b.refusal(s)
		}
	}
	return nil
}

// refusal says why a stream ended before its greeting.
func (b *box) refusal(s *stream) error {
	if reason := ended(b.pod.now().pod); reason != nil {
		return reason
	}
	if said := s.stderr.String(); said != "" {
		return &remote.Error{Message: "The job's pod could not be confined, so no job was run in it.", Cause: errors.New(said)}
	}
	err := s.err
	if failed, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok {
		err = failed.Cause
	}
	if apierrors.IsForbidden(err) {
		return b.engine.explain(err)
	}
	return &remote.Error{Message: "dbtbox could not connect to the job's pod.", Passing: true, Cause: err}
}
