package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
)

var test = runner.Define(runner.Definition[testInput, nodeResults]{
	Name:        "dbt_test",
	Class:       runner.ReadOnly,
	Description: "Run the data and unit tests of selected nodes, and sample the rows that fail. Stores nothing and runs no hooks.",
	Example:     "dbtbox test -s rides\ndbtbox test --store-failures   # EXECUTION",
	Run:         runTest,
})

type testInput struct {
	runner.DBTScope
	Selection
	StoreFailures bool `json:"store_failures" is:"execution" help:"Store failing rows in the warehouse. Hooks run too."`
	Hooks         bool `json:"hooks"          is:"execution" help:"Run tests as dbt does: with hooks, and storing failures where a test asks."`
}

func runTest(ctx context.Context, job *runner.Job, in *testInput) (*nodeResults, error) {
	if in.StoreFailures || in.Hooks {
		out, err := execute(ctx, job, command{name: "test", selection: in.Selection, options: switches{"--store-failures": in.StoreFailures}.on()})
		if out == nil {
			return nil, err
		}
		return &out.nodeResults, err
	}
	return runChecks(ctx, job, "test", in.Selection)
}

// runChecks asks for one of the read-only tasks that give a verdict on each node.
func runChecks(ctx context.Context, job *runner.Job, op string, args any) (*nodeResults, error) {
	var answer taskAnswer
	if err := job.Ask(ctx, op, args, &answer); err != nil {
		return nil, err
	}
	out, err := answer.summarize()
	return &out, err
}
