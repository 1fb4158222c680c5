package tools

import (
	"context"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/text"
)

var compile = define(tool[compileInput, compileOutput]{
	Name:        "dbt_compile",
	Description: "Render the Jinja of selected nodes, or of your own sql, and give the SQL without running it.",
	Example:     "dbtbox compile -s rides\ndbtbox compile --inline \"select * from {{ ref('rides') }}\"",
	Read:        runCompile,
})

type compileInput struct {
	runner.DBTScope
	Selection
	SQL string `json:"sql" flag:"inline" help:"A template, instead of a selection."`
	deferral
}

func (in *compileInput) Validate() error {
	if in.SQL != "" && !in.empty() {
		return fault.New(fault.InvalidParams, "Give either sql or a selection, not both.")
	}
	return in.Selection.Validate()
}

type compileOutput struct {
	Nodes     []protocol.CompiledNode `json:"nodes"`
	Truncated bool                    `json:"truncated"`
	// Omitted counts the nodes that compiled but did not fit.
	Omitted         int      `json:"omitted,omitempty"`
	NeedsConnection []string `json:"needs_connection,omitempty"`
}

func runCompile(ctx context.Context, j *job.Job, in *compileInput) (*compileOutput, error) {
	reply, err := job.Ask(ctx, j, protocol.Compile, protocol.CompileRequest{
		Selection: in.request(), SQL: in.SQL, MaxBytes: int64(j.Config().Limits.ResultBytes),
	})
	if reply == nil || reply.Nodes == nil {
		return nil, err
	}
	out := &compileOutput{Nodes: reply.Nodes, Omitted: reply.Omitted, NeedsConnection: reply.NeedsConnection}
	if len(out.Nodes) > 0 && len(out.NeedsConnection) > 0 {
		j.Warnf("%d node(s) query the warehouse while they compile, and were left out. %s", len(out.NeedsConnection), untrusted.Message(err))
		return out, nil
	}
	return out, err
}

func (o *compileOutput) Fit(room int) {
	o.NeedsConnection = o.NeedsConnection[:runner.FitCount(o.NeedsConnection, room/4)]
	room -= envelopeRoom + runner.SizeOf(o.NeedsConnection)
	n := runner.FitCount(o.Nodes, room)
	if n == 0 && len(o.Nodes) > 0 { // the start of one is more use than none
		first := &o.Nodes[0]
		n, first.SQL, o.Truncated = 1, runner.CutJSON(first.SQL, room-runner.SizeOf(first.UniqueID)), true
	}
	o.Omitted += len(o.Nodes) - n
	o.Nodes, o.Truncated = o.Nodes[:n], o.Truncated || o.Omitted > 0
}

func (o *compileOutput) Render(w *text.Writer) {
	for i, node := range o.Nodes {
		if i > 0 {
			w.Linef("")
		}
		w.Linef("-- %s\n%s", node.UniqueID, strings.TrimSpace(node.SQL))
	}
	if o.Truncated {
		w.Linef("-- Truncated at limits.result_bytes: %d more node(s) compiled. Select fewer.", o.Omitted)
	}
	if len(o.NeedsConnection) > 0 {
		w.Linef("-- These need a warehouse connection: %s", strings.Join(o.NeedsConnection, ", "))
	}
}
