// Package pggate is the Postgres gateway: it ends a job's wire protocol on the
// host, holds the real login, and in a read-only job lets only queries through.
// It knows nothing of containers, tunnels or dbt profiles.
package pggate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dbtbox/dbtbox/sandbox/pggate/internal/statement"
)

// The kinds of fault that [Gateway.Fault] wraps.
var (
	ErrUnavailable = errors.New("the Postgres server is unavailable")
	ErrLimit       = errors.New("a Postgres limit was exceeded")
	ErrTimeout     = errors.New("a Postgres statement timed out")
)

// The limits of a read-only job whose Policy leaves them at zero.
const (
	DefaultStatementTimeout = 5 * time.Minute
	DefaultMaxRows          = 1_000_000
	DefaultMaxBytes         = 256 << 20
)

const (
	maxClients     = 80      // a writing job has one server connection for each
	maxReaders     = 8       // server connections that a read-only job's clients share
	maxQueryBytes  = 2 << 20 // of one message in a read-only job
	maxQueuedBytes = 4 * maxQueryBytes
	maxPooledBytes = 64 << 20 // of SQL that a writing job has on its way to a pooler
)

// Policy is what one job may do. The zero value is read-only, with the default limits.
type Policy struct {
	// Write passes all traffic through. The other fields then have no effect.
	Write bool
	// AllowFunctions lists functions, as name or schema.name, that the operator vouches for.
	AllowFunctions []string
	// The limits hold for each statement.
	StatementTimeout time.Duration
	MaxRows          int
	MaxBytes         int64
}

// Gateway serves the Postgres connections of one job.
type Gateway struct {
	login   Login
	policy  Policy
	readers *pool
	queued  *semaphore.Weighted // bytes of SQL held in memory
	serving sync.WaitGroup
	direct  atomic.Bool // a login has shown that no pooler stands before the server

	mu      sync.Mutex
	closed  bool
	clients map[*client]context.CancelFunc
	fault   error

	catalogMu  sync.Mutex
	catalog    *catalog
	prepareErr error // until a client has been told
}

// New checks its arguments and returns a gateway. It opens no file and no connection.
func New(login Login, policy Policy) (*Gateway, error) {
	if err := login.validate(); err != nil {
		return nil, err
	}
	if policy.StatementTimeout < 0 || policy.MaxRows < 0 || policy.MaxBytes < 0 {
		return nil, errors.New("the Postgres statement timeout, postgres.max_rows and postgres.max_bytes can't be negative")
	}
	policy.AllowFunctions = slices.Clone(policy.AllowFunctions)
	// The server counts the timeout in an int32 of milliseconds, where 0 means none.
	policy.StatementTimeout = min(max(cmp.Or(policy.StatementTimeout, DefaultStatementTimeout), time.Millisecond), math.MaxInt32*time.Millisecond)
	policy.MaxRows = cmp.Or(policy.MaxRows, DefaultMaxRows)
	policy.MaxBytes = cmp.Or(policy.MaxBytes, DefaultMaxBytes)
	queued := int64(maxQueuedBytes)
	if policy.Write {
		queued = maxPooledBytes
	}
	return &Gateway{
		login:   login,
		policy:  policy,
		readers: newPool(login, maxReaders),
		queued:  semaphore.NewWeighted(queued),
		clients: map[*client]context.CancelFunc{},
	}, nil
}

// Serve speaks to one client until it leaves, ctx ends or the gateway closes,
// each of which stops the client's query on the server. It closes conn, and
// returns nil if the client left in good order. Calls may be concurrent.
func (g *Gateway) Serve(ctx context.Context, conn net.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() { _ = conn.Close() }()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	c := newClient(conn)
	count, err := g.admit(c, cancel)
	if err != nil {
		return err
	}
	defer g.dismiss(c)

	if err = c.readStartup(); err != nil {
		return cmp.Or(ctx.Err(), ignoreEOF(err))
	}
	switch {
	case count > maxClients:
		err = c.fatal(g.exceeded(fmt.Sprintf("the job opened more than %d connections; lower its threads", maxClients)))
	case g.policy.Write:
		err = g.passThrough(ctx, c)
	default:
		err = (&session{gateway: g, client: c}).serve(ctx)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), ignoreEOF(err))
	}
	return nil
}

func (g *Gateway) admit(c *client, stop context.CancelFunc) (count int, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return 0, fmt.Errorf("the Postgres gateway: %w", net.ErrClosed)
	}
	g.serving.Add(1)
	g.clients[c] = stop
	return len(g.clients), nil
}

func (g *Gateway) dismiss(c *client) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.clients, c)
	g.serving.Done()
}

// Close stops running queries on the server and closes every connection. It may be called again.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closed = true
	for _, stop := range g.clients {
		stop()
	}
	g.mu.Unlock()
	g.serving.Wait()
	g.readers.closeIdle()
}

// Fault returns the first fault that the gateway itself saw, wrapping
// [ErrUnavailable], [ErrLimit] or [ErrTimeout], or nil. Unlike the job's own
// account it can be trusted. The text of an ErrUnavailable may name the real
// host and files, though never the password: it is for the operator.
func (g *Gateway) Fault() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fault
}

func (g *Gateway) record(fault error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.fault == nil {
		g.fault = fault
	}
}

// Warm builds the SQL parser's tables, which the first read-only statement would otherwise wait for.
func Warm() {
	_, _ = statement.Split(context.Background(), "select 1") // a failure recurs where it can be reported
}

// Precompile does nothing: the SQL parser is compiled into the program.
func Precompile(context.Context, string) error { return nil }

// UseCache does nothing: the SQL parser needs no cache.
func UseCache(string) {}
