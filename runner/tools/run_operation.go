package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
)

var runOperation = runner.Define(runner.Definition[runOperationInput, executionOutput]{
	Name:        "dbt_run_operation",
	Class:       runner.Execution,
	Description: "Run a macro with write access to the warehouse.",
	Example:     "dbtbox run-operation count_rows --args '{model_name: rides}'",
	Run: func(ctx context.Context, job *runner.Job, in *runOperationInput) (*executionOutput, error) {
		options := []string{in.Macro}
		if in.Args != "" {
			options = append(options, "--args="+string(in.Args))
		}
		return execute(ctx, job, command{ExecutionOptions: in.ExecutionOptions, name: "run-operation", options: options})
	},
})

type runOperationInput struct {
	runner.DBTScope
	ExecutionOptions
	Macro string      `json:"macro" is:"required positional" help:"The macro's name."`
	Args  runner.YAML `json:"args"                           help:"The macro's arguments."`
}

func (in *runOperationInput) Validate() error {
	if _, err := terms("macro", runner.List{in.Macro}); err != nil {
		return err
	}
	return in.Args.Check("args")
}
