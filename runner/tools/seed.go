package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
)

var seed = runner.Define(runner.Definition[refreshInput, executionOutput]{
	Name:        "dbt_seed",
	Class:       runner.Execution,
	Description: "Load the selected CSV seeds into the warehouse.",
	Example:     "dbtbox seed --full-refresh",
	Run: func(ctx context.Context, job *runner.Job, in *refreshInput) (*executionOutput, error) {
		return execute(ctx, job, command{in.ExecutionOptions, "seed", in.Selection, in.options()})
	},
})

type refreshInput struct {
	executionInput
	FullRefresh bool `json:"full_refresh" flag:"f" help:"Rebuild incremental models and seeds from scratch."`
}

func (in *refreshInput) options() []string { return switches{"--full-refresh": in.FullRefresh}.on() }
