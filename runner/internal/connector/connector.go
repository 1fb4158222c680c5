// Package connector keeps the containers that hold a warehouse's login for READ_ONLY jobs, and
// carries the jobs' statements to them. A connector has no file of a project's, and no job can
// change its session, so one serves every job on its target.
//
// The guard is in the container, beside the driver. This package never reads a statement or a row.
package connector

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/internal/worker"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/wire"
)

const (
	// maxRows and maxBytes bound the result of one statement.
	maxRows  = 100_000
	maxBytes = 16 << 20
	// loginWait bounds a login, since drivers retry an unreachable warehouse for minutes.
	loginWait = 30 * time.Second
	// loadWait bounds what comes before that: loading the adapter, on what may be a busy machine.
	loadWait = 2 * time.Minute
	// cancelWait is how long a warehouse gets to confirm that it has stopped a statement.
	cancelWait = 3 * time.Second

	// LoginService sends the login. It is in no protocol.WarehouseSetup, so no parse, cache or waiting
	// container has it, and it is never on the host's disk.
	LoginService = "login"
	// clientService is a stream on which the container waits for one statement.
	clientService = "client"
)

// A Login is what a connector is started with.
type Login struct {
	// Key changes whenever the credentials or their hosts do.
	Key string
	// Secrets are masked in all that the connector says.
	Secrets []string
	// Ready returns once a container can log in, which may take a person.
	Ready func(context.Context) error
	// Services returns what hands the container its login and leads it to the warehouse's hosts.
	Services func(Holder) wire.Handler
}

// A Holder is the host's side of a container that holds a login.
type Holder interface {
	// Conceal is told of each credential before the container is.
	Conceal(secrets ...string)
	// Abort ends the container, with a fault.
	Abort(cause error)
}

// A Start starts a connector's container.
type Start func(context.Context) (*worker.Worker, error)

// A Statement is one request of a job's, with the terms that the host sets for it.
type Statement struct {
	// Request is SQL or a look-up. It is all that the job chooses.
	Request json.RawMessage `json:"request"`
	// Job marks the query in the warehouse's history.
	Job     string `json:"job"`
	Timeout int    `json:"timeout"` // in seconds
	// Restricted lets through SQL that the guard can't parse, since the login can't write.
	Restricted bool `json:"restricted"`
}

// A Connector is one container. It is safe for concurrent use.
type Connector struct {
	key      string
	ctx      context.Context // ends, with a fault, when the connector does
	cancel   context.CancelCauseFunc
	starting chan struct{} // closed once its login needs nothing more of a person
	ready    chan struct{} // closed once it has logged in
	waiting  chan stream
	// turnedDown is when the warehouse refused its login, if it did.
	turnedDown atomic.Pointer[time.Time]
	// screen has its secrets, which a job's own screen must not learn.
	screen untrusted.Screen
}

// Conceal implements Holder.
func (c *Connector) Conceal(secrets ...string) { c.screen.Conceal(secrets...) }

// Abort implements Holder. The next job starts a new connector.
func (c *Connector) Abort(cause error) { c.cancel(cause) }

// A stream stays open until done is closed.
type stream struct {
	net.Conn
	done chan struct{}
}

// run returns when the container is gone.
func (c *Connector) run(login Login, start Start) {
	if err := login.Ready(c.ctx); err != nil {
		c.cancel(err)
		return
	}
	close(c.starting)
	ctx, cancel := context.WithTimeout(c.ctx, grant.ConnectorLife)
	defer cancel()
	w, err := start(ctx)
	if err != nil {
		c.cancel(err)
		return
	}
	defer w.Close()

	loaded := make(chan struct{})
	dialled, loggedIn := sync.OnceFunc(func() { close(loaded) }), sync.OnceFunc(func() { close(c.ready) })
	go c.hurry(loaded)
	others := login.Services(c)
	request := protocol.ConnectRequest{ScratchDir: sandbox.ScratchDir, Secrets: login.Secrets, MaxRows: maxRows, MaxBytes: maxBytes}
	_, err = w.Ask(ctx, protocol.Connect.Op, request, worker.Hooks{Serve: func(ctx context.Context, service string, conn net.Conn) {
		if service != LoginService {
			dialled()
		}
		if service != clientService {
			others(ctx, service, conn)
			return
		}
		loggedIn()
		s := stream{conn, make(chan struct{})}
		select {
		case c.waiting <- s:
			<-s.done
		case <-ctx.Done():
		}
	}})
	if c.ctx.Err() != nil {
		return // the host has ended it, and knows why
	}
	err = c.ended(err)
	if !errors.Is(err, errLost) {
		c.turnedDown.Store(new(time.Now()))
	}
	c.cancel(err)
}

// hurry ends a connector that takes too long to load its adapter, or then to log in.
func (c *Connector) hurry(loaded <-chan struct{}) {
	select {
	case <-loaded:
	case <-time.After(loadWait):
	case <-c.ctx.Done():
	}
	select {
	case <-c.ready:
	case <-time.After(loginWait):
		c.cancel(fault.New(fault.Unavailable, "The warehouse did not answer a login within %v.", loginWait).
			WithHint("Check the profile's account and host, and this machine's network."))
	case <-c.ctx.Done():
	}
}

// ended describes the end of a connector.
func (c *Connector) ended(err error) error {
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || !e.FromJob {
		return errLost
	}
	cause := untrusted.FromJob(c.screen.Text(untrusted.Agent, untrusted.Message(e)))
	return untrusted.Errorf(fault.Unavailable, "The login to the warehouse failed: %s", cause)
}

var errLost = fault.New(fault.Unavailable, "The container that holds the warehouse's login has ended.").
	WithHint("Try again: a new one is started.")

// Run returns the container's reply to a statement, which is one line. If ctx ends first, it has
// the warehouse stop the statement.
func (c *Connector) Run(ctx context.Context, statement Statement) ([]byte, error) {
	var s stream
	select {
	case s = <-c.waiting:
		defer close(s.done)
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := json.NewEncoder(s).Encode(statement); err != nil {
		return nil, c.lost()
	}
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(cancelWait, func() { _ = s.Close() })
		_, _ = s.Write([]byte{'\n'}) // a second line cancels
	})()
	reply, err := bufio.NewReader(io.LimitReader(s, 2*maxBytes)).ReadBytes('\n')
	if err != nil || c.ctx.Err() != nil { // the host's cause beats the driver's account of it
		return nil, c.lost()
	}
	return reply, nil
}

func (c *Connector) lost() error {
	if cause := context.Cause(c.ctx); cause != nil {
		return cause
	}
	return errLost
}
