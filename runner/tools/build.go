package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
)

var build = runner.Define(runner.Definition[runInput, executionOutput]{
	Name:        "dbt_build",
	Class:       runner.Execution,
	Description: "Load, build and test the selected nodes, in dependency order.",
	Example:     "dbtbox build\ndbtbox build -s state:modified+ --defer --state prod-artifacts",
	Run: func(ctx context.Context, job *runner.Job, in *runInput) (*executionOutput, error) {
		return execute(ctx, job, command{in.ExecutionOptions, "build", in.Selection, in.options()})
	},
})
