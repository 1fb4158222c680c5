package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// newProxy returns a proxy that has no DNS, and counts its attempts to use it.
func newProxy(t *testing.T, hosts ...string) (*Proxy, *atomic.Int32) {
	t.Helper()
	p, err := New(hosts)
	if err != nil {
		t.Fatal(err)
	}
	p.env.HTTPProxy, p.env.HTTPSProxy = "", ""
	var lookups atomic.Int32
	p.resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		lookups.Add(1)
		return nil, errors.New("no DNS in tests")
	}}
	return p, &lookups
}

func connect(t *testing.T, p *Proxy) net.Conn {
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	go func() { _ = p.Serve(t.Context(), far) }()
	return near
}

func ask(t *testing.T, p *Proxy, request string) (status string) {
	t.Helper()
	conn := connect(t, p)
	go func() { _, _ = io.WriteString(conn, request+" HTTP/1.1\r\nHost: localhost\r\n\r\n") }()
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func TestListedHostsAreReached(t *testing.T) {
	for name, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		t.Run(name, func(t *testing.T) {
			origin := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				_, _ = fmt.Fprint(w, r.RequestURI, r.Header.Get("Proxy-Authorization"), " ", len(body))
			}))
			defer origin.Close()
			p, _ := newProxy(t, origin.Listener.Addr().String())
			client := origin.Client()
			transport := client.Transport.(*http.Transport)
			transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy", User: url.User("u")})
			transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return connect(t, p), nil }
			for range 2 {
				resp, err := client.Post(origin.URL+"/a%2Fb?c=d", "", strings.NewReader(strings.Repeat("x", 200_000)))
				if err != nil {
					t.Fatal(err)
				}
				body, err := io.ReadAll(resp.Body)
				if err = errors.Join(err, resp.Body.Close()); err != nil || string(body) != "/a%2Fb?c=d 200000" {
					t.Errorf("%q, %v", body, err)
				}
			}
		})
	}
}

func TestUnlistedHostsAreRefusedByNameWithoutALookUp(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the origin was reached") }))
	defer origin.Close()
	p, lookups := newProxy(t, "hub.test:443", "*.cloud.test:443")
	var want []string
	for _, tc := range [][2]string{
		{"CONNECT hub.test:444", "hub.test:444"},
		{"CONNECT a.hub.test:443", "a.hub.test:443"},
		{"CONNECT cloud.test:443", "cloud.test:443"},
		{"CONNECT xcloud.test:443", "xcloud.test:443"},
		{"CONNECT a.cloud.test:80", "a.cloud.test:80"},
		{"CONNECT *.cloud.test:443", `"*.cloud.test:443"`},
		{"GET http://hub.test:443@other.test/", "other.test:80"},
		{"GET " + origin.URL, origin.Listener.Addr().String()},
	} {
		for range 2 {
			if status := ask(t, p, tc[0]); !strings.HasPrefix(status, "HTTP/1.1 403") || !strings.Contains(status, tc[1]) {
				t.Errorf("%s: %s", tc[0], status)
			}
		}
		want = append(want, tc[1])
	}
	if got := p.Refused(); !slices.Equal(got, want) || lookups.Load() != 0 {
		t.Errorf("Refused() = %v after %d look-ups", got, lookups.Load())
	}
	for _, listed := range []string{"HUB.test.:443", "a.b.cloud.test:443"} {
		before := lookups.Load()
		if status := ask(t, p, "CONNECT "+listed); !strings.HasPrefix(status, "HTTP/1.1 502") || lookups.Load() == before {
			t.Errorf("%s was not looked up: %s", listed, status)
		}
	}
}

func TestAWildcardDoesNotReachLoopback(t *testing.T) {
	origin := httptest.NewServer(http.NotFoundHandler())
	defer origin.Close()
	hostport := strings.Replace(origin.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	p, _ := newProxy(t, hostport)
	if status := ask(t, p, "CONNECT "+hostport); !strings.HasPrefix(status, "HTTP/1.1 200") {
		t.Fatalf("listed by name: %s", status)
	}
	p.rules[0].host = "*host" // no entry says this, but it covers a name that resolves without DNS
	if status := ask(t, p, "CONNECT "+hostport); !strings.HasPrefix(status, "HTTP/1.1 403") {
		t.Errorf("under a wildcard: %s", status)
	}
}

func TestOnlyPublicAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true:  "203.0.113.1 [2001:db8::1]",
		false: "127.0.0.2 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 [::1] [::] [fd00::1] [fe80::1%lo] [::ffff:10.0.0.1] [64:ff9b::a00:1] name",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(address+":1") != want {
				t.Errorf("isPublic(%s) = %t", address, !want)
			}
		}
	}
}

func TestBadRequestsAndEntriesAreRejected(t *testing.T) {
	p, _ := newProxy(t, "hub.test:80")
	for _, request := range []string{"GET /", "GET ftp://hub.test/", "nonsense", "GET http://hub.test/" + strings.Repeat("a", maxHeaderBytes)} {
		if status := ask(t, p, request); !strings.HasPrefix(status, "HTTP/1.1 400") {
			t.Errorf("%.30s: %s", request, status)
		}
	}
	for _, entry := range []string{"", "hub.test", "*:443", "*.:443", "a.*.test:443", "*.0.0.1:80", "https://hub.test", "hub.test:0", "hub.test:https", ":80"} {
		if _, err := New([]string{entry}); err == nil {
			t.Errorf("New accepted %q", entry)
		}
	}
}

func TestForwardCarriesBytesUntilItsContextEnds(t *testing.T) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	go func() {
		if conn, err := l.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	closed, _ := newProxy(t)
	_, far := net.Pipe()
	if err := closed.Forward(t.Context(), far, l.Addr().String()); !errors.Is(err, ErrRefused) {
		t.Errorf("unlisted: %v", err)
	}

	p, _ := newProxy(t, l.Addr().String())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	near, far := net.Pipe()
	done := make(chan error)
	go func() { done <- p.Forward(ctx, far, l.Addr().String()) }()
	_, _ = io.WriteString(near, "ping\n")
	if line, err := bufio.NewReader(near).ReadString('\n'); line != "ping\n" {
		t.Errorf("%q, %v", line, err)
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}
