package egress

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
)

const maxHeaderBytes = 64 << 10

// Serve acts as an HTTP proxy on conn for one request: a CONNECT, or plain HTTP
// with an absolute URL. A destination that is not listed gets a 403, and the
// error wraps [ErrRefused]. Serve closes conn.
func (p *Proxy) Serve(ctx context.Context, conn net.Conn) error {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	limit := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	in := bufio.NewReader(limit)
	req, err := http.ReadRequest(in)
	if err != nil {
		if limit.N == maxHeaderBytes {
			return ctx.Err() // the client left without a word
		}
		answer(conn, http.StatusBadRequest, "dbtbox could not read this request, or its header is over 64 KiB")
		return fmt.Errorf("read a proxy request: %w", err)
	}
	limit.N = math.MaxInt64

	if req.Method == http.MethodTrace {
		answer(conn, http.StatusMethodNotAllowed, "dbtbox passes on no TRACE, whose answer could hold a proxy's login")
		return errors.New("a request was a TRACE")
	}
	scheme, hostport := "https", req.URL.Host
	if req.Method != http.MethodConnect {
		if req.URL.Scheme != "http" {
			answer(conn, http.StatusBadRequest, "dbtbox is a proxy: send CONNECT or an absolute http:// URL")
			return errors.New("a request was neither CONNECT nor for an http:// URL")
		}
		scheme, hostport = "http", net.JoinHostPort(req.URL.Hostname(), cmp.Or(req.URL.Port(), "80"))
	}
	far, via, err := p.dial(ctx, scheme, hostport)
	if errors.Is(err, ErrRefused) {
		answer(conn, http.StatusForbidden, "dbtbox refused this connection: "+err.Error())
		return err
	} else if err != nil {
		answerUnreached(conn, hostport, err)
		return err
	}
	defer func() { _ = far.Close() }()

	if req.Method != http.MethodConnect {
		err := exchange(ctx, conn, req, far, via)
		if _, ok := errors.AsType[upstreamError](err); ok {
			answerUnreached(conn, hostport, err)
			return dialError{err, hostport}
		}
		return err
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return err
	}
	return join(ctx, conn, in, far)
}

// exchange relays one request and its response. Both say "Connection: close",
// because the client's next request may be for another host. via is nil, unless far is a proxy.
func exchange(ctx context.Context, conn net.Conn, req *http.Request, far net.Conn, via *upstream) error {
	defer context.AfterFunc(ctx, func() { _ = far.Close() })()
	dropHopHeaders(req.Header)
	req.Close = true
	// Sent alongside, as a server may answer before it has the body. Closing both ends stops it.
	go func() {
		if via != nil {
			_ = via.send(req, far)
		} else {
			_ = req.Write(far)
		}
	}()

	limit := &io.LimitedReader{R: far}
	in := bufio.NewReader(limit)
	for {
		limit.N = maxHeaderBytes
		resp, err := http.ReadResponse(in, req)
		if err != nil {
			answer(conn, http.StatusBadGateway, "dbtbox got no HTTP answer from "+req.URL.Host)
			return err
		}
		limit.N = math.MaxInt64
		if via != nil {
			if err := via.screen(resp); err != nil {
				return err
			}
		}
		final := resp.StatusCode >= http.StatusOK
		dropHopHeaders(resp.Header)
		resp.Close = final
		if err := errors.Join(resp.Write(conn), resp.Body.Close()); err != nil || final {
			return err
		}
	}
}

func dropHopHeaders(h http.Header) {
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Upgrade"} {
		h.Del(name)
	}
}

// answerUnreached gives the cause only if that is the host's proxy. Another may tell of the host's network.
func answerUnreached(conn net.Conn, hostport string, err error) {
	message := "dbtbox could not reach " + hostport
	if cause, ok := errors.AsType[upstreamError](err); ok {
		message += ": " + cause.Error()
	}
	answer(conn, http.StatusBadGateway, message)
}

// answer puts message in the status line too, which is all that clients show of a failed CONNECT.
func answer(conn net.Conn, status int, message string) {
	resp := http.Response{
		StatusCode: status, Status: message, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}},
		ContentLength: int64(len(message) + 1),
		Body:          io.NopCloser(strings.NewReader(message + "\n")),
	}
	_ = resp.Write(conn)
}
