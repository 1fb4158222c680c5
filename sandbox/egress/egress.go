// Package egress is a job's only way to other hosts: an HTTP proxy, and a plain
// TCP forwarder, that reach what the operator listed. It knows nothing of
// containers or tunnels, and does not look inside what it carries.
package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// Service is the name by which a container asks for [Proxy.Serve].
const Service = "proxy"

// ErrRefused means that the list does not allow a destination.
var ErrRefused = errors.New("not among the hosts that this job may reach")

const (
	dialTimeout   = 10 * time.Second
	lookupTimeout = 2 * time.Second
	maxRefused    = 100 // the job chooses the names, so their number is bounded
)

// A dialError is the failure to make a connection, as against one that broke.
type dialError struct {
	error
	destination string
}

func (e dialError) Unwrap() error { return e.error }

// Destination is the host:port that was asked for.
func (e dialError) Destination() string { return e.destination }

// Proxy serves the outgoing connections of one job. Its methods may be called concurrently.
type Proxy struct {
	rules    []target
	env      httpproxy.Config
	resolver *net.Resolver // nil, the system's, outside tests

	mu      sync.Mutex
	refused []string
}

// New returns a proxy for entries of the form "host:port" or "*.suffix:port".
// A wildcard covers names at any depth below the suffix, and public addresses only.
// Serve goes on through the proxy of HTTPS_PROXY or HTTP_PROXY, bar NO_PROXY. Forward never does.
func New(hosts []string) (*Proxy, error) {
	p := &Proxy{env: *httpproxy.FromEnvironment()}
	for _, entry := range hosts {
		rule, err := parseRule(entry)
		if err != nil {
			return nil, fmt.Errorf("allowed host %q: %w; write host:port or *.suffix:port", entry, err)
		}
		p.rules = append(p.rules, rule)
	}
	return p, nil
}

// Refused returns the first hundred distinct destinations that were refused, as host:port.
func (p *Proxy) Refused() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refused)
}

// Forward joins conn to hostport, which the list must allow, until both sides
// have finished or ctx ends. It closes conn.
func (p *Proxy) Forward(ctx context.Context, conn net.Conn, hostport string) error {
	defer func() { _ = conn.Close() }()
	far, _, err := p.dial(ctx, "", hostport)
	if err != nil {
		return err
	}
	return join(ctx, conn, conn, far)
}

// dial is the only place that opens a connection. It decides before any DNS look-up, since a look-up
// alone can carry data out. If it returns an upstream, the connection is to that, and speaks plain HTTP.
func (p *Proxy) dial(ctx context.Context, scheme, hostport string) (net.Conn, *upstream, error) {
	t, err := parseTarget(hostport)
	if err != nil {
		return nil, nil, p.refuse(fmt.Sprintf("%.100q", hostport))
	}
	wild := !slices.Contains(p.rules, t)
	if wild && !slices.ContainsFunc(p.rules, t.under) {
		return nil, nil, p.refuse(t.String())
	}
	conn, via, err := p.connect(ctx, scheme, t, wild)
	if errors.Is(err, ErrRefused) {
		return nil, nil, fmt.Errorf("%w (a wildcard entry reaches only public addresses)", p.refuse(t.String()))
	} else if err != nil && ctx.Err() == nil {
		return nil, nil, dialError{err, t.String()}
	}
	return conn, via, err
}

func (p *Proxy) connect(ctx context.Context, scheme string, t target, onlyPublic bool) (conn net.Conn, via *upstream, err error) {
	if via, err = p.upstreamFor(scheme, t); err != nil {
		return nil, nil, err
	} else if via == nil {
		conn, err = p.dialDirectly(ctx, t, onlyPublic)
		return conn, nil, err
	}
	if onlyPublic {
		if err := p.checkPublic(ctx, t); err != nil {
			return nil, nil, err
		}
	}
	if conn, err = via.dial(ctx); err != nil || scheme == "http" {
		return conn, via, err
	}
	conn, err = via.tunnel(ctx, conn, t)
	return conn, nil, err
}

func (p *Proxy) dialDirectly(ctx context.Context, t target, onlyPublic bool) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Resolver: p.resolver}
	// Checked on each address as it is dialled, so a second DNS answer can't differ.
	dialer.Control = func(_, address string, _ syscall.RawConn) error {
		if onlyPublic && !isPublic(address) {
			return ErrRefused
		}
		return nil
	}
	return dialer.DialContext(ctx, "tcp", t.String())
}

// checkPublic refuses a name that has a private address here. It leaves open a name that only the
// host's proxy can look up, as is usual behind one, and a second DNS answer that differs.
func (p *Proxy) checkPublic(ctx context.Context, t target) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, _ := p.resolver.LookupHost(ctx, t.host)
	if slices.ContainsFunc(addresses, func(a string) bool { return !isPublic(target{a, t.port}.String()) }) {
		return ErrRefused
	}
	return nil
}

func (p *Proxy) refuse(name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.refused) < maxRefused && !slices.Contains(p.refused, name) {
		p.refused = append(p.refused, name)
	}
	return dialError{fmt.Errorf("%s is %w", name, ErrRefused), name}
}

// join copies both ways and closes both ends. from reads conn, and may hold bytes read ahead.
func join(ctx context.Context, conn net.Conn, from io.Reader, far net.Conn) error {
	closeBoth := func() {
		_ = conn.Close()
		_ = far.Close()
	}
	defer context.AfterFunc(ctx, closeBoth)()
	var sending sync.WaitGroup
	sending.Go(func() {
		// A client that has finished sending may still be waiting for its answer.
		_, err := io.Copy(far, from)
		if err != nil || closeWrite(far) != nil {
			_ = far.Close()
		}
	})
	_, err := io.Copy(conn, far)
	closeBoth()
	sending.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
