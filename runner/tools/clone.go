package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
)

var clone = runner.Define(runner.Definition[refreshInput, executionOutput]{
	Name:        "dbt_clone",
	Class:       runner.Execution,
	Description: "Clone the selected nodes from the relations of a --state manifest.",
	Example:     "dbtbox clone --target ci --state prod-artifacts",
	Run: func(ctx context.Context, job *runner.Job, in *refreshInput) (*executionOutput, error) {
		return execute(ctx, job, command{in.ExecutionOptions, "clone", in.Selection, in.options()})
	},
})
