package mcp_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/mcp"
	"github.com/dbtbox/dbtbox/runner/runnertest"
)

func TestEveryProtocolVersionHasProgressAndCancellationOverHTTP(t *testing.T) {
	for _, version := range sdk.SupportedProtocolVersions() {
		t.Run(version, func(t *testing.T) {
			s := newSite(t)
			store, ann := s.Records(), s.connect("ann", version)
			if got := ann.InitializeResult().ProtocolVersion; got != version {
				t.Fatalf("negotiated %s", got)
			}

			done := ann.begin(t.Context())
			if message := <-ann.progress; message == "" { // while the job still runs
				t.Error("the progress has no message")
			}
			<-s.begun
			s.release <- struct{}{}
			if r := <-done; r.Status != "succeeded" {
				t.Fatalf("%+v", r)
			}

			ctx, cancel := context.WithCancel(t.Context())
			ann.begin(ctx)
			<-s.begun
			cancel()
			s.await("the job is cancelled", func() bool { return s.newest(store).Status == "cancelled" })
			<-s.Fake.Boxes()[1].Ended()
		})
	}
}

func TestACallInASessionEndsByNotificationOrByDisconnecting(t *testing.T) {
	s := newSite(t)
	store := s.Records()
	for name, end := range map[string]func(headers, *http.Response){
		"notification": func(session headers, _ *http.Response) {
			s.send("POST", "/mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}`, session)
		},
		"disconnection": func(_ headers, call *http.Response) { call.Body.Close() },
	} {
		session := s.session()
		call := s.open("POST", "/mcp", callTest, session)
		<-s.begun
		end(session, call)
		s.await(name+" has cancelled the job", func() bool { return s.newest(store).Status == "cancelled" })
		call.Body.Close()
	}
}

func TestRequestsAreRefusedAtTheDoor(t *testing.T) {
	s := newSite(t, func(c *config.Config) { c.HTTP.BodyBytes = 128 << 10 })
	session := s.session()
	padded := func(body string, n int) string { return body + strings.Repeat(" ", n) }
	for _, tc := range []struct {
		name, method, body string
		with               headers
		want               int
	}{
		{"a token", "POST", initialize, nil, 200},
		{"no token", "POST", initialize, headers{"Authorization": ""}, 401},
		{"no token, stateless", "POST", ping, headers{"Authorization": "", "Mcp-Protocol-Version": "2026-07-28"}, 401},
		{"the start of a token", "POST", initialize, headers{"Authorization": "Bearer an"}, 401},
		{"a token's hash", "POST", initialize, headers{"Authorization": "Bearer " + config.HashToken("ann")}, 401},
		{"its own session", "POST", ping, session, 200},
		{"another token's session", "POST", ping, headers{"Authorization": "Bearer bob", "Mcp-Session-Id": session["Mcp-Session-Id"]}, 404},
		{"our own origin", "POST", initialize, headers{"Origin": s.url}, 200},
		{"another origin", "POST", initialize, headers{"Origin": "https://pages.test"}, 403},
		{"another port's origin", "POST", initialize, headers{"Origin": "http://127.0.0.1:1"}, 403},
		{"the null origin", "POST", initialize, headers{"Origin": "null"}, 403},
		{"a rebound name", "POST", initialize, headers{"Host": "pages.test"}, 403},
		{"a standing stream", "GET", "", session, 405},
		{"a body within the limit", "POST", padded(ping, 100<<10), session, 200},
		{"a body past it", "POST", padded(ping, 129<<10), session, 413},
		{"a body past it, stateless", "POST", padded(ping, 129<<10), headers{"Mcp-Protocol-Version": "2026-07-28"}, 413},
		{"a large initialize", "POST", padded(initialize, 100<<10), nil, 413},
		{"large headers", "POST", initialize, headers{"X-Padding": strings.Repeat("x", 40<<10)}, 431},
	} {
		got := s.send(tc.method, "/mcp", tc.body, tc.with)
		if challenged := got.header.Get("WWW-Authenticate") != ""; got.status != tc.want || challenged != (tc.want == 401) {
			t.Errorf("%s: %d %q, challenged: %v; want %d", tc.name, got.status, got.body, challenged, tc.want)
		}
	}
}

func TestAListedOriginMayComeThroughAProxy(t *testing.T) {
	s := newSite(t, func(c *config.Config) { c.HTTP.Origins = []string{"https://dbtbox.test"} })
	for _, tc := range []struct {
		host, origin string
		want         int
	}{{"dbtbox.test", "https://dbtbox.test", 200}, {"dbtbox.test", "", 200}, {"pages.test", "http://pages.test", 403}} {
		if got := s.send("POST", "/mcp", initialize, headers{"Host": tc.host, "Origin": tc.origin}); got.status != tc.want {
			t.Errorf("%+v: %d", tc, got.status)
		}
	}
}

func TestOneTokenCannotUseUpAnothersSessionsOrRequests(t *testing.T) {
	s := newSite(t, func(c *config.Config) { c.HTTP.Sessions, c.HTTP.Requests = 1, 2 })
	session := s.session()
	if got := s.send("POST", "/mcp", initialize, nil); got.status != 429 || !strings.Contains(got.body, "http.sessions") {
		t.Errorf("a second session: %+v", got)
	}
	for _, id := range []string{`"id":3`, `"id":4`} {
		defer s.open("POST", "/mcp", strings.Replace(callTest, `"id":3`, id, 1), session).Body.Close()
	}
	if got := s.send("POST", "/mcp", ping, session); got.status != 429 || !strings.Contains(got.body, "http.requests") {
		t.Errorf("a third request: %+v", got)
	}
	if got := s.send("POST", "/mcp", initialize, headers{"Authorization": "Bearer bob"}); got.status != 200 {
		t.Errorf("another token: %+v", got)
	}
}

func TestAnIdleSessionExpires(t *testing.T) {
	s := newSite(t, func(c *config.Config) { c.HTTP.Idle = 50 * time.Millisecond })
	session := s.session()
	s.await("the session has ended", func() bool { return s.hasMetric("dbtbox_sessions 0") })
	s.await("it is forgotten", func() bool { return s.send("POST", "/mcp", ping, session).status == 404 })
}

func TestATokenReachesOnlyItsOwnProjects(t *testing.T) {
	s := newSite(t)
	cat := s.connect("cat", "")
	for _, dir := range []string{"shop", s.Config.ProjectDirs[0], "../shop"} {
		if r := cat.call(t.Context(), "dbt_test", `{"project_dir": "`+dir+`"}`); r.Status != "denied" || strings.Contains(r.Error.Hint, "shop") {
			t.Errorf("%s: %+v", dir, r)
		}
	}
	if _, err := cat.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "dbt://projects/shop/nodes/orders"}); err == nil {
		t.Error("another project's resource was read")
	}
	listed, err := cat.ListResources(t.Context(), nil)
	if err != nil || len(listed.Resources) != 1 || !strings.Contains(listed.Resources[0].URI, "finance") {
		t.Errorf("resources: %+v, %v", listed, err)
	}
	if n := len(s.Fake.Boxes()); n > 0 {
		t.Errorf("%d containers were started", n)
	}
}

