package pggate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dbtbox/dbtbox/sandbox/pggate/internal/grammar"
	"github.com/dbtbox/dbtbox/sandbox/pggate/internal/statement"
)

// A session is one client of a read-only job. None of its messages reaches the
// server: only the text of checked statements does.
type session struct {
	gateway  *Gateway
	client   *client
	catalog  *catalog
	inBlock  bool // the client believes that it is in a transaction
	skipping bool // an extended-protocol exchange was refused and awaits its Sync
	rowLimit uint32
}

func (s *session) serve(ctx context.Context) (err error) {
	g := s.gateway
	if s.catalog, err = g.loadCatalog(ctx); err != nil {
		return s.client.fatal(g.unavailable(ctx, err))
	}
	srv, err := g.readers.get(ctx)
	if err != nil {
		return s.client.fatal(g.unavailable(ctx, err))
	}
	s.client.greet(srv.readingStatus, 0)
	g.readers.put(srv)
	if err := s.client.out.Flush(); err != nil {
		return err
	}
	for {
		h, err := readHeader(s.client.in)
		if err != nil || h.kind() == 'X' {
			return err
		}
		if h.kind() == 'Q' && !s.skipping && h.size() <= maxQueryBytes {
			err = s.simpleQuery(ctx, h.size())
		} else {
			err = s.decline(h)
		}
		if err != nil {
			return err
		}
	}
}

// decline skips a message that will not be run, and answers as a server does after an error.
func (s *session) decline(h header) error {
	if !strings.ContainsRune("QPBDECHSFdcf", rune(h.kind())) {
		return s.client.fatal(newProblem("08P01", fmt.Sprintf("protocol violation: unknown message type %q", h.kind())))
	}
	if _, err := io.CopyN(io.Discard, s.client.in, h.size()); err != nil {
		return err
	}
	switch kind := h.kind(); {
	case kind == 'S':
		s.skipping = false
		return s.ready(nil)
	case s.skipping, kind == 'H', kind == 'd', kind == 'c', kind == 'f':
		return nil
	case kind == 'Q':
		return s.ready(s.gateway.exceeded(fmt.Sprintf("the SQL is longer than %d bytes; shorten it, or if it has the rows of seeds as if built, load them with `dbtbox seed`", maxQueryBytes)))
	case kind == 'F':
		return s.ready(refusal("function-call messages are not accepted; send a plain query", ""))
	default:
		s.skipping = true
		s.client.send(&refusal("the extended query protocol is not accepted; send a plain query", "").ErrorResponse)
		return s.client.out.Flush()
	}
}

// ready ends an exchange. A problem is reported and the session goes on; any other error ends it.
func (s *session) ready(err error) error {
	if p, ok := errors.AsType[*problem](err); ok {
		s.client.send(&p.ErrorResponse)
	} else if err != nil {
		return err
	}
	status := byte('I')
	if s.inBlock {
		status = 'T'
	}
	s.client.send(&pgproto3.ReadyForQuery{TxStatus: status})
	return s.client.out.Flush()
}

func (s *session) simpleQuery(ctx context.Context, size int64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watched, err := s.receiveAndAnswer(ctx, cancel, size)
	if err := s.ready(err); err != nil {
		return err
	}
	<-watched
	return nil
}

// receiveAndAnswer reads a Query's body and answers it, calling hungUp if the
// client leaves meanwhile. The client's reader is in use until watched is closed.
func (s *session) receiveAndAnswer(ctx context.Context, hungUp func(), size int64) (watched chan struct{}, err error) {
	if err := s.gateway.queued.Acquire(ctx, size); err != nil {
		return nil, err
	}
	defer s.gateway.queued.Release(size)
	body := make([]byte, size)
	if _, err := io.ReadFull(s.client.in, body); err != nil {
		return nil, err
	}
	watched = make(chan struct{})
	go func() {
		defer close(watched)
		if _, err := s.client.in.Peek(1); err != nil {
			hungUp()
		}
	}()
	var query pgproto3.Query
	if err := query.Decode(body); err != nil || size == 0 {
		return watched, newProblem("08P01", "protocol violation: a query must end at its only NUL")
	}
	return watched, s.answer(ctx, query.String)
}

func (s *session) answer(ctx context.Context, text string) error {
	if s.gateway.login.takesRole(text) { // as every statement does already
		s.client.send(&pgproto3.CommandComplete{CommandTag: []byte("SET")})
		return nil
	}
	statements, err := s.check(ctx, text)
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		s.client.send(&pgproto3.EmptyQueryResponse{})
	}
	for _, st := range statements {
		switch st.Kind {
		case statement.Transaction:
			s.inBlock = st.Opens
		case statement.SetRowLimit:
			s.rowLimit = st.RowLimit
		default:
			err := s.gateway.execute(ctx, s.client, st.SQL, s.rowLimit)
			if p, ok := errors.AsType[*problem](err); ok && p.Position > 0 {
				// The client shows the position in the text that it sent.
				p.Position += int32(utf8.RuneCountInString(text[:st.Offset])) //nolint:gosec // at most maxQueryBytes
			}
			if err != nil {
				return err
			}
			continue
		}
		s.client.send(&pgproto3.CommandComplete{CommandTag: []byte(st.Tag)})
	}
	return nil
}

// check returns the statements of text only if every one of them may run.
func (s *session) check(ctx context.Context, text string) ([]statement.Statement, error) {
	statements, err := statement.Split(ctx, text)
	if e, ok := errors.AsType[*grammar.SyntaxError](err); ok {
		p := newProblem("42601", e.Message)
		p.Position = int32(e.Position) //nolint:gosec // at most maxQueryBytes
		return nil, p
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, refusal("it could not be checked ("+err.Error()+")", text)
	}
	for _, st := range statements {
		switch st.Kind {
		case statement.Transaction, statement.SetRowLimit:
		case statement.Query:
			if reason := s.catalog.objection(st.Uses); reason != "" {
				return nil, refusal(reason, st.SQL)
			}
		default:
			return nil, refusal(st.Reason, st.SQL)
		}
	}
	return statements, nil
}
