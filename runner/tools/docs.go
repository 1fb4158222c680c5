package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var docs = define(tool[executionInput, executionOutput]{
	Name:        "dbt_docs",
	Description: "Generate dbt's documentation site into the artifacts folder.",
	Example:     "dbtbox docs generate && dbtbox docs serve\ndbtbox docs generate --static --target-path site",
	Build: func(ctx context.Context, b *job.Build, in *executionInput) (*executionOutput, error) {
		return execute(ctx, b, in.command("docs generate"))
	},
})
