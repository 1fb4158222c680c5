package tools

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/internal/warehouse"
	"github.com/dbtbox/dbtbox/runner/text"
)

var debug = define(tool[runner.DBTScope, debugOutput]{
	Name:        "dbt_debug",
	Description: "Try the connection. Gives versions and limits.",
	Example:     "dbtbox debug",
	Read:        runDebug,
})

type debugOutput struct {
	Connection  connection        `json:"connection"`
	Versions    map[string]string `json:"versions"`
	Enforcement string            `json:"enforcement"`
	// Guard says what a harmless trial of the connector's guard showed.
	Guard string `json:"guard,omitempty"`
	// Limits are what dbtbox can't do with the image's dbt.
	Limits []string `json:"limits,omitempty"`
	// RoleSQL creates a login that can only read.
	RoleSQL string `json:"least_privilege_sql,omitempty"`
}

type connection struct {
	OK       bool   `json:"ok"`
	Adapter  string `json:"adapter"`
	Target   string `json:"target"`
	Database string `json:"database"`
	Schema   string `json:"schema"`
	Message  string `json:"message,omitempty"`
}

func runDebug(ctx context.Context, j *job.Job, _ *runner.DBTScope) (*debugOutput, error) {
	enforcement, auditor, err := j.Enforcement(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := job.Ask(ctx, j, protocol.Debug, protocol.Nothing{})
	if reply == nil || reply.Versions == nil {
		return nil, cmp.Or(err, job.WrongShape(errors.New("it has no versions")))
	}
	c := reply.Connection
	out := &debugOutput{
		Connection: connection{c.OK, c.Adapter, c.Target, c.Database, c.Schema, j.Show(c.Message)},
		Versions:   reply.Versions, Enforcement: enforcement, Guard: reply.Guard, Limits: reply.Limits,
	}
	if err == nil && !c.OK {
		err = untrusted.Errorf(fault.Unavailable, "The connection failed: %s", c.Message)
	}
	if auditor != nil && err == nil {
		err = out.audit(ctx, j, auditor)
	}
	return out, err
}

func (o *debugOutput) audit(ctx context.Context, j *job.Job, auditor warehouse.Auditor) error {
	report, err := auditor.Audit(ctx)
	if err != nil {
		return err
	}
	o.Versions["server"], o.RoleSQL = report.ServerVersion, report.LeastPrivilegeSQL
	for _, warning := range report.Warnings {
		j.Warnf("%s", warning)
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
	rows = append(rows, []string{"enforcement", o.Enforcement})
	if o.Guard != "" {
		rows = append(rows, []string{"guard", o.Guard})
	}
	for _, limit := range o.Limits {
		rows = append(rows, []string{"limit", limit})
	}
	w.Table(nil, rows)
	if o.RoleSQL != "" {
		w.Linef("\nFor a second line of defence, give agents a target whose login can only read:\n%s", o.RoleSQL)
	}
}
