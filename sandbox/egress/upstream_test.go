package egress

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"
)

func TestTheHostsProxyCarriesOnlyWhatIsListedAndItsLoginStaysHere(t *testing.T) {
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("me:s3cr#t"))
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasPrefix(r.Host, "hub.test") && r.Host != "a.cloud.test:443" || r.Method == http.MethodTrace:
			t.Errorf("the proxy was asked to %s %s", r.Method, r.RequestURI)
		case r.Header.Get("Proxy-Authorization") != login:
			http.Error(w, fmt.Sprint(r.Header), http.StatusProxyAuthRequired)
		case r.URL.Path == "/absent":
			http.Error(w, fmt.Sprint(r.Header), http.StatusNotFound)
		default:
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\ncarried ", r.RequestURI)
			_ = conn.Close()
		}
	}))
	defer company.Close()
	at := company.Listener.Addr().String()
	good := "http://me:s3cr%23t@" + at

	for _, tc := range []struct{ env, request, want string }{
		{"HTTPS_PROXY=" + good, "CONNECT hub.test:443", "carried hub.test:443"},
		{"https_proxy=me:s3cr%23t@" + at, "CONNECT a.cloud.test:443", "carried a.cloud.test:443"},
		{"HTTP_PROXY=" + good, "GET http://hub.test/a?b", "carried http://hub.test/a?b"},
		{"http_proxy=" + good, "GET http://hub.test/absent", "404 Not Found"},
		{"HTTP_PROXY=" + good, "TRACE http://hub.test/", "405"},
		{"HTTPS_PROXY=" + good, "CONNECT other.test:443", "403"},
		{"HTTP_PROXY=" + good, "GET http://other.test/", "403"},
		{"HTTP_PROXY=" + good, "CONNECT hub.test:443", "could not reach hub.test:443\r"},
		{"HTTPS_PROXY=" + good + " no_proxy=a.test,.cloud.test", "CONNECT a.cloud.test:443", "could not reach a.cloud.test:443\r"},
		{"HTTPS_PROXY=" + good + " NO_PROXY=*", "CONNECT hub.test:443", "could not reach hub.test:443\r"},
		{"HTTPS_PROXY=http://me:s3cr@" + at, "CONNECT hub.test:443", "HTTPS_PROXY wants a login"},
		{"HTTP_PROXY=http://me:s3cr@" + at, "GET http://hub.test/", "HTTP_PROXY wants a login"},
		{"HTTPS_PROXY=http://me:s3cr#t@" + at, "CONNECT hub.test:443", "percent-encoded"},
		{"HTTPS_PROXY=socks5://" + at, "CONNECT hub.test:443", "is not an http://"},
	} {
		t.Run(tc.request, func(t *testing.T) {
			for name := range strings.FieldsSeq("HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy") {
				t.Setenv(name, "")
			}
			for entry := range strings.FieldsSeq(tc.env) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			p, _ := newProxy(t, "hub.test:443", "hub.test:80", "*.cloud.test:443")
			p.env = *httpproxy.FromEnvironment()
			conn := connect(t, p)
			go func() { _, _ = io.WriteString(conn, tc.request+" HTTP/1.1\r\nHost: other.test\r\n\r\n") }()
			said, _ := io.ReadAll(conn)
			if got := string(said); !strings.Contains(got, tc.want) || strings.Contains(got, "s3cr") || strings.Contains(got, "Basic") {
				t.Errorf("%s: got %q, want %q", tc.env, got, tc.want)
			}
		})
	}
}

func TestAWildcardDoesNotReachLoopbackThroughTheHostsProxy(t *testing.T) {
	company := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy was asked") }))
	defer company.Close()
	p, _ := newProxy(t)
	p.env.HTTPSProxy = company.URL
	// This spelling resolves without DNS, and is not one that bypasses a proxy.
	if _, _, err := p.connect(t.Context(), "https", target{"LOCALHOST", 443}, true); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v", err)
	}
}
