package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

const proxyPassword = "password-of-the-proxy"

// serveCompanyProxy starts a proxy that wants a login, opens TLS with an authority of its own, and
// passes each request to the loopback server of its host. It returns its address and that authority.
func serveCompanyProxy(t *testing.T, servers map[string]*httptest.Server) (address, authority string) {
	issue := func(template, parent *x509.Certificate, signer ed25519.PrivateKey) (*x509.Certificate, ed25519.PrivateKey) {
		public, key, err := ed25519.GenerateKey(nil)
		harness.Must(t, err)
		if template.NotAfter = time.Now().Add(time.Hour); parent == nil {
			parent, signer = template, key
		}
		der, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
		harness.Must(t, err)
		certificate, err := x509.ParseCertificate(der)
		harness.Must(t, err)
		return certificate, key
	}
	root, rootKey := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Acme"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, key := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "Inspected"}, DNSNames: []string{"*.acme.test"}}, root, rootKey)

	relay := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", servers[r.In.Host].Listener.Addr().String()
	}}
	inspector := httptest.NewUnstartedServer(relay)
	inspector.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}}}
	inspector.Config.ErrorLog = log.New(io.Discard, "", 0)
	inspector.StartTLS()
	t.Cleanup(inspector.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+proxyPassword)):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case servers[r.URL.Hostname()] == nil:
			t.Errorf("the proxy was asked for %s", r.Host)
		case r.Method != http.MethodConnect:
			relay.ServeHTTP(w, r)
		default:
			splice(w, inspector.Listener.Addr().String())
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}))
}

// splice answers a CONNECT with a tunnel to address.
func splice(w http.ResponseWriter, address string) {
	to, err := net.Dial("tcp", address)
	if err != nil {
		return // the test has ended
	}
	defer to.Close()
	if from, _, err := http.NewResponseController(w).Hijack(); err == nil {
		defer from.Close()
		fmt.Fprint(from, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(from, to) }()
		_, _ = io.Copy(to, from)
	}
}

// behindProxy returns a project with these packages, whose operator has the company's proxy and authority.
func behindProxy(t *testing.T, packages string) *project {
	proxy, authority := serveCompanyProxy(t, map[string]*httptest.Server{"hub.acme.test": serveHub(t), "git.acme.test": serveGit(t)})
	p := newProject(t, map[string]string{"dbt_project.yml": "name: shop\nprofile: shop\n", "packages.yml": "packages:\n" + packages})
	p.Write(p.Home+"/acme.pem", authority)
	proxy = "http://me:" + proxyPassword + "@" + proxy
	p.Env = []string{
		"HTTPS_PROXY=" + proxy, "http_proxy=" + proxy, "REQUESTS_CA_BUNDLE=" + p.Home + "/acme.pem",
		"DBTBOX_EGRESS_PACKAGE_HUB=https://hub.acme.test", "DBTBOX_EGRESS_PACKAGE_HOSTS=git.acme.test,hub.acme.test:80",
		"DBTBOX_EGRESS_PACKAGE_SECRETS=DBT_ENV_SECRET_GIT", "DBT_ENV_SECRET_GIT=" + gitToken,
	}
	return p
}

const inspectedGitPackage = `  - {git: "https://{{ env_var('DBT_ENV_SECRET_GIT') }}@git.acme.test/project", revision: v1}` + "\n"

func TestDepsWorksBehindAProxyThatInspectsTLS(t *testing.T) {
	t.Parallel()
	// The tarball's name would show the proxy's login, if the container had it.
	p := behindProxy(t, inspectedGitPackage+`  - {package: acme/hubbed, version: 1.0.0}
  - {tarball: "https://hub.acme.test/packed.tar.gz", name: "packed{{ '-leak' if '@' in env_var('HTTPS_PROXY') ~ env_var('http_proxy') }}"}
`)
	installed := p.job("deps").mustSucceed()
	for _, name := range []string{"hubbed", "needed", "cloned", "packed"} {
		if !strings.Contains(p.Read("dbt_packages/"+name+"/macros/name.sql"), name) {
			t.Errorf("%s was not installed: %s", name, installed.raw)
		}
	}
	if strings.Contains(installed.raw+installed.text, proxyPassword) || filesHold(p.State, proxyPassword) {
		t.Error("the proxy's password was shown or stored")
	}
}
