package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var build = define(tool[runInput, executionOutput]{
	Name:        "dbt_build",
	Description: "Load, build and test the selected nodes, in dependency order.",
	Example:     "dbtbox build\ndbtbox build -s state:modified+ --defer --state prod-artifacts",
	Build: func(ctx context.Context, b *job.Build, in *runInput) (*executionOutput, error) {
		return execute(ctx, b, in.command("build", in.options()...))
	},
})
