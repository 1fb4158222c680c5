package e2e

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// args are a tool's arguments.
type args = map[string]any

// A client is the client of a dbtbox on stdio, which holds each result to its tool's schema.
type client struct {
	*harness.Server
	progress chan struct{}                   // gets a value once a call has had progress
	schemas  map[string]*jsonschema.Resolved // of results, by tool
}

// serve starts a server for the project, which ends with the test. Unless the project's
// environment says otherwise it keeps one container waiting, which wastes the least work.
func (p *project) serve(flags ...string) *client {
	p.t.Helper()
	cmd := p.Command(flags...)
	cmd.Env = append([]string{"DBTBOX_POOL_SIZE=1"}, cmd.Env...)
	c := &client{harness.Serve(p.t, cmd), make(chan struct{}, 1), map[string]*jsonschema.Resolved{}}
	for tool, err := range c.Tools(p.t.Context(), nil) {
		p.Must(err)
		var schema jsonschema.Schema
		data, _ := json.Marshal(tool.OutputSchema)
		p.Must(json.Unmarshal(data, &schema))
		c.schemas[tool.Name], err = schema.Resolve(nil)
		p.Must(err)
	}
	return c
}

// call calls a tool, and checks what must hold of every result.
func (c *client) call(t *testing.T, tool string, arguments args) result {
	t.Helper()
	reply, err := c.Call(t.Context(), tool, arguments, func() {
		select {
		case c.progress <- struct{}{}:
		default:
		}
	})
	if err != nil {
		t.Fatalf("%s: %v", tool, err)
	}
	r := decodeResult(t, reply.JSON, reply.Text)
	if reply.IsError != (r.Status != "succeeded") || r.JobID == "" || r.text == "" {
		t.Errorf("%s: isError is %v and the text is %q for %s", tool, reply.IsError, r.text, r.raw)
	}
	if err := c.schemas[tool].Validate(reply.StructuredContent); err != nil {
		t.Errorf("%s: the result breaks its schema: %v\n%s", tool, err, r.raw)
	}
	return r
}
