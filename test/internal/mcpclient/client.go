// Package mcpclient is the suites' MCP client: the official SDK's, on stdio or HTTP. It knows
// nothing of dbtbox, so it also serves for the servers that dbtbox is measured against.
package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Client is one session with a server. Its methods may be called concurrently.
type Client struct {
	*sdk.ClientSession
	connections http.Transport // unused on stdio
	lastToken   atomic.Int64
	onProgress  sync.Map // a call's progress token → func()
}

// Stdio connects to a server's standard output and input.
func Stdio(ctx context.Context, stdout io.ReadCloser, stdin io.WriteCloser) (*Client, error) {
	c := new(Client)
	return c, c.connect(ctx, &sdk.IOTransport{Reader: stdout, Writer: stdin}, "")
}

// HTTP connects with a bearer token, over connections of the client's own, and never retries.
// An empty version of the protocol is the newest.
func HTTP(ctx context.Context, endpoint, token, version string) (*Client, error) {
	c := new(Client)
	web := &http.Client{Transport: bearer{token, &c.connections}}
	return c, c.connect(ctx, &sdk.StreamableClientTransport{Endpoint: endpoint, HTTPClient: web, MaxRetries: -1}, version)
}

func (c *Client) connect(ctx context.Context, transport sdk.Transport, version string) (err error) {
	c.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
			if react, ok := c.onProgress.Load(req.Params.ProgressToken); ok {
				react.(func())()
			}
		},
	}).Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	return err
}

// Close ends the session and its connections.
func (c *Client) Close() {
	_ = c.ClientSession.Close() // it fails if the server has gone
	c.connections.CloseIdleConnections()
}

// A Reply is a tool's answer.
type Reply struct {
	*sdk.CallToolResult
	Text string        // of the first content
	JSON []byte        // the structured content
	Took time.Duration // from the request to the answer
}

// Call calls a tool. It asks for progress only if onProgress, which must not block, is not nil.
// The error is the protocol's or the transport's; a tool's own failure is a Reply.
func (c *Client) Call(ctx context.Context, tool string, arguments map[string]any, onProgress func()) (Reply, error) {
	params := &sdk.CallToolParams{Name: tool, Arguments: arguments}
	if onProgress != nil {
		token := strconv.FormatInt(c.lastToken.Add(1), 10)
		c.onProgress.Store(token, onProgress) // it stays, as the answer can overtake a notification
		params.Meta = sdk.Meta{"progressToken": token}
	}
	began := time.Now()
	result, err := c.CallTool(ctx, params)
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{CallToolResult: result, Took: time.Since(began)}
	if len(result.Content) > 0 {
		if content, ok := result.Content[0].(*sdk.TextContent); ok {
			reply.Text = content.Text
		}
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(result.StructuredContent)
	reply.JSON = bytes.TrimSpace(data.Bytes())
	return reply, err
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
