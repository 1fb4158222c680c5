package tools

import "github.com/dbtbox/dbtbox/runner/internal/job"

// deferral has dbt's flags for reading production. An agent gets the operator's settings alone.
type deferral struct {
	Defer      bool   `json:"defer"       is:"shared operator" help:"Read what this target lacks from the relations of the --state manifest."`
	State      string `json:"state"       is:"shared operator" help:"Folder of production's artifacts, in place of base_manifest."`
	FavorState bool   `json:"favor_state" is:"shared operator" help:"Read production's relations even where this target has its own."`
}

func (d *deferral) apply(j *job.Job) error {
	return j.Defer(job.Deferral{State: d.State, Defer: d.Defer, Favor: d.FavorState})
}
