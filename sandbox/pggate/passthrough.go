package pggate

import (
	"bufio"
	"context"
	"io"
)

// passThrough gives a writing job's client a server connection of its own.
func (g *Gateway) passThrough(ctx context.Context, c *client) error {
	s, err := connect(ctx, g.login)
	if err != nil {
		return c.fatal(g.unavailable(ctx, err))
	}
	defer s.abort()
	defer context.AfterFunc(ctx, s.abort)()
	// The process id is the real one, because dbt cancels with pg_terminate_backend.
	c.greet(s, s.pg.PID())
	if err := c.out.Flush(); err != nil {
		return err
	}

	// Each direction reports before it ends the other, so the first report is the cause.
	type ending struct {
		byServer bool
		err      error
	}
	endings := make(chan ending, 2)
	go func() { endings <- ending{false, forwardRequests(s, c)} }()
	go func() {
		_, err := io.Copy(c.conn, s.in)
		endings <- ending{true, err}
	}()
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
	_ = c.conn.Close()
	<-endings
	return first.err
}

// forwardRequests copies the client's messages up to its Terminate, for which it returns nil.
func forwardRequests(s *server, c *client) error {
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
		if err := relay(out, h, c.in); err != nil {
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
