package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
)

var freshness = runner.Define(runner.Definition[freshnessInput, nodeResults]{
	Name:        "dbt_freshness",
	Class:       runner.ReadOnly,
	Description: "Check when sources were last loaded, against their freshness thresholds. Use when data looks stale.",
	Example:     "dbtbox freshness\ndbtbox freshness -s source:operations",
	Run: func(ctx context.Context, job *runner.Job, in *freshnessInput) (*nodeResults, error) {
		return runChecks(ctx, job, "freshness", in.Selection)
	},
})

type freshnessInput struct {
	runner.DBTScope
	Selection
}
