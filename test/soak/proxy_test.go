package soak

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"sync"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// proxiedEngine returns the usual engine, behind a socket that can be cut. Others use that engine,
// so it is never stopped itself.
func proxiedEngine(t *testing.T) *engine {
	t.Helper()
	api := harness.ConnectEngine(t, "")

	socket := filepath.Join(t.TempDir(), "engine.sock")
	var cut context.CancelFunc
	var work sync.WaitGroup
	e := &engine{host: "unix://" + socket, api: api}
	e.start = func() {
		listener, err := net.Listen("unix", socket)
		harness.Must(t, err)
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
