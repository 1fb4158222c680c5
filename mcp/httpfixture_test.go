package mcp_test

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/mcp"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

// A site is an HTTP server on loopback. The tokens ann and bob have the project shop, and cat has
// finance. A token's value is its name. A call of dbt_test reports progress, and then waits.
type site struct {
	*runnertest.Rig
	t         *testing.T
	url       string
	transport *http.Transport

	begun   chan struct{} // gets a value when a dbt_test is in its container
	release chan struct{} // lets one succeed
	stop    func()        // begins the shutdown
	stopped chan struct{}
}

// newSite takes changes to the default configuration.
func newSite(t *testing.T, changes ...func(*config.Config)) *site {
	t.Helper()
	cfg := runnertest.Config(t)
	cfg.ProjectDirs, cfg.Drain = append(cfg.ProjectDirs, runnertest.Project(t, "finance")), 0
	for _, change := range changes {
		change(cfg)
	}
	s := &site{t: t, transport: &http.Transport{}, begun: make(chan struct{}, 100), release: make(chan struct{}), stopped: make(chan struct{})}
	engine := &sandboxtest.Engine{Ops: map[string]sandboxtest.Handler{"test": func(call *sandboxtest.Call) any {
		s.begun <- struct{}{}
		select {
		case <-s.release:
		case <-call.Box.Ended():
		}
		return sandboxtest.Reply{Result: struct{}{}}
	}}}
	s.Rig = runnertest.New(t, engine, runner.Options{Config: cfg, Tools: tools.All()})

	opts := mcp.HTTPOptions{Options: mcp.Options{Version: "test", Log: s.Log}, Config: cfg.HTTP, Load: s.Load}
	for name, project := range map[string]string{"ann": "shop", "bob": "shop", "cat": "finance"} {
		caller, err := s.Agent(name).Only([]string{project})
		s.must(err)
		opts.Grants = append(opts.Grants, mcp.Grant{SHA256: config.HashToken(name), Caller: caller})
	}
	server, err := mcp.NewHTTP(opts)
	s.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.url = "http://" + listener.Addr().String()

	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	go func() {
		defer close(s.stopped)
		if err := server.Serve(ctx, listener, func() { s.Shutdown(cfg.Drain) }); err != nil {
			t.Errorf("serve: %v", err)
		}
	}()
	t.Cleanup(func() {
		s.transport.CloseIdleConnections()
		s.stop()
		<-s.stopped
	})
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// await waits for a state that sends no signal.
func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// newest returns the newest record.
func (s *site) newest(store *records.Store) records.Record {
	s.t.Helper()
	list, err := store.List(s.t.Context(), records.Filter{Limit: 1})
	if err != nil || len(list) == 0 {
		s.t.Fatalf("no record: %v", err)
	}
	return list[0]
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}

// A visitor is the SDK's client, with a token.
type visitor struct {
	*sdk.ClientSession
	progress chan string
}

// connect takes the newest version of the protocol for "".
func (s *site) connect(token, version string) *visitor {
	s.t.Helper()
	v := &visitor{progress: make(chan string, 100)}
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) { v.progress <- req.Params.Message },
	})
	transport := &sdk.StreamableClientTransport{Endpoint: s.url + "/mcp", HTTPClient: &http.Client{Transport: bearer{token, s.transport}}}
	var err error
	v.ClientSession, err = client.Connect(s.t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	s.must(err)
	s.t.Cleanup(func() { v.Close() })
	return v
}

// A reply is the parts of a result that these tests read, or a protocol error.
type reply struct {
	JobID  string `json:"job_id"`
	Status string
	Error  struct{ Code, Message, Hint string }
	Jobs   []records.Record

	raw string
	err error
}

func (v *visitor) call(ctx context.Context, tool, args string) (r reply) {
	result, err := v.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(args), Meta: sdk.Meta{"progressToken": 1}})
	if err != nil {
		return reply{err: err}
	}
	data, _ := json.Marshal(result.StructuredContent)
	r.raw, r.err = string(data), json.Unmarshal(data, &r)
	return r
}

// begin starts a call of dbt_test.
func (v *visitor) begin(ctx context.Context) <-chan reply {
	done := make(chan reply, 1)
	go func() { done <- v.call(ctx, "dbt_test", `{}`) }()
	return done
}

const (
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}`
	ping       = `{"jsonrpc":"2.0","id":2,"method":"ping"}`
	callTest   = `{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"dbt_test","_meta":{"progressToken":1}}}`
)

type headers = map[string]string

// open sends a request as ann, unless the headers say otherwise. The caller must close the body.
func (s *site) open(method, path, body string, with headers) *http.Response {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	s.must(err)
	r.Header = http.Header{"Authorization": {"Bearer ann"}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, value := range with {
		r.Header.Set(name, value)
	}
	r.Host = cmp.Or(with["Host"], r.Host)
	response, err := s.transport.RoundTrip(r)
	s.must(err)
	return response
}

type exchange struct {
	status int
	header http.Header
	body   string
}

// send is open that reads the whole response.
func (s *site) send(method, path, body string, with headers) exchange {
	s.t.Helper()
	response := s.open(method, path, body, with)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	s.must(err)
	return exchange{response.StatusCode, response.Header, string(data)}
}

// session opens one of ann's, and returns the header that names it.
func (s *site) session() headers {
	s.t.Helper()
	return headers{"Mcp-Session-Id": s.send("POST", "/mcp", initialize, nil).header.Get("Mcp-Session-Id")}
}

func (s *site) hasMetric(line string) bool {
	s.t.Helper()
	return strings.Contains(s.send("GET", "/metrics", "", headers{"Authorization": ""}).body, "\n"+line+"\n")
}
