package warehouse

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/connector"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/sandbox/wire"
)

const (
	// statementService takes one statement, as a line of JSON, and answers with one line.
	statementService = "statement"
	// maxStatement bounds that line, and maxStatements how many a job has under way.
	maxStatement  = 4 << 20
	maxStatements = 4
)

// hasGuard reports whether the connector can check an adapter's statements.
func hasGuard(adapter string) bool { return adapter == "snowflake" }

// A connected warehouse is a remote one whose login a connector holds, so that the job has none.
type connected struct{ remote }

func (c *connected) Setup() protocol.WarehouseSetup {
	return protocol.WarehouseSetup{Kind: "connected", Profile: c.target.Public}
}

func (c *connected) Enforcement() string {
	return "A second container holds the login. It sends a statement only if that parses as one SELECT, SHOW or DESCRIBE, " +
		"and a SELECT only once Snowflake has described it as one. The job's container has no network and no credentials."
}

func (c *connected) Open(ctx context.Context, job Job) (Access, error) {
	login, secrets, err := c.logIn()
	if err != nil {
		return nil, err
	}
	to, err := job.Connector(ctx, connector.Login{
		Key: fmt.Sprintf("%x", sha256.Sum256(login.login)), Secrets: secrets,
		Services: func(abort func(error)) wire.Handler {
			login.abort = abort
			return login.Serve
		},
	})
	if err != nil {
		return nil, err
	}
	a := &connectedAccess{
		connector: to, turns: make(chan struct{}, maxStatements),
		terms: connector.Statement{Tag: "dbtbox " + job.ID(), Timeout: max(int(c.opts.Timeout.Seconds()), 1)},
	}
	a.ctx, a.cancel = context.WithCancel(ctx)
	return a, nil
}

type connectedAccess struct {
	connector *connector.Connector
	terms     connector.Statement
	turns     chan struct{}
	ctx       context.Context // ends with the access
	cancel    context.CancelFunc

	mu    sync.Mutex
	fault error
}

// Serve takes a whole statement and then a whole reply, so a job that stalls holds up no other.
func (a *connectedAccess) Serve(_ context.Context, service string, conn net.Conn) {
	if service != statementService {
		return
	}
	select {
	case a.turns <- struct{}{}:
		defer func() { <-a.turns }()
	case <-a.ctx.Done():
		return
	}
	defer context.AfterFunc(a.ctx, func() { _ = conn.Close() })()

	statement := a.terms
	line, err := bufio.NewReader(io.LimitReader(conn, maxStatement)).ReadBytes('\n')
	if len(line) == maxStatement {
		a.record(fault.New(fault.LimitExceeded, "A statement is longer than the connector's limit of %d MiB.", maxStatement>>20))
		return
	} else if err != nil || json.Unmarshal(line, &statement.SQL) != nil {
		return
	}
	reply, err := a.connector.Run(a.ctx, statement)
	a.record(err)
	_, _ = conn.Write(reply) // the job may have gone
}

func (a *connectedAccess) record(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.fault == nil {
		a.fault = err
	}
}

func (a *connectedAccess) Fault() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.fault
}

func (*connectedAccess) Commit() error { return nil }

// Close waits until the warehouse has stopped the job's statements, as the process may end next.
func (a *connectedAccess) Close() error {
	a.cancel()
	for range maxStatements {
		a.turns <- struct{}{}
	}
	return nil
}
