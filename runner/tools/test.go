package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var test = define(tool[testInput, testOutput]{
	Name:        "dbt_test",
	Description: "Run the data and unit tests of selected nodes, and sample the rows that fail.",
	Example:     "dbtbox test -s rides\ndbtbox test -s stg_rides+ --as-if-built\ndbtbox test --store-failures   # EXECUTION",
	Read:        runTest,
	Build:       runWritingTest,
})

type testInput struct {
	runner.DBTScope
	Selection
	AsIfBuilt     bool `json:"as_if_built" help:"Apply unbuilt edits."`
	StoreFailures bool `json:"store_failures" is:"execution" help:"Store failing rows in the warehouse. Hooks run too."`
	Hooks         bool `json:"hooks"          is:"execution" help:"Run tests as dbt does: with hooks, and storing failures where a test asks."`
	deferral
	keeping
	dbtOptions
}

func (in *testInput) Validate() error {
	if in.AsIfBuilt && (in.StoreFailures || in.Hooks || in.TargetPath != "") {
		return fault.New(fault.InvalidParams, "as_if_built writes nothing, so it can't store failures, run hooks or keep artifacts.")
	}
	return in.Selection.Validate()
}

type testOutput struct {
	nodeResults
	inlining
	executed *executionOutput // if it was an EXECUTION job
}

func runTest(ctx context.Context, j *job.Job, in *testInput) (*testOutput, error) {
	asBuilt, err := asIfBuilt(ctx, j, in.AsIfBuilt)
	if err != nil {
		return nil, err
	}
	reply, err := job.Ask(ctx, j, protocol.Test, protocol.TestRequest{Selection: in.request(), AsIfBuilt: asBuilt})
	if err != nil {
		return nil, err
	}
	results, err := summarize(j, reply.TaskReply)
	return &testOutput{nodeResults: results, inlining: inliningOf(j, reply.Inlining)}, err
}

// runWritingTest runs tests as dbt does.
func runWritingTest(ctx context.Context, b *job.Build, in *testInput) (*testOutput, error) {
	out, err := execute(ctx, b, in.command("test", in.Selection, in.keeping, switches{"--store-failures": in.StoreFailures}.on()...))
	if out == nil {
		return nil, err
	}
	return &testOutput{nodeResults: out.nodeResults, executed: out}, err
}

func (o *testOutput) Fit(room int) { o.nodeResults.Fit(o.fit(room)) }

func (o *testOutput) Render(w *text.Writer) {
	if o.executed != nil {
		o.executed.Render(w)
		return
	}
	o.nodeResults.Render(w)
	o.render(w)
}
