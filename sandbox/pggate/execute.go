package pggate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// timeoutGrace is how long the server has to enforce the statement timeout
	// before the gateway does. A function can trap the server's cancellation.
	timeoutGrace = time.Second
	// maxErrorBytes bounds a server's error, which can quote a value of any size.
	maxErrorBytes = 16 << 10
)

// errTorn means that the client has part of a message, so nothing more can be said to it.
var errTorn = errors.New("the result broke off within a message")

// execute runs one checked query in a read-only transaction that it rolls back,
// and streams the result to c.
func (g *Gateway) execute(ctx context.Context, c *client, sql string, rowLimit uint32) error {
	s, err := g.readers.get(ctx)
	if err != nil {
		return g.unavailable(ctx, err)
	}
	limited, cancel := context.WithTimeout(ctx, g.policy.StatementTimeout+timeoutGrace)
	defer cancel()
	disarm := context.AfterFunc(limited, s.abort)

	x := exchange{gateway: g, server: s, client: c, started: time.Now()}
	err = x.run(sql, rowLimit)
	if disarm() && err == nil {
		g.readers.put(s)
	} else {
		g.readers.discard(s)
	}

	var outcome error
	switch p, isProblem := errors.AsType[*problem](err); {
	case err == nil:
		return x.failure
	case isProblem:
		return p
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		outcome = g.timedOut()
	default:
		g.readers.closeIdle() // they went the same way
		outcome = g.unavailable(ctx, err)
	}
	if errors.Is(err, errTorn) {
		return err
	}
	return outcome
}

// An exchange is one statement's round trip.
type exchange struct {
	gateway *Gateway
	server  *server
	client  *client
	started time.Time

	rows    int
	bytes   int64
	failure error // the statement's own error, which leaves the connection usable
}

// request encodes the whole exchange. Up to the Sync, the server skips all that
// follows an error, so the query can't run without its preamble; and it takes
// only one statement in a Parse, whatever the parser here believed.
func request(preamble []string, sql string, rowLimit uint32) (b []byte, err error) {
	var messages []pgproto3.FrontendMessage
	for _, step := range preamble {
		messages = append(messages, &pgproto3.Parse{Query: step}, &pgproto3.Bind{}, &pgproto3.Execute{})
	}
	for _, m := range append(messages,
		&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: rowLimit},
		&pgproto3.Sync{},
		&pgproto3.Query{String: "ROLLBACK"},
	) {
		if b, err = m.Encode(b); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// run returns nil only if the connection is idle again.
func (x *exchange) run(sql string, rowLimit uint32) error {
	preamble := x.server.beginReading(x.gateway.login, x.gateway.policy.StatementTimeout)
	b, err := request(preamble, sql, rowLimit)
	if err != nil {
		return err
	}
	if _, err := x.server.pg.Conn().Write(b); err != nil {
		return err
	}
	completed, rollingBack := 0, false
	for {
		h, err := readHeader(x.server.in)
		if err != nil {
			return err
		}
		switch kind := h.kind(); {
		case kind == 'E':
			err = x.readError(h)
		case kind == 'Z' && rollingBack:
			if status, err := x.server.in.ReadByte(); err != nil || status != 'I' {
				return errors.Join(errors.New("the server did not roll back"), err)
			}
			return nil
		case kind == 'Z':
			rollingBack = true
			err = x.skip(h)
		case rollingBack:
			err = x.skip(h)
		case kind == 'C' && completed < len(preamble):
			completed++
			err = x.skip(h)
		case kind == 's': // suspended at the row limit; the rollback drops the rest
			x.client.send(&pgproto3.CommandComplete{CommandTag: fmt.Appendf(nil, "SELECT %d", x.rows)})
		case kind == 'T', kind == 'D', kind == 'N', kind == 'C':
			err = x.forward(h)
		default:
			err = x.skip(h)
		}
		if err != nil {
			return err
		}
	}
}

func (x *exchange) skip(h header) error {
	_, err := io.CopyN(io.Discard, x.server.in, h.size())
	return err
}

// forward streams a message to the client, if its header shows that it fits the limits.
func (x *exchange) forward(h header) error {
	policy := x.gateway.policy
	if h.kind() == 'D' {
		x.rows++
	}
	if x.rows > policy.MaxRows {
		return x.gateway.exceeded(fmt.Sprintf("a statement returned more than %d rows; narrow it or raise postgres.max_rows", policy.MaxRows))
	}
	if x.bytes += h.size(); x.bytes > policy.MaxBytes {
		return x.gateway.exceeded(fmt.Sprintf("a statement returned more than %d bytes; narrow it or raise postgres.max_bytes", policy.MaxBytes))
	}
	if err := relay(x.client.out, h, x.server.in); err != nil {
		return fmt.Errorf("%w: %w", errTorn, err)
	}
	return nil
}

func (x *exchange) readError(h header) error {
	body := make([]byte, min(h.size(), maxErrorBytes))
	if _, err := io.ReadFull(x.server.in, body); err != nil {
		return err
	}
	if cut := h.size() - int64(len(body)); cut > 0 {
		if _, err := io.CopyN(io.Discard, x.server.in, cut); err != nil {
			return err
		}
		body = append(body, 0, 0, 0) // ends the field, wherever it was cut, and the message
	}
	var p problem
	if err := p.Decode([]byte(strings.ToValidUTF8(string(body), ""))); err != nil {
		return err
	}
	switch {
	case p.SeverityUnlocalized == "FATAL" || p.SeverityUnlocalized == "PANIC":
		return fmt.Errorf("%s (SQLSTATE %s)", p.Message, p.Code)
	case p.Code == "57014" && time.Since(x.started) >= x.gateway.policy.StatementTimeout:
		x.failure = x.gateway.timedOut()
	default:
		x.failure = &p
	}
	return nil
}
