package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// args are a tool's arguments.
type args = map[string]any

// A client is an MCP client of a dbtbox on stdio.
type client struct {
	*sdk.ClientSession
	process *exec.Cmd
	stdin   io.WriteCloser
	stderr  syncBuffer
	// progress gets the progress notifications, and drops those that it has no room for.
	progress chan *sdk.ProgressNotificationParams
	schemas  map[string]*jsonschema.Resolved // of results, by tool
}

// serve starts a server for the project, which ends with the test. Unless the project's
// environment says otherwise it keeps one container waiting, which wastes the least work.
func (p *project) serve(flags ...string) *client {
	p.t.Helper()
	c := &client{process: p.command(flags...), progress: make(chan *sdk.ProgressNotificationParams, 1000), schemas: map[string]*jsonschema.Resolved{}}
	c.process.Env = append([]string{"DBTBOX_POOL_SIZE=1"}, c.process.Env...)
	c.process.Stderr = &c.stderr
	stdout, err := c.process.StdoutPipe()
	p.must(err)
	c.stdin, err = c.process.StdinPipe()
	p.must(errors.Join(err, c.process.Start()))
	c.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: "e2e"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
			select {
			case c.progress <- req.Params:
			default:
			}
		},
	}).Connect(p.t.Context(), &sdk.IOTransport{Reader: stdout, Writer: c.stdin}, nil)
	if err != nil {
		p.t.Fatalf("connect: %v\n%s", err, c.stderr.String())
	}
	p.t.Cleanup(func() {
		_ = c.Close() // a test may have killed it
		if log := c.stderr.String(); strings.Contains(log, "DATA RACE") {
			p.t.Errorf("the server has a data race:\n%s", log)
		} else if p.t.Failed() {
			p.t.Logf("the server's log:\n%s", log)
		}
	})

	for tool, err := range c.Tools(p.t.Context(), nil) {
		p.must(err)
		var schema jsonschema.Schema
		data, _ := json.Marshal(tool.OutputSchema)
		p.must(json.Unmarshal(data, &schema))
		c.schemas[tool.Name], err = schema.Resolve(nil)
		p.must(err)
	}
	return c
}

// Close leaves as a client does, and waits for the server to exit.
func (c *client) Close() error {
	_ = c.ClientSession.Close() // it fails if the server has gone
	if c.process.ProcessState != nil {
		return nil
	}
	return c.process.Wait()
}

// call calls a tool, and checks what must hold of every result.
func (c *client) call(t *testing.T, tool string, arguments args) result {
	t.Helper()
	res, err := c.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments, Meta: sdk.Meta{"progressToken": "p"}})
	if err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, c.stderr.String())
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(res.StructuredContent); err != nil {
		t.Fatal(err)
	}
	r := decodeResult(t, data.Bytes(), res.Content[0].(*sdk.TextContent).Text)
	if res.IsError != (r.Status != "succeeded") || r.JobID == "" || r.text == "" {
		t.Errorf("%s: isError is %v and the text is %q for %s", tool, res.IsError, r.text, r.raw)
	}
	if err := c.schemas[tool].Validate(res.StructuredContent); err != nil {
		t.Errorf("%s: the result breaks its schema: %v\n%s", tool, err, r.raw)
	}
	return r
}

// A syncBuffer can be read while a process writes it.
type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}