func TestAnAttemptAtAnExecutionToolIsAProtocolErrorAndARecordedDenial(t *testing.T) {
	s := newSite(t)
	store, ann := s.Records(), s.connect("ann", "")
	for _, tool := range []string{"dbt_build", "dbt_nonesuch"} { // the second is no job
		if r := ann.call(t.Context(), tool, `{}`); r.err == nil || !strings.Contains(r.err.Error(), "unknown tool") {
			t.Errorf("%s: %+v", tool, r)
		}
		if r := s.newest(store); r.Tool != "dbt_build" || r.Caller != "ann" || r.Decision != "denied" || r.Project != s.Config.ProjectDirs[0] {
			t.Errorf("after %s the newest record is %+v", tool, r)
		}
	}
}

func TestNoTokenCanBeGivenTheOperatorsCeiling(t *testing.T) {
	s := newSite(t)
	if _, err := mcp.NewHTTP(mcp.HTTPOptions{Options: mcp.Options{Log: s.Log}, Grants: []mcp.Grant{{Caller: s.Operator()}}}); err == nil {
		t.Error("it was")
	}
}

func TestAFullQueueIsBusyForTheGreedyTokenAndNotForAnother(t *testing.T) {
	s := newSite(t, func(c *config.Config) { c.Limits.Jobs, c.Limits.Queue = 1, 2 })
	ann, bob := s.connect("ann", ""), s.connect("bob", "")
	ann.begin(t.Context())
	<-s.begun
	ann.begin(t.Context())
	s.await("one waits", func() bool { return s.hasMetric("dbtbox_jobs_queued 1") })
	newest := ann.begin(t.Context())
	s.await("two wait", func() bool { return s.hasMetric("dbtbox_jobs_queued 2") })
	if r := ann.call(t.Context(), "dbt_test", `{}`); r.Error.Code != "busy" {
		t.Errorf("ann's fourth: %+v", r)
	}

	bobs := bob.begin(t.Context())
	if r := <-newest; r.Error.Code != "busy" {
		t.Errorf("ann's third, which makes room for bob: %+v", r)
	}
	s.release <- struct{}{} // ann's first
	s.release <- struct{}{}
	if r := <-bobs; r.Status != "succeeded" {
		t.Errorf("bob's, which goes before ann's second: %+v", r)
	}
	for _, line := range []string{`dbtbox_jobs_total{code="busy",status="failed",tool="dbt_test"} 2`, "dbtbox_jobs_running 1"} {
		s.await(line, func() bool { return s.hasMetric(line) })
	}
	if page := s.send("GET", "/metrics", "", nil).body; strings.Contains(page, `"ann"`) || strings.Contains(page, "shop") {
		t.Error("the metrics name a token or a project")
	}
}

