package tools

import "github.com/dbtbox/dbtbox/runner/internal/job"

// deferral has dbt's flags for reading production. An agent gets the operator's settings alone.
type deferral struct {
	Defer      bool   `json:"defer"       is:"shared operator" help:"Read what this target lacks from the relations of the --state manifest."`
	State      string `json:"state"       is:"shared operator" help:"Folder of production's artifacts, in place of base_manifest."`
	DeferState string `json:"defer_state" is:"shared operator" help:"Folder of the manifest for --defer, in place of --state."`
	NoDefer    bool   `json:"no_defer" is:"shared operator" help:"Read nothing from production, whatever the settings say."`
	FavorState bool   `json:"favor_state" is:"shared operator" help:"Read production's relations even where this target has its own."`
}

func (d *deferral) apply(j *job.Job) error {
	return j.Defer(job.Deferral{State: d.State, DeferState: d.DeferState, Defer: d.Defer, Favor: d.FavorState, Off: d.NoDefer})
}

// command returns one of dbt's commands with these flags, for a call that is an EXECUTION job.
func (d *deferral) command(name string, selection Selection, k keeping, options ...string) command {
	return command{
		ExecutionOptions: ExecutionOptions{Defer: d.Defer, State: d.State, DeferState: d.DeferState, TargetPath: k.TargetPath},
		name:             name, selection: selection, options: append(options, switches{"--favor-state": d.FavorState}.on()...),
	}
}
