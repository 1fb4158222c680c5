package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

var test = runner.Define(runner.Definition[testInput, testOutput]{
	Name:        "dbt_test",
	Class:       runner.ReadOnly,
	Description: "Run the data and unit tests of selected nodes, and sample the rows that fail. Stores nothing and runs no hooks.",
	Example:     "dbtbox test -s rides\ndbtbox test -s stg_rides+ --as-if-built\ndbtbox test --store-failures   # EXECUTION",
	Run:         runTest,
})

type testInput struct {
	runner.DBTScope
	Selection
	AsIfBuilt     bool `json:"as_if_built" help:"Test what a build of your edits would give."`
	StoreFailures bool `json:"store_failures" is:"execution" help:"Store failing rows in the warehouse. Hooks run too."`
	Hooks         bool `json:"hooks"          is:"execution" help:"Run tests as dbt does: with hooks, and storing failures where a test asks."`
}

func (in *testInput) Validate() error {
	if in.AsIfBuilt && (in.StoreFailures || in.Hooks) {
		return fault.New(fault.InvalidParams, "as_if_built writes nothing, so it can't store failures or run hooks.")
	}
	return in.Selection.Validate()
}

type testOutput struct {
	nodeResults
	inlining
}

func runTest(ctx context.Context, job *runner.Job, in *testInput) (*testOutput, error) {
	if in.StoreFailures || in.Hooks {
		out, err := execute(ctx, job, command{name: "test", selection: in.Selection, options: switches{"--store-failures": in.StoreFailures}.on()})
		if out == nil {
			return nil, err
		}
		return &testOutput{nodeResults: out.nodeResults}, err
	}
	notes, err := notesFor(ctx, job, in.AsIfBuilt)
	if err != nil {
		return nil, err
	}
	var answer struct {
		taskAnswer
		inlining
	}
	err = job.Ask(ctx, "test", struct {
		Selection
		Notes runner.Notes `json:"notes"`
	}{in.Selection, notes}, &answer)
	if err != nil {
		return nil, err
	}
	results, err := answer.summarize()
	return &testOutput{results, answer.inlining}, err
}

func (o *testOutput) Fit(room int) { o.nodeResults.Fit(o.fit(room)) }

func (o *testOutput) Render(w *text.Writer) {
	o.nodeResults.Render(w)
	o.render(w)
}

// runChecks asks for a read-only task that gives a verdict on each node.
func runChecks(ctx context.Context, job *runner.Job, op string, args any) (*nodeResults, error) {
	var answer taskAnswer
	if err := job.Ask(ctx, op, args, &answer); err != nil {
		return nil, err
	}
	out, err := answer.summarize()
	return &out, err
}
