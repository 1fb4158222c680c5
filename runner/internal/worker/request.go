package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/sandbox/wire"
)

const (
	// deadlineSlack keeps the container's own deadline behind ours, which gives the better error.
	deadlineSlack = 2 * time.Second
	// waitingDeadline ends a container that nobody asks anything, should its owner hang.
	waitingDeadline = time.Hour

	// PID 1's statuses. When the worker alone is killed, it is the kernel's doing, for want of memory.
	exitWorkerKilled = 123
	exitDeadline     = 124
)

var errAsked = errors.New("a container that has served a job can't parse for another")

// Hooks receive what a container does during a request. Either may be nil.
type Hooks struct {
	Event func(protocol.Event)
	// Serve is called only if the operation has a service, and the grant has it too.
	Serve wire.Handler
}

// Ask makes a job's request. After it, the worker can't load or save again.
func (w *Worker) Ask(ctx context.Context, op protocol.Op, args any, hooks Hooks) (protocol.Reply, error) {
	next := *w.loaded.Load()
	next.parse.Provenance = next.parse.Asked(op.Services != 0)
	w.loaded.Store(&next)
	return w.request(ctx, op, args, hooks)
}

// prepare makes a request that comes before any job's.
func prepare[Request any](ctx context.Context, w *Worker, op protocol.Prepare[Request, protocol.Nothing], args Request, hooks Hooks) (protocol.Reply, error) {
	if !w.Parse().MayShareManifest() {
		return protocol.Reply{}, errAsked
	}
	return w.request(ctx, op.Op, args, hooks)
}

func (w *Worker) request(ctx context.Context, op protocol.Op, args any, hooks Hooks) (protocol.Reply, error) {
	data, err := json.Marshal(protocol.Request{Op: op.Name, Args: args})
	if err != nil {
		return protocol.Reply{}, err
	}
	// Only this frees a write to a container that doesn't read.
	defer context.AfterFunc(ctx, func() { _ = w.Stop() })()

	if !w.booted {
		if err := w.boot(ctx); err != nil {
			return protocol.Reply{}, err
		}
		w.booted = true
	}
	if op.Services != 0 && w.grant.Services.Has(op.Services) && hooks.Serve != nil {
		w.service.Store(&hooks.Serve)
		defer w.service.Store(nil)
	}

	life := waitingDeadline
	if deadline, ok := ctx.Deadline(); ok {
		life = time.Until(deadline) + deadlineSlack
	}
	if err := errors.Join(w.link.SetDeadline(life), w.link.Send(data)); err != nil {
		return protocol.Reply{}, w.lost(ctx, err)
	}
	return w.await(ctx, hooks)
}

// boot waits until the worker is ready. One of another release could misread any request.
func (w *Worker) boot(ctx context.Context) error {
	ready, err := w.await(ctx, Hooks{})
	if err != nil || w.opts.Stamp == "" || string(ready.Result) == strconv.Quote(w.opts.Stamp) {
		return err
	}
	_ = w.Stop() // Close reports a failure
	return fault.New(fault.Unavailable, "The image that image.name names was built by another release of dbtbox.").
		WithHint("The operator can run `dbtbox image build --tag NAME` with this one, and set image.name to what it prints.")
}

// Rest lifts the deadline of the last request from a worker that is to wait for a job.
func (w *Worker) Rest() error { return w.link.SetDeadline(waitingDeadline) }

// await passes events on until the reply comes.
func (w *Worker) await(ctx context.Context, hooks Hooks) (protocol.Reply, error) {
	for output := int64(0); ; {
		data, err := w.link.Receive(ctx)
		if err != nil {
			return protocol.Reply{}, w.lost(ctx, err)
		}
		var m protocol.Message
		if err := json.Unmarshal(data, &m); err != nil {
			return protocol.Reply{}, w.lost(ctx, fmt.Errorf("%w: %w", wire.ErrProtocol, err))
		}
		if m.Type == "reply" {
			w.memory.Store(min(max(m.Memory, 0), w.grant.Box.Limits.Memory))
			if m.Error != nil {
				return m.Reply, m.Error.Err()
			}
			return m.Reply, nil
		}
		if output += int64(len(data)); output > w.opts.MaxOutput {
			_ = w.Stop() // Close reports a failure
			return protocol.Reply{}, fault.New(fault.LimitExceeded, "The job was stopped after %v of log output.", config.Size(w.opts.MaxOutput)).
				WithHint("Print less, or raise limits.output_bytes.")
		}
		if hooks.Event != nil {
			hooks.Event(m.Event)
		}
	}
}

// lost ends a container whose stream has failed, and works out why it did.
func (w *Worker) lost(ctx context.Context, cause error) error {
	stopErr := w.Stop()
	detail := errors.Join(fmt.Errorf("container %s ended with status %d: %w", w.box.ID(), w.exit.Code, cause), stopErr)
	if w.exit.Stderr != "" {
		detail = fmt.Errorf("%w; its standard error ends: %q", detail, w.exit.Stderr)
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(cause, wire.ErrTooLarge):
		return fault.New(fault.LimitExceeded, "The job's answer is larger than %v.", config.Size(wire.MaxMessage)).
			WithHint("Ask for less.")
	case errors.Is(cause, wire.ErrProtocol):
		return fault.New(fault.Internal, "The job's container sent something that is not an answer, and was stopped.").Because(detail)
	case w.exit.Cause != nil:
		return box.Reason(w.exit.Cause)
	case w.exit.Code == exitWorkerKilled || w.exit.OutOfMemory:
		return fault.New(fault.LimitExceeded, "The job ran out of memory (%v) and was killed.", config.Size(w.grant.Box.Limits.Memory)).
			WithHint("Narrow the request, or raise %s.", w.grant.MemorySetting).Because(detail)
	case w.exit.Code == exitDeadline:
		return context.DeadlineExceeded
	case w.exit.Code > 128 || w.exit.Code <= 0:
		return fault.New(fault.Unavailable, "The job's container was stopped before it answered; the engine may have restarted.").
			WithHint("Try again. Under gVisor, a job that passes %s ends this way too.", w.grant.MemorySetting).Because(detail)
	}
	return fault.New(fault.Internal, "The job's container crashed before it answered.").Because(detail)
}

// serve hands a stream to the current request. Between requests there is no service.
func (w *Worker) serve(ctx context.Context, service string, conn net.Conn) {
	if handler := w.service.Load(); handler != nil {
		(*handler)(ctx, service, conn)
	}
}
