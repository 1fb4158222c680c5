package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/test/internal/harness"
	"github.com/dbtbox/dbtbox/test/internal/mcpclient"
)

// callTimeout turns a request that is never answered into a failure.
const callTimeout = 10 * time.Minute

// A client has a token, a version of the protocol and connections of its own.
type client struct {
	*mcpclient.Client
	token token
}

// connect returns the nth client. Clients take the tokens and the protocol's versions in turn.
func (s *server) connect(t *testing.T, n int) *client {
	t.Helper()
	k, versions := tokens[n%len(tokens)], sdk.SupportedProtocolVersions()
	c, err := mcpclient.HTTP(t.Context(), s.url+"/mcp", k.name, versions[(n+n/len(tokens))%len(versions)])
	s.Must(err)
	return &client{c, k}
}

// A reply is how a call ended.
type reply struct {
	call
	caller    string
	ended     time.Time
	cancelled bool
	err       error // of the protocol or the transport
	raw       string
	result    harness.Envelope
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
	arguments := args{"project_dir": next.project}
	maps.Copy(arguments, next.kind.args(next, c.token))
	answer, err := c.Call(ctx, next.kind.tool, arguments, func() {
		if next.onProgress != nil {
			next.onProgress()
		}
		if next.cancelOnProgress {
			cancel()
		}
	})

	got := reply{call: next, caller: c.token.name, ended: time.Now(), err: err}
	if err != nil {
		got.cancelled = errors.Is(ctx.Err(), context.Canceled)
		return got
	}
	got.raw, got.err = string(answer.JSON), json.Unmarshal(answer.JSON, &got.result)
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
