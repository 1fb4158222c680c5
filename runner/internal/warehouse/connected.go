package warehouse

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/connector"
	"github.com/dbtbox/dbtbox/runner/internal/identity"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/sandbox/wire"
)

const (
	// statementService takes one request, as a line of JSON, and answers with one line.
	statementService = "statement"
	// maxStatement bounds that line, and maxStatements how many a job has under way.
	maxStatement  = 4 << 20
	maxStatements = 4
)

// A connected warehouse is a remote one whose login a connector holds, so that the job has none.
type connected struct{ remote }

func (c *connected) Setup() protocol.WarehouseSetup {
	return protocol.WarehouseSetup{Kind: "connected", Profile: c.target.Public}
}

func (c *connected) Enforcement() string {
	ours := "parses as one statement that only reads"
	if c.opts.Restricted {
		ours = "is one statement that seems only to read"
	}
	return fmt.Sprintf("A second container holds the login, and sends only SQL that %s. %s The job's container has no network and no credentials.",
		ours, c.secondCheck())
}

// secondCheck says what stops a write that the connector's parser takes for a read.
func (c *connected) secondCheck() string {
	first := map[string]string{
		"snowflake": "Snowflake must first describe each query as a SELECT.",
		"bigquery":  "A dry run must first find each query to be a SELECT, within the ceiling on bytes.",
	}[c.target.Type]
	switch {
	case c.opts.Restricted:
		return strings.TrimSpace(fmt.Sprintf("%s The grants of the target %q are the last check.", first, c.target.Name))
	case first != "":
		return first
	case c.target.Type == "redshift" || c.target.Type == "trino":
		return "Each runs in a read-only transaction, which is rolled back."
	}
	return "dbtbox knows of no check that this warehouse makes, so only a read_target's grants would add a second one."
}

func (c *connected) Open(ctx context.Context, job Job) (Access, error) {
	l, err := c.logIn(job.Identities(), identity.Connector)
	if err != nil {
		return nil, err
	}
	to, err := job.Connector(ctx, connector.Login{
		Key: l.Key, Secrets: l.Secrets, Ready: l.Ready,
		Services: func(holder connector.Holder) wire.Handler { return l.tunnel(holder).Serve },
	})
	if err != nil {
		return nil, err
	}
	a := &connectedAccess{
		connector: to, turns: make(chan struct{}, maxStatements),
		terms: connector.Statement{Job: job.ID(), Timeout: max(int(c.opts.Timeout.Seconds()), 1), Restricted: c.opts.Restricted},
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
	} else if err != nil || json.Unmarshal(line, &statement.Request) != nil {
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
