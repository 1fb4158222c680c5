package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
)

var run = runner.Define(runner.Definition[runInput, executionOutput]{
	Name:        "dbt_run",
	Class:       runner.Execution,
	Description: "Build the selected models in the warehouse.",
	Example:     "dbtbox run -s +rides\ndbtbox run -s daily_revenue --full-refresh",
	Run: func(ctx context.Context, job *runner.Job, in *runInput) (*executionOutput, error) {
		return execute(ctx, job, command{in.ExecutionOptions, "run", in.Selection, in.options()})
	},
})

type runInput struct {
	refreshInput
	Empty bool `json:"empty" help:"Read no rows from refs and sources, to check the SQL cheaply."`
}

func (in *runInput) options() []string {
	return append(in.refreshInput.options(), switches{"--empty": in.Empty}.on()...)
}
