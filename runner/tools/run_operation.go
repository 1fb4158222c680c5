package tools

import (
	"context"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var runOperation = define(tool[runOperationInput, executionOutput]{
	Name:        "dbt_run_operation",
	Description: "Run a macro with write access to the warehouse.",
	Example:     "dbtbox run-operation count_rows --args '{model_name: rides}'",
	Build: func(ctx context.Context, b *job.Build, in *runOperationInput) (*executionOutput, error) {
		options := []string{in.Macro}
		if in.SQL != "" {
			options = []string{"--sql=" + in.SQL}
		}
		if in.Args != "" {
			options = append(options, "--args="+string(in.Args))
		}
		return execute(ctx, b, command{ExecutionOptions: in.ExecutionOptions, name: "run-operation", options: options})
	},
})

type runOperationInput struct {
	runner.DBTScope
	ExecutionOptions
	Macro string      `json:"macro" is:"positional" help:"The macro's name."`
	Args  runner.YAML `json:"args"                           help:"The macro's arguments."`
	SQL   string      `json:"sql" help:"A template to run, instead of a macro. It needs dbt 1.12."`
	dbtOptions
}

func (in *runOperationInput) Validate() error {
	if (strings.TrimSpace(in.Macro) == "") == (in.SQL == "") {
		return fault.New(fault.InvalidParams, "Give either macro or sql.")
	}
	if _, err := terms("macro", runner.List{in.Macro}); err != nil {
		return err
	}
	return in.Args.Check("args")
}
