//go:build adapters

package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// A browser is the project's $BROWSER. It only notes each page, and a test then visits that.
type browser struct {
	p    *project
	list string
}

func (p *project) newBrowser() *browser {
	b := &browser{p, p.Home + "/pages"}
	p.Write(b.list, "")
	p.Write(p.Home+"/browser", "#!/bin/sh\necho 'this would break the stream'\necho \"$1\" >>"+b.list+"\n")
	p.Must(os.Chmod(p.Home+"/browser", 0o700))
	p.Env = append(p.Env, "BROWSER="+p.Home+"/browser")
	return b
}

func (b *browser) pages() []string {
	data, _ := os.ReadFile(b.list) // a test that needs a page says so
	return strings.Fields(string(data))
}

// opened returns how many pages there have been since the last call.
func (b *browser) opened() int {
	defer b.p.Write(b.list, "")
	return len(b.pages())
}

func (b *browser) visit(page string) {
	response, err := http.Get(page)
	if err != nil {
		b.p.t.Error(err)
		return
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		b.p.t.Errorf("the login ended with %s: %s", response.Status, body)
	}
}

// attend logs in at each page that opens during some work.
func (b *browser) attend(work func()) {
	ctx, cancel := context.WithCancel(b.p.t.Context())
	var person sync.WaitGroup
	person.Go(func() {
		for visited := 0; ctx.Err() == nil; {
			harness.Poll(func() bool { return ctx.Err() != nil || len(b.pages()) > visited })
			for _, page := range b.pages()[visited:] {
				b.visit(page)
				visited++
			}
		}
	})
	defer person.Wait()
	defer cancel()
	work()
}

// logInLate has two calls ask for the warehouse and give up, and only then visits their page.
func (b *browser) logInLate(t *testing.T, agent *client) {
	t.Helper()
	agent.call(t, "dbt_ls", nil).mustSucceed()
	if len(b.pages()) > 0 {
		t.Error("a tool that needs no warehouse opened a page")
	}
	ctx, cancel := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	for i := range 2 {
		calls.Go(func() { _, _ = agent.Call(ctx, "dbt_show", args{"sql": fmt.Sprint("select ", i)}, nil) })
	}
	harness.Eventually(t, "a page opens", func() bool { return len(b.pages()) > 0 })
	cancel()
	calls.Wait()
	b.visit(b.pages()[0])
}

// killContainers ends a server's connector, and returns once another has answered.
func (p *project) killContainers(t *testing.T, agent *client) {
	t.Helper()
	p.KillContainers()
	var last result
	for range 3 { // the first may be given to the connector that has just ended
		if last = agent.call(t, "dbt_show", args{"sql": "select 1"}); last.Status == "succeeded" {
			return
		}
	}
	t.Fatalf("no new connector answers: %s", last.raw)
}

// standInFor gives dbtbox a proxy that leads every HTTPS request to a handler, which it takes for host.
func (p *project) standInFor(host string, handler http.HandlerFunc) {
	public, key, err := ed25519.GenerateKey(nil)
	p.Must(err)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	p.Must(err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	p.t.Cleanup(server.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		splice(w, server.Listener.Addr().String())
	}))
	p.t.Cleanup(proxy.Close)
	p.Write(p.Home+"/certs/stand-in.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	p.Env = append(p.Env, "HTTPS_PROXY="+proxy.URL, "SSL_CERT_DIR="+p.Home+"/certs")
}

// mustKeepOnHost checks that a secret is in no container, log or stored file.
func (p *project) mustKeepOnHost(agent *client, secret string) {
	p.t.Helper()
	if holders := p.containersHolding(secret); len(holders) > 0 || strings.Contains(agent.Log(), secret) || filesHold(p.State, secret) {
		p.t.Errorf("%q has left the host's memory; the containers that have it are %+v", secret, holders)
	}
}

// serveConnected starts a server with no waiting containers, which these tests have no use for.
func (p *project) serveConnected() *client {
	p.Env = append(p.Env, "DBTBOX_POOL_SIZE=0")
	return p.serve("--connect")
}
