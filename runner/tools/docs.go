package tools

import (
	"context"
	"slices"

	"github.com/dbtbox/dbtbox/runner"
)

var docs = runner.Define(runner.Definition[executionInput, executionOutput]{
	Name:        "dbt_docs",
	Class:       runner.Execution,
	Description: "Generate dbt's documentation site into the artifacts folder.",
	Example:     "dbtbox docs --target-path site",
	Run: func(ctx context.Context, job *runner.Job, in *executionInput) (*executionOutput, error) {
		in.Models = slices.DeleteFunc(in.Models, func(term string) bool { return term == "generate" }) // as dbt spells it
		return execute(ctx, job, command{in.ExecutionOptions, "docs generate", in.Selection, nil})
	},
})
