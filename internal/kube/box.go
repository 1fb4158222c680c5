package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/internal/remote"
	"github.com/dbtbox/dbtbox/sandbox"
)

const (
	// stopGrace is how long a program has to end once its input closes. Past it, the whole pod goes.
	stopGrace = 10 * time.Second
	// statusLag is how long a node may take to report a container's end.
	statusLag = 10 * time.Second
)

type box struct {
	engine       *Engine
	name, ticket string
	address      string
	made         time.Time

	pod        *follower
	job, files *stream
	keeper     *remote.Keeper
	cut        context.CancelFunc // ends both streams, and the watch

	stopping, closing sync.Once
	stopped, closed   sandbox.Exit
}

func (b *box) ID() string                  { return b.name }
func (b *box) Address() string             { return b.address }
func (b *box) Keeper() *remote.Keeper      { return b.keeper }
func (b *box) Fresh() bool                 { return time.Since(b.made) < shelfLife && !b.files.isDone() }
func (b *box) Warnings() []string          { return nil }
func (b *box) Read(p []byte) (int, error)  { return b.job.Read(p) }
func (b *box) Write(p []byte) (int, error) { return b.job.Write(p) }

// SetBackground does nothing: a pod's share of the CPU is its request.
func (b *box) SetBackground(context.Context, bool) error { return nil }

func (b *box) Stop() sandbox.Exit { return b.stop(stopGrace) }

func (b *box) Close() sandbox.Exit {
	b.closing.Do(func() {
		b.closed = b.stop(0)
		b.closed.Err = b.remove()
	})
	return b.closed
}

// stop gives a program that still runs some time to end.
func (b *box) stop(grace time.Duration) sandbox.Exit {
	b.stopping.Do(func() {
		b.stopped.Code = -1
		if b.job.isDone() || b.files.isDone() {
			b.stopped = b.inquest()
		}
		b.job.hangUp()
		select {
		case <-b.job.done:
		case <-time.After(grace):
			b.cut()
		}
		b.stopped.Stderr = b.job.stderr.String() + b.files.stderr.String()
	})
	return b.stopped
}

// inquest finds out why a stream ended that we had not closed.
func (b *box) inquest() sandbox.Exit {
	ctx, cancel := context.WithTimeout(context.Background(), statusLag)
	defer cancel()
	v, _ := b.pod.await(ctx, func(v view) bool {
		return v.err != nil || ended(v.pod) != nil || stateOf(v.pod, jobContainer).Terminated != nil || stateOf(v.pod, keeperContainer).Terminated != nil
	})
	if reason := ended(v.pod); reason != nil {
		return sandbox.Exit{Code: -1, Cause: reason}
	}
	if end := stateOf(v.pod, jobContainer).Terminated; end != nil && !b.files.isDone() {
		return sandbox.Exit{Code: int(end.ExitCode), OutOfMemory: end.Reason == "OOMKilled"}
	}
	if said := b.files.stderr.String(); said != "" {
		return sandbox.Exit{Code: -1, Cause: &remote.Error{
			Message: "The job's files could not be written or read in its pod.", Passing: true, Fix: "The operator's log has the cause, such as a full disk or a file that only its owner may read.", Cause: errors.New(said),
		}}
	}
	return sandbox.Exit{Code: -1, Cause: &remote.Error{
		Message: "The connection to the job's pod was lost; the Kubernetes API server or the node may have restarted.", Passing: true, Cause: v.err,
	}}
}

// remove cuts the streams, which ends the pod's programs even if the pod can't be deleted.
func (b *box) remove() error {
	defer b.engine.tickets.GiveBack(b.ticket)
	b.cut()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	if err := b.engine.remove(ctx, b.name); err != nil {
		return fmt.Errorf("delete the pod: %w", err)
	}
	return nil
}
