package tools

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/runner/warehouse"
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
	// RoleSQL creates a login that can only read.
	RoleSQL string `json:"least_privilege_sql,omitempty"`
}

func runDebug(ctx context.Context, job *runner.Job, _ *runner.DBTScope) (*debugOutput, error) {
	house, err := job.Warehouse(ctx)
	if err != nil {
		return nil, err
	}
	var out debugOutput
	err = job.Ask(ctx, "debug", nil, &out)
	if out.Versions == nil {
		return nil, err
	}
	out.Enforcement, out.RoleSQL = house.Enforcement(), ""
	if err == nil && !out.Connection.OK {
		err = fault.New(fault.Unavailable, "The connection failed: %s", out.Connection.Message)
	}
	if auditor, ok := house.(warehouse.Auditor); ok && err == nil {
		err = out.audit(ctx, job, auditor)
	}
	return &out, err
}

func (o *debugOutput) audit(ctx context.Context, job *runner.Job, auditor warehouse.Auditor) error {
	report, err := auditor.Audit(ctx)
	if err != nil {
		return err
	}
	o.Versions["server"], o.RoleSQL = report.ServerVersion, report.LeastPrivilegeSQL
	for _, warning := range report.Warnings {
		job.Warnf("%s", warning)
	}
	return nil
}

// Fit keeps whole lines of the SQL, which has a few for each schema.
func (o *debugOutput) Fit(room int) {
	if runner.SizeOf(o) > room {
		lines := strings.SplitAfter(o.RoleSQL, "\n")
		o.RoleSQL = strings.Join(lines[:runner.FitCount(lines, room/2)], "") + "-- Do the same for each further schema."
	}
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
	if o.RoleSQL != "" {
		w.Linef("\nFor a second line of defence, give agents a target whose login can only read:\n%s", o.RoleSQL)
	}
}