func TestShutdownLetsJobsFinishAndRefusesNewOnes(t *testing.T) {
	s := newSite(t, func(c *config.Config) { c.Drain = time.Hour })
	if got := s.send("GET", "/healthz", "", headers{"Authorization": ""}); got.status != 200 {
		t.Errorf("before: %+v", got)
	}
	ann := s.connect("ann", "")
	done := ann.begin(t.Context())
	<-s.begun
	s.stop()
	var refused reply
	s.await("new jobs are refused", func() bool {
		refused = ann.call(t.Context(), "dbt_jobs", `{}`)
		return strings.Contains(refused.Error.Message, "shutting down")
	})
	if got := s.send("GET", "/healthz", "", nil); got.status != 503 || s.Record(refused.JobID).Status != "cancelled" {
		t.Errorf("while draining: %+v, %+v", got, s.Record(refused.JobID))
	}
	s.release <- struct{}{}
	if r := <-done; r.Status != "succeeded" {
		t.Errorf("%+v", r)
	}
	<-s.stopped
}

func TestShutdownCancelsWhatOutlastsTheDrainAndSaysSo(t *testing.T) {
	s := newSite(t, func(c *config.Config) { c.Drain = 10 * time.Millisecond })
	done := s.connect("ann", "2025-06-18").begin(t.Context())
	<-s.begun
	s.stop()
	if r := <-done; r.Status != "cancelled" || !strings.Contains(r.Error.Message, "shutting down") {
		t.Errorf("%+v", r)
	}
}

func TestTLS(t *testing.T) {
	donor := httptest.NewUnstartedServer(nil) // for its certificate
	donor.EnableHTTP2 = true
	donor.StartTLS()
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	runnertest.Write(t, dir, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	runnertest.Write(t, dir, "key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	s := newSite(t, func(c *config.Config) {
		c.HTTP.TLSCert, c.HTTP.TLSKey = filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	})
	if got := s.send("GET", "/healthz", "", nil); got.status != 400 {
		t.Errorf("plain HTTP: %+v", got)
	}
	s.url, s.transport = strings.Replace(s.url, "http:", "https:", 1), donor.Client().Transport.(*http.Transport)
	ann := s.connect("ann", "")
	done := ann.begin(t.Context())
	<-ann.progress
	s.release <- struct{}{}
	if r := <-done; r.Status != "succeeded" {
		t.Errorf("%+v", r)
	}
}
