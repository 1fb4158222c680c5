// Package sandboxtest is a container engine for tests. Its boxes are goroutines that speak the
// worker's protocol and answer from a script. It confines nothing and runs no dbt, so it can show
// only what the host does.
package sandboxtest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/sandbox"
)

// A Handler answers one request with a Reply, with any other message, or with nil to say nothing.
type Handler func(call *Call) any

// A Reply ends a request.
type Reply struct {
	Result     any      `json:"result,omitempty"`
	Error      any      `json:"error,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	MissingEnv []string `json:"missing_env,omitempty"`
}

// Answer returns a Handler that always gives this result, which is JSON.
func Answer(result string) Handler {
	return func(*Call) any { return Reply{Result: json.RawMessage(result)} }
}

// An Engine implements runner.Engine. The zero value works; set its fields before use.
type Engine struct {
	// Ops has a Handler for each op. Without one, load, save and warm succeed and the rest fail.
	Ops map[string]Handler
	// StartErr, if set, may refuse a start.
	StartErr func() error
	// BuildFunc, if set, stands for an image's build.
	BuildFunc func(ctx context.Context, progress func(line string)) error

	mu    sync.Mutex
	boxes []*Box
	calls []*Call
}

// Start implements sandbox.Engine.
func (e *Engine) Start(_ context.Context, spec sandbox.Spec) (sandbox.Box, error) {
	if e.StartErr != nil {
		if err := e.StartErr(); err != nil {
			return nil, err
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	box := newBox(e, fmt.Sprintf("box-%d", len(e.boxes)+1), spec)
	e.boxes = append(e.boxes, box)
	return box, nil
}

// Build implements runner.Engine.
func (e *Engine) Build(ctx context.Context, _ images.Recipe, progress func(line string)) error {
	if e.BuildFunc == nil {
		return nil
	}
	return e.BuildFunc(ctx, progress)
}

// Sweep implements runner.Engine. No box outlives its process, so there is nothing to remove.
func (*Engine) Sweep(context.Context, string, func(owner string) bool) error { return nil }

// Boxes returns every box that was started, oldest first.
func (e *Engine) Boxes() []*Box {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.boxes)
}

// Calls returns the requests for an op that any box has received, oldest first.
func (e *Engine) Calls(op string) []*Call {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.calls), func(c *Call) bool { return c.Op != op })
}

func (e *Engine) answer(call *Call) any {
	e.mu.Lock()
	e.calls = append(e.calls, call)
	e.mu.Unlock()
	switch handler := e.Ops[call.Op]; {
	case handler != nil:
		return handler(call)
	case call.Op == "save":
		call.Save([]byte("the manifest of " + call.Box.ID()))
		return Reply{}
	case call.Op == "load" || call.Op == "warm":
		return Reply{}
	}
	return Reply{Error: map[string]string{"code": "dbt_error", "message": "The script has no answer to " + call.Op + "."}}
}
