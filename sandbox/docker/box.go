package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/dbtbox/dbtbox/internal/enginekit"
	"github.com/dbtbox/dbtbox/sandbox"
)

const (
	// engineTimeout bounds the calls that must finish though the job is cancelled.
	engineTimeout = 30 * time.Second
	// exitGrace is how long a box has to end by itself once its input closes.
	exitGrace = 500 * time.Millisecond
)

// Start implements sandbox.Engine.
func (e *Engine) Start(ctx context.Context, spec sandbox.Spec) (_ sandbox.Box, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A create that is cancelled half way leaves a container whose id we never learn.
	startCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTimeout)
	defer cancel()

	ticket := e.tickets.Issue()
	defer func() {
		if err != nil {
			e.tickets.GiveBack(ticket)
		}
	}()
	config, host := translate(spec)
	config.Labels[enginekit.TicketLabel] = ticket
	created, err := e.client.ContainerCreate(startCtx, config, host, nil, nil, "")
	if cerrdefs.IsNotFound(err) {
		return nil, fmt.Errorf("%w: %w", sandbox.ErrNoImage, err)
	} else if err != nil {
		return nil, fmt.Errorf("create a container: %w", classify(err))
	}

	b := &box{engine: e, id: created.ID, ticket: ticket, warnings: created.Warnings}
	if err := b.start(startCtx); err != nil {
		return nil, errors.Join(fmt.Errorf("start a container: %w", classify(err)), e.remove(startCtx, b.id))
	}
	return b, nil
}

type box struct {
	engine   *Engine
	id       string
	ticket   string
	warnings []string

	stream  types.HijackedResponse
	stdout  *io.PipeReader
	stderr  enginekit.Tail
	drained chan struct{} // closed when stderr is no longer written

	exited   chan container.WaitResponse
	removed  <-chan container.WaitResponse
	waitErr  <-chan error
	stopWait context.CancelFunc

	closing sync.Once
	exit    sandbox.Exit
}

func (b *box) start(ctx context.Context) (err error) {
	api := b.engine.client
	b.stream, err = api.ContainerAttach(ctx, b.id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		// Podman sets a container up on attach, whose error the client drops. A start repeats it.
		return errors.Join(err, api.ContainerStart(ctx, b.id, container.StartOptions{}))
	}
	// Waiting begins before the start, or a quick exit would take its status with it.
	var waitCtx context.Context
	waitCtx, b.stopWait = context.WithCancel(context.Background())
	exited, failed := api.ContainerWait(waitCtx, b.id, container.WaitConditionNextExit)
	b.exited = make(chan container.WaitResponse, 1)
	go func() { // the client's goroutine ends only once it is read from
		select {
		case status := <-exited:
			b.exited <- status
		case <-failed:
		}
	}()
	b.removed, b.waitErr = api.ContainerWait(waitCtx, b.id, container.WaitConditionRemoved)
	if err := api.ContainerStart(ctx, b.id, container.StartOptions{}); err != nil {
		b.stopWait()
		b.stream.Close()
		return err
	}

	var stdout *io.PipeWriter
	b.stdout, stdout = io.Pipe()
	b.drained = make(chan struct{})
	go func() {
		defer close(b.drained)
		_, err := stdcopy.StdCopy(stdout, &b.stderr, b.stream.Reader)
		stdout.CloseWithError(err)
	}()
	return nil
}

func (b *box) ID() string                  { return b.id }
func (b *box) Warnings() []string          { return b.warnings }
func (b *box) Read(p []byte) (int, error)  { return b.stdout.Read(p) }
func (b *box) Write(p []byte) (int, error) { return b.stream.Conn.Write(p) }

func (b *box) SetBackground(ctx context.Context, background bool) error {
	_, err := b.engine.client.ContainerUpdate(ctx, b.id, container.UpdateConfig{
		Resources: container.Resources{CPUShares: shares(background)},
	})
	return classify(err)
}

func (b *box) Close() sandbox.Exit {
	b.closing.Do(func() {
		defer b.engine.tickets.GiveBack(b.ticket)
		defer b.stopWait()
		b.stream.Close()
		b.stdout.Close()
		<-b.drained
		b.exit.Stderr = b.stderr.String()
		b.exit.Code, b.exit.Err = b.awaitRemoval()
	})
	return b.exit
}

// awaitRemoval lets the box end by itself, which keeps its exit status, and else forces it.
func (b *box) awaitRemoval() (code int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
	defer cancel()
	for grace := time.After(exitGrace); ; {
		select {
		case status := <-b.removed:
			if status.Error == nil {
				return b.exitCode(status), nil
			}
			return -1, b.engine.remove(ctx, b.id)
		case <-b.waitErr: // the engine stopped, and may be back
			return -1, b.engine.remove(ctx, b.id)
		case <-grace:
			if err := b.engine.remove(ctx, b.id); err != nil {
				return -1, err
			}
		case <-ctx.Done():
			return -1, fmt.Errorf("container %s was not removed within %v", b.id, engineTimeout)
		}
	}
}

// exitCode prefers the exit's own status, since Podman reports 0 with a removal.
func (b *box) exitCode(removal container.WaitResponse) int {
	select {
	case exit := <-b.exited:
		return int(exit.StatusCode)
	case <-time.After(exitGrace):
		return int(removal.StatusCode)
	}
}
