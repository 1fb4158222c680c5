package kube

import (
	"context"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
)

// rewatchAfter spaces out the attempts to watch a pod while the API server is away.
const rewatchAfter = time.Second

// A view is what was last seen of a pod.
type view struct {
	pod *core.Pod // nil once it is gone
	err error     // of the last attempt to watch it, until one works
}

// A follower keeps the view of one pod. The pod may be gone when its job asks what became of it.
type follower struct {
	mu      sync.Mutex
	view    view
	changed chan struct{} // closed when view is replaced
}

// follow watches a pod that was just made, until it is gone or ctx is done.
func (e *Engine) follow(ctx context.Context, pod *core.Pod) *follower {
	f := &follower{view: view{pod: pod}, changed: make(chan struct{})}
	opts := meta.ListOptions{FieldSelector: fields.OneTermEqualSelector(meta.ObjectNameField, pod.Name).String(), ResourceVersion: pod.ResourceVersion}
	go func() {
		for err := e.watch(ctx, opts, f); f.now().pod != nil; {
			f.set(view{f.now().pod, err})
			select {
			case <-time.After(rewatchAfter):
			case <-ctx.Done():
				return
			}
			err = e.watchAgain(ctx, opts.FieldSelector, f)
		}
	}()
	return f
}

func (e *Engine) watchAgain(ctx context.Context, selector string, f *follower) error {
	found, err := e.list(ctx, meta.ListOptions{FieldSelector: selector})
	switch {
	case err != nil:
		return err
	case len(found.Items) == 0:
		f.set(view{})
		return nil
	}
	f.set(view{pod: &found.Items[0]})
	return e.watch(ctx, meta.ListOptions{FieldSelector: selector, ResourceVersion: found.ResourceVersion}, f)
}

// watch returns when the pod is gone or the server ends the watch, as it does from time to time.
func (e *Engine) watch(ctx context.Context, opts meta.ListOptions, f *follower) error {
	opts.Watch = true
	events, err := e.pods("GET").VersionedParams(&opts, e.params).Watch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		pod, ok := event.Object.(*core.Pod)
		if !ok {
			break
		}
		if f.set(view{pod: pod}); event.Type == watch.Deleted {
			if ended(pod) == nil {
				f.set(view{})
			}
			break
		}
	}
	return nil
}

func (f *follower) set(v view) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.changed)
	f.view, f.changed = v, make(chan struct{})
}

func (f *follower) now() view {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.view
}

// await returns the first view that is enough, or the last one and false when ctx is done.
func (f *follower) await(ctx context.Context, enough func(view) bool) (view, bool) {
	for {
		f.mu.Lock()
		v, changed := f.view, f.changed
		f.mu.Unlock()
		if enough(v) {
			return v, true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return v, false
		}
	}
}
