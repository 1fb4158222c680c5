package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/text"
)

var clean = define(tool[runner.Scope, cleanOutput]{
	Name:        "dbt_clean",
	Description: "Remove the project's clean-targets, and its latest artifacts.",
	Example:     "dbtbox clean",
	Build: func(_ context.Context, b *job.Build, _ *runner.Scope) (*cleanOutput, error) {
		removed, err := b.Clean()
		if err != nil && len(removed) == 0 {
			return nil, err
		}
		return &cleanOutput{Removed: removed}, err
	},
})

type cleanOutput struct {
	// Removed has the project's folders that were there.
	Removed []string `json:"removed"`
}

func (o *cleanOutput) Render(w *text.Writer) { w.Linef("Removed: %s.", listOrNone(o.Removed)) }
