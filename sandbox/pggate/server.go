package pggate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// hangUpTimeout bounds the last words to a server that may no longer answer.
const hangUpTimeout = 3 * time.Second

// A server is one logged-in connection. pgconn opens and cancels; statements are written and read raw.
type server struct {
	pg    *pgconn.PgConn
	in    *bufio.Reader
	ended sync.Once

	pooled  bool // a pooler answered, so each transaction may run in another session, which others share
	watches bool // the server takes watchClient
}

// watchClient makes the server end a query by itself when dbtbox is killed. Servers
// before version 14, and those on some systems, reject it.
const watchClient = "client_connection_check_interval = 1000"

// connect logs in and sees that the login may take its role. It changes nothing in the session.
func connect(ctx context.Context, login Login, options ...func(*pgconn.Config)) (*server, error) {
	config, err := login.config()
	if err != nil {
		return nil, err
	}
	for _, option := range options {
		option(config)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*config.ConnectTimeout) // logging in, then probing
	defer cancel()
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &server{pg: pg, in: bufio.NewReaderSize(pg.Conn(), bufferSize)}
	if err := s.probe(ctx, login); err != nil {
		_ = pg.Close(ctx)
		return nil, err
	}
	return s, nil
}

// probe learns what kind of server this is. The statements of one message share a transaction.
func (s *server) probe(ctx context.Context, login Login) error {
	results, err := s.pg.Exec(ctx, script(setLocal(login.settings()...))+"SELECT pg_catalog.pg_backend_pid()").ReadAll()
	if err != nil {
		return err
	}
	// A pooler has no one process to name at the login, so it makes a number up.
	s.pooled = !slices.ContainsFunc(results, func(r *pgconn.Result) bool {
		return len(r.Rows) == 1 && len(r.Rows[0]) == 1 && string(r.Rows[0][0]) == fmt.Sprint(s.pg.PID())
	})
	err = s.pg.Exec(ctx, script(setLocal(watchClient))+"SELECT 1").Close()
	if _, rejected := errors.AsType[*pgconn.PgError](err); err != nil && !rejected {
		return err
	}
	s.watches = err == nil
	return s.pg.SyncConn(ctx)
}

// close ends a connection on which nothing is running.
func (s *server) close() {
	s.ended.Do(func() {
		conn := s.pg.Conn()
		_ = conn.SetDeadline(time.Now().Add(hangUpTimeout))
		_, _ = conn.Write([]byte{'X', 0, 0, 0, 4})
		_ = conn.Close()
	})
}

// abort ends a connection and whatever runs on it. Every caller waits until that is done.
func (s *server) abort() {
	s.ended.Do(func() {
		// It is closed last, because a pooler passes on a cancellation only for a client that it still has.
		conn := s.pg.Conn()
		defer func() { _ = conn.Close() }()
		_ = conn.SetDeadline(time.Now())
		ctx, cancel := context.WithTimeout(context.Background(), hangUpTimeout)
		defer cancel()
		_ = s.pg.CancelRequest(ctx) // if it is lost, the server still finds the socket closed
	})
}

// A pool lends a read-only job's server connections for one statement at a
// time. Sharing is safe because each statement is rolled back, settings included.
type pool struct {
	login Login
	slots chan struct{}
	idle  chan *server
}

func newPool(login Login, size int) *pool {
	return &pool{login, make(chan struct{}, size), make(chan *server, size)}
}

func (p *pool) get(ctx context.Context) (*server, error) {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case s := <-p.idle:
		return s, nil
	default:
	}
	s, err := connect(ctx, p.login)
	if err != nil {
		<-p.slots
		return nil, err
	}
	if s.pg.ParameterStatus("client_encoding") != "UTF8" {
		p.discard(s)
		return nil, errors.New("the server does not confirm UTF8, so statements can't be checked")
	}
	return s, nil
}

func (p *pool) put(s *server) {
	p.idle <- s
	<-p.slots
}

func (p *pool) discard(s *server) {
	s.abort()
	<-p.slots
}

func (p *pool) closeIdle() {
	for {
		select {
		case s := <-p.idle:
			s.close()
		default:
			return
		}
	}
}
