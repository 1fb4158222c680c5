package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// callTimeout turns a request that is never answered into a failure.
const callTimeout = 10 * time.Minute

// A client has a token, a version of the protocol and connections of its own.
type client struct {
	token      token
	session    *sdk.ClientSession
	transport  http.Transport
	onProgress sync.Map // a call's marker → func()
}

// connect returns the nth client. Clients take the tokens and the protocol's versions in turn.
func (s *server) connect(t *testing.T, n int) *client {
	t.Helper()
	c := &client{token: tokens[n%len(tokens)]}
	versions := sdk.SupportedProtocolVersions()
	transport := &sdk.StreamableClientTransport{Endpoint: s.url + "/mcp", HTTPClient: &http.Client{Transport: c}, MaxRetries: -1}
	var err error
	c.session, err = sdk.NewClient(&sdk.Implementation{Name: "soak"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
			if react, ok := c.onProgress.Load(req.Params.ProgressToken); ok {
				react.(func())()
			}
		},
	}).Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: versions[(n+n/len(tokens))%len(versions)]})
	must(t, err)
	return c
}

func (c *client) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+c.token.name)
	return c.transport.RoundTrip(r)
}

func (c *client) close() {
	_ = c.session.Close() // a session that outlives this keeps the server from coming to rest
	c.transport.CloseIdleConnections()
}

// A reply is how a call ended.
type reply struct {
	call
	caller    string
	ended     time.Time
	cancelled bool
	err       error // of the protocol or the transport
	raw       string
	result    struct {
		JobID  string `json:"job_id"`
		Status string
		Error  struct{ Code, Message, Hint string }
	}
}

func (c *client) do(ctx context.Context, next call) reply {
	if next.project == "" {
		next.project = c.token.projects[next.number%len(c.token.projects)]
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if next.cancelAfter > 0 {
		defer time.AfterFunc(next.cancelAfter, cancel).Stop()
	}
	if next.cancelOnProgress {
		c.onProgress.Store(next.marker(), func() { cancel() })
	}
	arguments := args{"project_dir": next.project}
	maps.Copy(arguments, next.kind.args(next, c.token))
	res, err := c.session.CallTool(ctx, &sdk.CallToolParams{
		Name: next.kind.tool, Arguments: arguments, Meta: sdk.Meta{"progressToken": next.marker()},
	})

	got := reply{call: next, caller: c.token.name, ended: time.Now(), err: err}
	if err != nil {
		got.cancelled = errors.Is(ctx.Err(), context.Canceled)
		return got
	}
	data, err := json.Marshal(res.StructuredContent)
	got.raw, got.err = string(data), errors.Join(err, json.Unmarshal(data, &got.result))
	return got
}

// right reports whether the reply is the call's own answer.
func (r reply) right() bool {
	return r.err == nil && r.result.Error.Code == r.kind.code && strings.Contains(r.raw, r.kind.has(r.call))
}

// blames reports whether the reply is a clear error: one that names this culprit and says what to do.
func (r reply) blames(culprit string) bool {
	e := r.result.Error
	return r.result.Status == "failed" && e.Code == "unavailable" && e.Hint != "" && strings.Contains(e.Message+e.Hint, culprit)
}

func (r reply) String() string {
	return fmt.Sprintf("call %d, %s on %s by %s, got %s (error: %v)", r.number, r.kind.tool, r.project, r.caller, r.raw, r.err)
}
