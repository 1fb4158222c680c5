package tools

import (
	"context"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
)

var retry = define(tool[retryInput, executionOutput]{
	Name:        "dbt_retry",
	Description: "Run again the nodes that failed or were skipped in the last EXECUTION job, with its options.",
	Example:     "dbtbox retry\ndbtbox retry --state target   # plain dbt's last run",
	Build:       runRetry,
})

type retryInput struct {
	runner.DBTScope
	Threads    int    `json:"threads"     help:"Nodes to run at once (default: as in that job)."`
	State      string `json:"state"       help:"Folder of the run_results.json to go on from."`
	DeferState string `json:"defer_state" help:"Folder of the manifest that the run deferred to, if it did."`
	TargetPath string `json:"target_path" help:"Folder for dbt's artifacts (default: one in the state folder)."`
	dbtOptions
}

func runRetry(ctx context.Context, b *job.Build, in *retryInput) (*executionOutput, error) {
	earlier, results, err := b.Resume(ctx, in.State)
	if err != nil {
		return nil, err
	}
	if (earlier.Args.Defer || earlier.Command() == "clone") && in.DeferState == "" {
		return nil, fault.New(fault.InvalidParams, "That run read production's relations from a --state manifest.").
			WithHint("Give that manifest's folder with --defer-state.")
	}
	options := ExecutionOptions{Threads: in.Threads, DeferState: in.DeferState, TargetPath: in.TargetPath}
	return execute(ctx, b, command{ExecutionOptions: options, name: "retry", results: results})
}
