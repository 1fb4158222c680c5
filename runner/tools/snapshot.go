package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var snapshot = define(tool[executionInput, executionOutput]{
	Name:        "dbt_snapshot",
	Description: "Record the selected snapshots.",
	Example:     "dbtbox snapshot",
	Build: func(ctx context.Context, b *job.Build, in *executionInput) (*executionOutput, error) {
		return execute(ctx, b, in.command("snapshot"))
	},
})
