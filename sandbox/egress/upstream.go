package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// An upstream is the proxy that the host's environment names. Its address may hold a login, and
// jobs read our errors, so those call it by its variable.
type upstream struct {
	variable string
	url      *url.URL
}

// upstreamFor returns nil if t is reached directly. scheme is "http", "https", or "" for plain TCP,
// which no driver sends through a proxy.
func (p *Proxy) upstreamFor(scheme string, t target) (*upstream, error) {
	address := map[string]string{"http": p.env.HTTPProxy, "https": p.env.HTTPSProxy}[scheme]
	// httpproxy would take an address that it can't read for none, so it is asked only about NO_PROXY.
	exempt := httpproxy.Config{HTTPProxy: "proxy", NoProxy: p.env.NoProxy}
	if via, _ := exempt.ProxyFunc()(&url.URL{Scheme: "http", Host: t.String()}); via == nil || address == "" {
		return nil, nil
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u := &upstream{variable: strings.ToUpper(scheme) + "_PROXY"}
	var err error
	if u.url, err = url.Parse(address); err != nil || u.url.Hostname() == "" || strings.Trim(u.url.Path, "/")+u.url.RawQuery+u.url.Fragment != "" ||
		u.url.Scheme != "http" && u.url.Scheme != "https" {
		return nil, u.errorf("is not an http:// or https:// address, with any login percent-encoded")
	}
	return u, nil
}

// An upstreamError is safe to show to a job.
type upstreamError string

func (e upstreamError) Error() string { return string(e) }

func (u *upstream) errorf(format string, args ...any) error {
	return upstreamError("the proxy in " + u.variable + " " + fmt.Sprintf(format, args...))
}

// dial connects to the proxy itself.
func (u *upstream) dial(ctx context.Context) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if u.url.Scheme == "https" {
		conn, err = (&tls.Dialer{NetDialer: dialer}).DialContext(ctx, "tcp", net.JoinHostPort(u.url.Hostname(), cmp.Or(u.url.Port(), "443")))
	} else {
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(u.url.Hostname(), cmp.Or(u.url.Port(), "80")))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, u.errorf("has a certificate that this machine does not trust")
	} else if err != nil {
		return nil, u.errorf("does not answer")
	}
	return conn, nil
}

// tunnel has the proxy join conn to t.
func (u *upstream) tunnel(ctx context.Context, conn net.Conn, t target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.String()}, Host: t.String(), Header: http.Header{}}
	u.logIn(req)
	_ = req.Write(conn) // if this fails, so does the read
	in := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	resp, err := http.ReadResponse(in, req) //nolint:bodyclose // What follows the header is the tunnel's.
	if err != nil {
		_ = conn.Close()
		return nil, u.errorf("gave no HTTP answer")
	} else if resp.StatusCode/100 != 2 {
		_ = conn.Close()
		return nil, u.refusal(resp.StatusCode)
	}
	return readAhead{conn, io.MultiReader(io.LimitReader(in, int64(in.Buffered())), conn)}, nil
}

func (u *upstream) logIn(req *http.Request) {
	if user := u.url.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
}

// refusal quotes nothing of the proxy's answer, which may quote the request and its login.
func (u *upstream) refusal(status int) error {
	if status == http.StatusProxyAuthRequired {
		return u.errorf("wants a login, or another one (407)")
	}
	return u.errorf("answered %d %s", status, http.StatusText(status))
}

// send passes a plain HTTP request to the proxy.
func (u *upstream) send(req *http.Request, conn net.Conn) error {
	u.logIn(req)
	return req.WriteProxy(conn)
}

// screen keeps the login out of the answer to a plain HTTP request, since an error page may quote it.
func (u *upstream) screen(resp *http.Response) error {
	if resp.StatusCode == http.StatusProxyAuthRequired {
		return u.refusal(resp.StatusCode)
	}
	if resp.StatusCode >= http.StatusBadRequest && u.url.User != nil {
		resp.Body, resp.ContentLength, resp.TransferEncoding = http.NoBody, 0, nil
		resp.Header.Del("Content-Encoding")
	}
	return nil
}

// A readAhead is a connection of which a part has been read already.
type readAhead struct {
	net.Conn
	from io.Reader
}

func (c readAhead) Read(p []byte) (int, error) { return c.from.Read(p) }

func (c readAhead) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
