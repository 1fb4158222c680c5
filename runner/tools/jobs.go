package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
)

var jobs = runner.Define(runner.Definition[runner.Scope, parseOutput]{
	Name:        "dbt_jobs",
	Class:       runner.ReadOnly,
	Description: "Read job records.",
	Run: func(context.Context, *runner.Job, *runner.Scope) (*parseOutput, error) {
		return nil, fault.New(fault.Unavailable, "dbt_jobs is not built yet.")
	},
})
