package tools

import (
	"context"
	"slices"

	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var docs = define(tool[executionInput, executionOutput]{
	Name:        "dbt_docs",
	Description: "Generate dbt's documentation site into the artifacts folder.",
	Example:     "dbtbox docs --target-path site",
	Build: func(ctx context.Context, b *job.Build, in *executionInput) (*executionOutput, error) {
		in.Models = slices.DeleteFunc(in.Models, func(term string) bool { return term == "generate" }) // as dbt spells it
		return execute(ctx, b, command{in.ExecutionOptions, "docs generate", in.Selection, nil})
	},
})
