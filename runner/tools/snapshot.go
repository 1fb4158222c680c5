package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
)

var snapshot = runner.Define(runner.Definition[executionInput, executionOutput]{
	Name:        "dbt_snapshot",
	Class:       runner.Execution,
	Description: "Record the selected snapshots.",
	Example:     "dbtbox snapshot",
	Run: func(ctx context.Context, job *runner.Job, in *executionInput) (*executionOutput, error) {
		return execute(ctx, job, command{in.ExecutionOptions, "snapshot", in.Selection, nil})
	},
})
