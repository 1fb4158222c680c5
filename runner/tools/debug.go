package tools

import (
	"context"
	"maps"
	"slices"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

var debug = runner.Define(runner.Definition[runner.DBTScope, debugOutput]{
	Name:        "dbt_debug",
	Class:       runner.ReadOnly,
	Description: "Try the warehouse connection, and report the target, versions and how read-only is enforced.",
	Example:     "dbtbox debug",
	Run:         runDebug,
})

type debugOutput struct {
	Connection struct {
		OK       bool   `json:"ok"`
		Adapter  string `json:"adapter"`
		Target   string `json:"target"`
		Database string `json:"database"`
		Schema   string `json:"schema"`
		Message  string `json:"message,omitempty"`
	} `json:"connection"`
	Versions    map[string]string `json:"versions"`
	Enforcement string            `json:"enforcement"`
}

func runDebug(ctx context.Context, job *runner.Job, _ *runner.DBTScope) (*debugOutput, error) {
	warehouse, err := job.Warehouse(ctx)
	if err != nil {
		return nil, err
	}
	var out debugOutput
	err = job.Ask(ctx, "debug", nil, &out)
	if out.Versions == nil {
		return nil, err
	}
	out.Enforcement = warehouse.Enforcement()
	if err == nil && !out.Connection.OK {
		err = fault.New(fault.Unavailable, "The connection failed: %s", out.Connection.Message)
	}
	return &out, err
}

func (o *debugOutput) Render(w *text.Writer) {
	c, state := o.Connection, "failed"
	if c.OK {
		state = "ok"
	}
	rows := [][]string{{"connection", state}, {"adapter", c.Adapter}, {"target", c.Target}, {"database", c.Database}, {"schema", c.Schema}}
	for _, name := range slices.Sorted(maps.Keys(o.Versions)) {
		rows = append(rows, []string{name, o.Versions[name]})
	}
	w.Table(nil, append(rows, []string{"enforcement", o.Enforcement}))
}
