package runner

import (
	"context"
	"reflect"
	"strings"
	"sync"

	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
)

// An Output is the part of a result that is a tool's own. It marshals to a JSON object.
type Output interface {
	// Render writes a compact account that stands alone.
	Render(w *text.Writer)
}

// A Fitter is an Output that can be made smaller, and that says so when it has been.
type Fitter interface {
	// Fit drops what it must for its JSON to take no more than room bytes.
	Fit(room int)
}

// A NodeReporter is an Output with results for nodes, which go in the job's record.
type NodeReporter interface {
	NodeResults() []records.Node
}

// A Definition is all there is to a tool. Its MCP tool, its command and its page of the manual
// are derived from it.
//
// In is a struct; see Param for its tags. Out is a struct whose pointer is an Output.
type Definition[In, Out any] struct {
	Name        string // "dbt_" and then snake_case
	Class       Class
	Description string // for a model: what it gives, and when to use it
	Example     string // for a person: command lines
	// Quick says that Run often needs no container, and changes nothing until it has one. It is then
	// tried without waiting for a slot, and run anew if it does ask for one.
	Quick bool
	// Run may return an output along with an error, as failing tests do.
	Run func(ctx context.Context, job *Job, in *In) (*Out, error)
}

// A Tool is a Definition with its types erased.
type Tool struct {
	Name        string
	Description string
	Example     string

	// A tool can only be run through a Caller, and its class can't be changed.
	class   Class
	quick   bool
	in, out reflect.Type
	run     func(ctx context.Context, job *Job, in any) (Output, error)
	params  func() []Param
}

// Define makes a tool.
func Define[In, Out any, POut interface {
	*Out
	Output
}](d Definition[In, Out]) *Tool {
	in := reflect.TypeFor[In]()
	return &Tool{
		Name: d.Name, Description: d.Description, Example: d.Example,
		class: d.Class, quick: d.Quick, in: in, out: reflect.TypeFor[Out](),
		params: sync.OnceValue(func() []Param { return paramsOf(in) }),
		run: func(ctx context.Context, job *Job, in any) (Output, error) {
			out, err := d.Run(ctx, job, in.(*In))
			if out == nil {
				return nil, err
			}
			return POut(out), err
		},
	}
}

// Class is the tool's class. An argument can raise a job's class above it; see Param.Execution.
func (t *Tool) Class() Class { return t.class }

// Command is the tool's name on the command line.
func (t *Tool) Command() string {
	return strings.ReplaceAll(strings.TrimPrefix(t.Name, "dbt_"), "_", "-")
}

// Params lists all the tool's parameters.
func (t *Tool) Params() []Param { return t.params() }
