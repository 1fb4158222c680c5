package tools

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var parse = define(tool[parseInput, parseOutput]{
	Name:        "dbt_parse",
	Description: "Check that the project parses. Gives counts and warnings, or the error's file and line.",
	Example:     "dbtbox parse\ndbtbox parse --target-path prod-artifacts   # EXECUTION",
	Quick:       true,
	Read:        runParse,
	Build: func(ctx context.Context, b *job.Build, in *parseInput) (*parseOutput, error) {
		out, err := runParse(ctx, b.Job, in)
		if err == nil {
			_, err = execute(ctx, b, command{ExecutionOptions: ExecutionOptions{TargetPath: in.TargetPath}, name: "parse"})
		}
		return out, err
	},
})

type parseInput struct {
	runner.DBTScope
	keeping
	dbtOptions
}

func runParse(ctx context.Context, j *job.Job, _ *parseInput) (*parseOutput, error) {
	out, err := job.Lookup(ctx, j, protocol.Parse, protocol.Nothing{})
	for _, warning := range j.ParseWarnings() {
		j.Warnf("%s", warning)
	}
	return (*parseOutput)(out), err
}

type parseOutput protocol.ParseReply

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
