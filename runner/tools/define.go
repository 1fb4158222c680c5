package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
)

// A tool is READ_ONLY if it has Read, and otherwise EXECUTION. Read gets a job that has no way to
// write, so the compiler holds a tool to its class.
type tool[In, Out any] struct {
	Name        string // "dbt_" and then snake_case
	Description string // for a model: what it gives, and when to use it
	Example     string // for a person: command lines
	Quick       bool   // as in runner.Definition

	// Either may return an output along with an error, as failing tests do.
	Read func(ctx context.Context, j *job.Job, in *In) (*Out, error)
	// Build also runs a READ_ONLY tool's call that sets a parameter marked `is:"execution"`.
	Build func(ctx context.Context, b *job.Build, in *In) (*Out, error)
}

func define[In, Out any, POut interface {
	*Out
	runner.Output
}](t tool[In, Out]) *runner.Tool {
	class := runner.Execution
	if t.Read != nil {
		class = runner.ReadOnly
	}
	return runner.Define[In, Out, POut](runner.Definition[In, Out]{
		Name: t.Name, Class: class, Description: t.Description, Example: t.Example, Quick: t.Quick,
		Run: func(ctx context.Context, held *runner.Job, in *In) (*Out, error) {
			j := job.Of(held)
			if options, ok := any(in).(interface{ pass(*job.Job) error }); ok {
				if err := options.pass(j); err != nil {
					return nil, err
				}
			}
			if b, err := job.BuildOf(held); err == nil {
				return t.Build(ctx, b, in)
			}
			if flags, ok := any(in).(interface{ apply(*job.Job) error }); ok {
				if err := flags.apply(j); err != nil {
					return nil, err
				}
			}
			return t.Read(ctx, j, in)
		},
	})
}
