package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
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
	Result   json.RawMessage `json:"result"`
	Warnings []string        `json:"warnings"`
	// MissingEnv names the variables that the project asked for and did not get.
	MissingEnv []string `json:"missing_env"`
}

type message struct {
	Type string `json:"type"` // "log", "progress" or "reply"
	Event
	Reply
	Error  *fault.Error `json:"error"`
	Memory int64        `json:"memory"`
}

// Ask makes a job's request. After it, the worker can't load or save again: the request may have
// run anything, so nothing that this container makes may reach another job.
func (w *Worker) Ask(ctx context.Context, op string, args any, hooks Hooks) (Reply, error) {
	w.asked = true
	return w.request(ctx, op, args, hooks)
}

func (w *Worker) request(ctx context.Context, op string, args any, hooks Hooks) (Reply, error) {
	data, err := json.Marshal(map[string]any{"op": op, "args": args})
	if err != nil {
		return Reply{}, err
	}
	// Only this frees a write to a container that doesn't read.
	defer context.AfterFunc(ctx, func() { _ = w.Stop() })()

	if !w.booted {
		if _, err := w.await(ctx, Hooks{}); err != nil {
			return Reply{}, err
		}
		w.booted = true
	}
	w.service.Store(&hooks.Serve)
	defer w.service.Store(nil)

	life := waitingDeadline
	if deadline, ok := ctx.Deadline(); ok {
		life = time.Until(deadline) + deadlineSlack
	}
	if err := errors.Join(w.link.SetDeadline(life), w.link.Send(data)); err != nil {
		return Reply{}, w.lost(ctx, err)
	}
	return w.await(ctx, hooks)
}

// await passes events on until the reply comes.
func (w *Worker) await(ctx context.Context, hooks Hooks) (Reply, error) {
	for output := int64(0); ; {
		data, err := w.link.Receive(ctx)
		if err != nil {
			return Reply{}, w.lost(ctx, err)
		}
		var m message
		if err := json.Unmarshal(data, &m); err != nil {
			return Reply{}, w.lost(ctx, fmt.Errorf("%w: %w", wire.ErrProtocol, err))
		}
		if m.Type == "reply" {
			w.memory.Store(min(max(m.Memory, 0), w.limits.Memory))
			if m.Error != nil {
				return m.Reply, m.Error.Distrusted()
			}
			return m.Reply, nil
		}
		if output += int64(len(data)); output > w.launcher.MaxOutput {
			_ = w.Stop() // Close reports a failure
			return Reply{}, fault.New(fault.LimitExceeded, "The job was stopped after %v of log output.", config.Size(w.launcher.MaxOutput)).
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
	detail := errors.Join(fmt.Errorf("container %s ended with status %d: %w", w.ID(), w.exit.Code, cause), stopErr)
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
	case w.exit.Code == exitWorkerKilled:
		return fault.New(fault.LimitExceeded, "The job ran out of memory (%v) and was killed.", config.Size(w.limits.Memory)).
			WithHint("Narrow the request, or raise %s.", w.memorySetting()).Because(detail)
	case w.exit.Code == exitDeadline:
		return context.DeadlineExceeded
	case w.exit.Code > 128 || w.exit.Code <= 0:
		return fault.New(fault.Unavailable, "The job's container was stopped before it answered; the engine may have restarted.").
			WithHint("Try again. Under gVisor, a job that passes %s ends this way too.", w.memorySetting()).Because(detail)
	}
	return fault.New(fault.Internal, "The job's container crashed before it answered.").Because(detail)
}

func (w *Worker) memorySetting() string {
	if w.folders.Writable != "" {
		return "limits.execution_memory"
	}
	return "limits.memory"
}

// serve hands a stream to the current request. Between requests there is no service.
func (w *Worker) serve(ctx context.Context, service string, conn net.Conn) {
	if handler := w.service.Load(); handler != nil && *handler != nil {
		(*handler)(ctx, service, conn)
	}
}
