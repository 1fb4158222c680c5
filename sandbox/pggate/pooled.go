package pggate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dbtbox/dbtbox/sandbox/pggate/internal/grammar"
)

// A pooledWriter relays a writing job's connection to a pooler, where no session can hold
// the login's role and search path. It puts them, as local settings, ahead of the query that
// starts each transaction. The statements of one message share a transaction, so this also
// serves a query that is sent outside one.
type pooledWriter struct {
	gateway *Gateway
	server  *server
	client  *client
	opening []string

	// ready is filled when the server awaits a query, and says whether that needs the opening.
	ready chan bool
	// opened says whether the query that is running was given the opening.
	opened atomic.Bool
}

func newPooledWriter(g *Gateway, s *server, c *client) *pooledWriter {
	w := &pooledWriter{gateway: g, server: s, client: c, opening: setLocal(s.withWatch(g.login.settings())...), ready: make(chan bool, 1)}
	w.ready <- true
	return w
}

// request sends one of the client's messages on.
func (w *pooledWriter) request(ctx context.Context, out *bufio.Writer, h header) error {
	switch h.kind() {
	case 'd', 'c', 'f': // COPY's data
		return relay(out, h, w.client.in)
	case 'Q':
	default:
		return errors.New("behind a pooler, a job with a role or a search_path may send only plain queries")
	}
	if h.size() > maxPooledBytes {
		return w.gateway.exceeded(fmt.Sprintf("behind a pooler, SQL may be at most %d bytes long; shorten it", maxPooledBytes))
	}
	_ = out.Flush() // the server must have all that went before, or it will never be ready
	select {
	case needed := <-w.ready:
		w.opened.Store(needed)
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := w.gateway.queued.Acquire(ctx, h.size()); err != nil {
		return err
	}
	defer w.gateway.queued.Release(h.size())
	var query pgproto3.Query
	if err := readMessage(w.client.in, h, &query); err != nil {
		return err
	}
	query.String = w.prefix() + w.confine(ctx, query.String)
	b, err := query.Encode(nil)
	_, _ = out.Write(b) // a lost server is for the other direction to report
	return err
}

func (w *pooledWriter) prefix() string {
	if w.opened.Load() {
		return script(w.opening)
	}
	return ""
}

// confine returns what to send in place of sql, so that all of it runs with the settings and they end with it.
func (w *pooledWriter) confine(ctx context.Context, sql string) string {
	if w.gateway.login.takesRole(sql) {
		return w.opening[0]
	}
	// The server raises a refusal, so that it fails the transaction as any error does.
	refuse := func(reason string) string {
		return "DO " + literal("BEGIN RAISE feature_not_supported USING MESSAGE = "+literal("dbtbox refused this SQL: "+reason)+"; END")
	}
	switch goesOn, err := grammar.GoesOnAfterTransaction(ctx, sql); {
	case err != nil:
		return refuse(err.Error())
	case goesOn:
		return refuse("behind a pooler, what follows its COMMIT or ROLLBACK would run without the profile's role and search_path; send that part by itself")
	}
	return sql
}

// endsTransaction matches the tag of a statement after which local settings may be gone.
var endsTransaction = regexp.MustCompile(`^(COMMIT|ROLLBACK|PREPARE TRANSACTION)$`)

// replies copies the server's messages, less every trace of the opening.
func (w *pooledWriter) replies() error {
	in, c := w.server.in, w.client
	completed, ended := 0, false // of the query that is running
	for {
		h, err := readHeader(in)
		if err != nil {
			return ignoreEOF(err)
		}
		switch kind := h.kind(); {
		case kind == 'C':
			var m pgproto3.CommandComplete
			err = readMessage(in, h, &m)
			if completed++; !w.opened.Load() || completed > len(w.opening) {
				ended = ended || endsTransaction.Match(m.CommandTag)
				c.send(&m)
			}
		case kind == 'E' && h.size() <= maxErrorBytes:
			var m pgproto3.ErrorResponse
			err = readMessage(in, h, &m)
			m.Position = max(0, m.Position-int32(utf8.RuneCountInString(w.prefix()))) //nolint:gosec // a few names
			if m.Code == "25001" && w.opened.Load() {
				m.Hint = strings.TrimSpace(m.Hint + " Behind a pooler, dbtbox needs a transaction to hold the profile's role and search_path. Use a target that connects directly.")
			}
			c.send(&m)
		case kind == 'Z':
			var m pgproto3.ReadyForQuery
			err = readMessage(in, h, &m)
			c.send(&m)
			select {
			case w.ready <- m.TxStatus == 'I' || m.TxStatus == 'T' && ended:
			default:
				return errors.New("protocol violation: the server answered a query twice")
			}
			completed, ended = 0, false
		default:
			err = relay(c.out, h, in)
		}
		if err == nil && in.Buffered() == 0 {
			err = c.out.Flush()
		}
		if err != nil {
			return err
		}
	}
}

// readMessage reads the body that follows h into m.
func readMessage(r io.Reader, h header, m pgproto3.Message) error {
	if h.size() == 0 {
		return fmt.Errorf("protocol violation: an empty message of type %q", h.kind())
	}
	body := make([]byte, h.size())
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return m.Decode(body)
}
