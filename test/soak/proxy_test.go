package soak

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// proxiedEngine returns the usual engine, behind a socket that can be cut. Others use that engine,
// so it is never stopped itself.
func proxiedEngine(t *testing.T) *engine {
	t.Helper()
	usual, err := docker.Connect(os.Getenv("DBTBOX_ENGINE_HOST"))
	must(t, err)
	defer usual.Close()
	api := connectEngine(t, usual.Endpoint().Host)
	if _, err := api.Ping(t.Context()); err != nil {
		t.Fatalf("this test needs an engine and the job image; run `make setup`: %v", err)
	}

	socket := filepath.Join(t.TempDir(), "engine.sock")
	var cut context.CancelFunc
	var work sync.WaitGroup
	e := &engine{host: "unix://" + socket, api: api}
	e.start = func() {
		listener, err := net.Listen("unix", socket)
		must(t, err)
		var ctx context.Context
		ctx, cut = context.WithCancel(context.Background())
		context.AfterFunc(ctx, func() { listener.Close() })
		work.Go(func() {
			defer listener.Close() // it returns once the socket's file is gone
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				work.Go(func() { relay(ctx, conn, api.Dialer()) })
			}
		})
	}
	e.stop = func() {
		cut()
		work.Wait()
	}
	e.start()
	t.Cleanup(e.stop)
	return e
}

// relay joins conn to the engine until either side closes or ctx ends.
func relay(ctx context.Context, conn net.Conn, dial func(context.Context) (net.Conn, error)) {
	defer conn.Close()
	upstream, err := dial(ctx)
	if err != nil {
		return
	}
	defer upstream.Close()
	ctx, done := context.WithCancel(ctx)
	defer done()
	pump := func(to, from net.Conn) {
		defer done()
		_, _ = io.Copy(to, from) // the peers see any failure as a closed connection
	}
	go pump(conn, upstream)
	go pump(upstream, conn)
	<-ctx.Done()
}
