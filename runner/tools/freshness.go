package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

var freshness = define(tool[freshnessInput, nodeResults]{
	Name:        "dbt_freshness",
	Description: "Check when sources were last loaded, against their thresholds.",
	Example:     "dbtbox freshness\ndbtbox freshness -s source:operations",
	Read: func(ctx context.Context, j *job.Job, in *freshnessInput) (*nodeResults, error) {
		reply, err := job.Ask(ctx, j, protocol.Freshness, in.request())
		if err != nil {
			return nil, err
		}
		out, err := summarize(j, *reply)
		return &out, err
	},
	Build: func(ctx context.Context, b *job.Build, in *freshnessInput) (*nodeResults, error) {
		out, err := execute(ctx, b, in.command("source freshness", in.Selection, in.keeping))
		if out == nil {
			return nil, err
		}
		return &out.nodeResults, err
	},
})

type freshnessInput struct {
	runner.DBTScope
	Selection
	deferral
	keeping
	dbtOptions
}
