package mcp_test

import (
	"context"
	"encoding/json"
	"io"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/mcp"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

// A script is the scripted engine's answers, by op.
type script = map[string]sandboxtest.Handler

// A stdioClient is the SDK's client, on pipes to a server.
type stdioClient struct {
	*sdk.ClientSession
	t        *testing.T
	rig      *runnertest.Rig
	progress chan *sdk.ProgressNotificationParams
}

// overStdio serves the catalogue and any further tools.
func overStdio(t *testing.T, engine *sandboxtest.Engine, more ...*runner.Tool) *stdioClient {
	t.Helper()
	rig := runnertest.New(t, engine, runner.Options{Tools: append(tools.All(), more...)})
	server, err := mcp.New(rig.Agent("stdio"), mcp.Options{Version: "test", Log: rig.Log})
	if err != nil {
		t.Fatal(err)
	}
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- server.ServeStdio(context.Background(), stdin, stdout) }()

	c := &stdioClient{t: t, rig: rig, progress: make(chan *sdk.ProgressNotificationParams, 1000)}
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) { c.progress <- req.Params },
	})
	if c.ClientSession, err = client.Connect(t.Context(), &sdk.IOTransport{Reader: fromServer, Writer: toServer}, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Close()
		if err := <-served; err != nil {
			t.Errorf("the server ended with %v when its client left", err)
		}
	})
	return c
}

// A toolResult is a call's result, as a client sees it.
type toolResult struct {
	JobID  string      `json:"job_id"`
	Status string      `json:"status"`
	Error  fault.Error `json:"error"`

	isError    bool
	text, json string
	structured any
}

// call fails the test on a protocol error. The arguments are JSON.
func (c *stdioClient) call(tool, args string) toolResult {
	c.t.Helper()
	answer, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	if err != nil {
		c.t.Fatalf("%s %s: %v", tool, args, err)
	}
	result := toolResult{isError: answer.IsError, text: answer.Content[0].(*sdk.TextContent).Text, structured: answer.StructuredContent}
	data := c.recode(answer.StructuredContent, &result)
	result.json = string(data)
	return result
}

// recode decodes v's JSON into another value, and returns it.
func (c *stdioClient) recode(v, into any) []byte {
	c.t.Helper()
	data, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return data
}

func (c *stdioClient) tools() []*sdk.Tool {
	c.t.Helper()
	listed, err := c.ListTools(c.t.Context(), nil)
	if err != nil || listed.NextCursor != "" {
		c.t.Fatalf("tools/list: %v, %v", listed, err)
	}
	return listed.Tools
}

func TestTheServerStartsAndListsItsToolsWithNoEngine(t *testing.T) {
	c := overStdio(t, &sandboxtest.Engine{StartErr: func() error { return sandbox.ErrUnavailable }})
	if init := c.InitializeResult(); init.ServerInfo.Name != "dbtbox" || init.Instructions == "" {
		t.Errorf("initialize gave %+v", init)
	}
	if len(c.tools()) == 0 {
		t.Error("no tool is listed")
	}
	if got := c.call("dbt_ls", `{}`); got.Error.Code != fault.Unavailable || got.Error.Hint == "" {
		t.Errorf("a call gave %s", got.json)
	}
}
