package pggate

import (
	"bufio"
	"context"
	"errors"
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
}

func connect(ctx context.Context, login Login, setup ...string) (*server, error) {
	pg, err := login.open(ctx, setup...)
	if err != nil {
		return nil, err
	}
	return &server{pg: pg, in: bufio.NewReaderSize(pg.Conn(), bufferSize)}, nil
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
		_ = s.pg.Conn().Close()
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
	// The first setting makes the server read a string's end where the parser here does.
	// The second is one that psycopg2 would otherwise ask for.
	s, err := connect(ctx, p.login, "SET standard_conforming_strings = on", "SET DateStyle = ISO")
	if err != nil {
		<-p.slots
		return nil, err
	}
	if s.pg.ParameterStatus("standard_conforming_strings") != "on" || s.pg.ParameterStatus("client_encoding") != "UTF8" {
		p.discard(s)
		return nil, errors.New("the server does not confirm standard_conforming_strings and UTF8, so statements can't be checked")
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
