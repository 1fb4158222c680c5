package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var seed = define(tool[refreshInput, executionOutput]{
	Name:        "dbt_seed",
	Description: "Load the selected CSV seeds into the warehouse.",
	Example:     "dbtbox seed --full-refresh",
	Build: func(ctx context.Context, b *job.Build, in *refreshInput) (*executionOutput, error) {
		return execute(ctx, b, in.command("seed", in.options()...))
	},
})

type refreshInput struct {
	executionInput
	FullRefresh bool `json:"full_refresh" flag:"f" help:"Rebuild incremental models and seeds from scratch."`
}

func (in *refreshInput) options() []string { return switches{"--full-refresh": in.FullRefresh}.on() }
