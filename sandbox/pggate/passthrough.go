package pggate

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
)

// passThrough gives a writing job's client a server connection of its own.
func (g *Gateway) passThrough(ctx context.Context, c *client) error {
	s, err := g.connectWriter(ctx)
	if err != nil {
		return c.fatal(g.unavailable(ctx, err))
	}
	defer s.abort()
	defer context.AfterFunc(ctx, s.abort)()
	// The process id is the real one, because dbt cancels with pg_terminate_backend.
	c.greet(s.pg.ParameterStatus, s.pg.PID())
	if err := c.out.Flush(); err != nil {
		return err
	}

	// Each direction reports before it ends the other, so the first report is the cause.
	type ending struct {
		byServer bool
		err      error
	}
	request := func(out *bufio.Writer, h header) error { return relay(out, h, c.in) }
	replies := func() error {
		_, err := io.Copy(c.conn, s.in)
		return err
	}
	relaying, stop := context.WithCancel(ctx)
	defer stop()
	if s.pooled && len(g.login.settings()) > 0 {
		w := newPooledWriter(g, s, c)
		request = func(out *bufio.Writer, h header) error { return w.request(relaying, out, h) }
		replies = w.replies
	}
	endings := make(chan ending, 2)
	go func() { endings <- ending{false, forwardRequests(s, c, request)} }()
	go func() { endings <- ending{true, replies()} }()
	first := <-endings
	switch {
	case first.byServer && ctx.Err() == nil:
		g.probe(ctx)
		s.abort()
	case first.err == nil:
		s.close()
	default:
		s.abort()
	}
	stop()
	_ = c.conn.Close()
	<-endings
	return first.err
}

// connectWriter logs in for a writing job. A session that is the job's own is set up as dbt
// sets it up. One that a pooler shares is left alone.
func (g *Gateway) connectWriter(ctx context.Context) (*server, error) {
	var options []func(*pgconn.Config)
	if path := g.login.SearchPath; path != "" {
		if !g.direct.Load() {
			s, err := connect(ctx, g.login)
			if err != nil || s.pooled {
				return s, err
			}
			s.close()
			g.direct.Store(true)
		}
		// Given at the login, it is also what RESET goes back to.
		options = append(options, func(c *pgconn.Config) { c.RuntimeParams["search_path"] = path })
	}
	s, err := connect(ctx, g.login, options...)
	if err != nil || s.pooled {
		return s, err
	}
	var sql string
	for _, setting := range s.withWatch(g.login.settings()) {
		sql += "SET " + setting + ";"
	}
	if err := cmp.Or(s.pg.Exec(ctx, sql).Close(), s.pg.SyncConn(ctx)); err != nil {
		s.abort()
		return nil, err
	}
	return s, nil
}

// forwardRequests hands the client's messages to forward, up to its Terminate, for which it returns nil.
func forwardRequests(s *server, c *client, forward func(*bufio.Writer, header) error) error {
	out := bufio.NewWriterSize(s.pg.Conn(), bufferSize)
	for {
		h, err := readHeader(c.in)
		if err != nil {
			return err
		}
		if h.kind() == 'X' {
			_ = out.Flush()
			return nil
		}
		if err := forward(out, h); err != nil {
			return err
		}
		if c.in.Buffered() == 0 {
			_ = out.Flush() // a lost server is for the other direction to report
		}
	}
}

// probe tells a server that went away from a session that was ended on purpose, as by dbt's --fail-fast.
func (g *Gateway) probe(ctx context.Context) {
	s, err := connect(ctx, g.login)
	if err != nil {
		_ = g.unavailable(ctx, err)
		return
	}
	s.close()
}
