package tools

import (
	"context"
	"path/filepath"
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
	Description: "Give the SQL of selected nodes, or of your own template, without running it.",
	Example:     "dbtbox compile -s rides\ndbtbox compile --inline \"select * from {{ ref('rides') }}\"",
	Read:        runCompile,
	Build:       runWritingCompile,
})

type compileInput struct {
	runner.DBTScope
	Selection
	SQL      string `json:"sql" flag:"inline" help:"A template, instead of a selection."`
	OutputAs string `json:"output_as" is:"operator" flag:"output" enum:"text json" help:"Print it as dbt's --output does."`
	deferral
	keeping
	dbtOptions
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

	asDBTPrints
	folder string // that has the SQL of every node
}

func runCompile(ctx context.Context, j *job.Job, in *compileInput) (*compileOutput, error) {
	request := protocol.CompileRequest{Selection: in.request(), SQL: in.SQL, MaxBytes: int64(j.Config().Limits.ResultBytes)}
	if j.ForPerson() {
		request.FileBytes = personBytes / 2
	}
	if in.OutputAs == "json" {
		request.MaxBytes = personBytes / 2
	}
	reply, err := job.Ask(ctx, j, protocol.Compile, request)
	if reply == nil || reply.Nodes == nil {
		return nil, err
	}
	out := &compileOutput{Nodes: reply.Nodes, Omitted: reply.Omitted, NeedsConnection: reply.NeedsConnection}
	out.printAs(j, in)
	if out.folder = j.KeepCompiled(reply.Files); reply.FilesOmitted > 0 {
		j.Warnf("The SQL of %d node(s) was not saved, as there is too much. With --target-path, all of it is.", reply.FilesOmitted)
	}
	if len(out.Nodes) > 0 && len(out.NeedsConnection) > 0 {
		j.Warnf("%d node(s) query the warehouse while they compile, and were left out. %s", len(out.NeedsConnection), untrusted.Message(err))
		return out, nil
	}
	return out, err
}

// runWritingCompile compiles as dbt does.
func runWritingCompile(ctx context.Context, b *job.Build, in *compileInput) (*compileOutput, error) {
	c := in.command("compile", in.Selection, in.keeping)
	if in.SQL != "" {
		c.options = append(c.options, "--inline="+in.SQL)
	}
	executed, reply, err := executeFor(ctx, b, c)
	if executed == nil {
		return nil, err
	}
	out := &compileOutput{Nodes: reply.Compiled, folder: filepath.Join(executed.Artifacts, "compiled")}
	for _, r := range reply.Results {
		if !strings.HasPrefix(r.UniqueID, "seed.") { // it has no SQL
			out.Omitted++
		}
	}
	out.Omitted = max(0, out.Omitted-len(out.Nodes))
	out.printAs(b.Job, in)
	return out, err
}

func (o *compileOutput) printAs(j *job.Job, in *compileInput) {
	if in.OutputAs != "json" {
		return
	}
	for _, node := range o.Nodes {
		if in.SQL != "" {
			o.addJSON(map[string]string{"compiled": node.SQL})
		} else {
			o.addJSON(orderedObject{[]string{"node", "compiled"}, []any{shortName(node.UniqueID), node.SQL}})
		}
	}
	if o.Omitted > 0 {
		j.Warnf("%d more node(s) compiled, and are not printed. Select fewer.", o.Omitted)
	}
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
	if o.print(w) {
		return
	}
	for i, node := range o.Nodes {
		if i > 0 {
			w.Linef("")
		}
		w.Linef("-- %s\n%s", node.UniqueID, strings.TrimSpace(node.SQL))
	}
	if o.Truncated {
		w.Linef("-- Truncated at limits.result_bytes: %d more node(s) compiled. Select fewer.", o.Omitted)
	}
	if o.folder != "" && (o.Truncated || w.Style != text.Plain) {
		w.Linef("-- Compiled SQL: %s", text.OneLine(o.folder))
	}
	if len(o.NeedsConnection) > 0 {
		w.Linef("-- These need a warehouse connection: %s", strings.Join(o.NeedsConnection, ", "))
	}
}
