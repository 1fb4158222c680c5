package tools

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/text"
)

var parse = runner.Define(runner.Definition[runner.DBTScope, parseOutput]{
	Name:        "dbt_parse",
	Class:       runner.ReadOnly,
	Description: "Check that the project parses, after an edit. Gives counts by type and dbt's warnings, or the error's file and line.",
	Example:     "dbtbox parse",
	Run: func(ctx context.Context, job *runner.Job, _ *runner.DBTScope) (*parseOutput, error) {
		out, err := runner.Recall[parseOutput](ctx, job, "parse", nil)
		for _, warning := range job.ParseWarnings() {
			job.Warnf("%s", warning)
		}
		return out, err
	},
})

type parseOutput struct {
	Project string         `json:"project"`
	Counts  map[string]int `json:"counts"`
}

func (o *parseOutput) Render(w *text.Writer) {
	w.Linef("%s parses: %s.", o.Project, tally(o.Counts))
}

// tally writes counts like "3 model, 1 seed".
func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
	}
	if parts == nil {
		return "no nodes"
	}
	return strings.Join(parts, ", ")
}
