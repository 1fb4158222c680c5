package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var clone = define(tool[refreshInput, executionOutput]{
	Name:        "dbt_clone",
	Description: "Clone the selected nodes from the relations of a --state manifest.",
	Example:     "dbtbox clone --target ci --state prod-artifacts",
	Build: func(ctx context.Context, b *job.Build, in *refreshInput) (*executionOutput, error) {
		return execute(ctx, b, in.command("clone", in.options()...))
	},
})
