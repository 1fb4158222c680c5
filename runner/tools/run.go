package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var run = define(tool[runInput, executionOutput]{
	Name:        "dbt_run",
	Description: "Build the selected models in the warehouse.",
	Example:     "dbtbox run -s +rides\ndbtbox run -s daily_revenue --full-refresh",
	Build: func(ctx context.Context, b *job.Build, in *runInput) (*executionOutput, error) {
		return execute(ctx, b, in.command("run", in.options()...))
	},
})

type runInput struct {
	refreshInput
	Empty bool `json:"empty" help:"Read no rows from refs and sources, to check the SQL cheaply."`
}

func (in *runInput) options() []string {
	return append(in.refreshInput.options(), switches{"--empty": in.Empty}.on()...)
}
