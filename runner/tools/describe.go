package tools

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/graph"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var describe = define(tool[describeInput, describeOutput]{
	Name:        "dbt_describe",
	Description: "One node's file, typed columns, tests, parents and children. Use it before you query or edit a model, source or macro.",
	Example:     "dbtbox describe rides --sql\ndbtbox describe operations.raw_rides",
	Quick:       true,
	Read:        runDescribe,
})

type describeInput struct {
	runner.DBTScope
	Node    string `json:"node"    is:"required positional" help:"A name, source.table, path or unique_id."`
	SQL     bool   `json:"sql"                              help:"Add its uncompiled code."`
	Offline bool   `json:"offline"                          help:"Instant, but only documented columns."`
	deferral
}

type describedTest struct {
	UniqueID string `json:"unique_id"`
	Name     string `json:"name"`
	Column   string `json:"column,omitempty"`
}

type describedNode struct {
	UniqueID     string            `json:"unique_id"`
	Name         string            `json:"name"`
	ResourceType string            `json:"resource_type"`
	Description  string            `json:"description"`
	Path         string            `json:"path"`
	YAMLPath     string            `json:"yaml_path,omitempty"`
	Materialized string            `json:"materialized,omitempty"`
	Relation     string            `json:"relation,omitempty"`
	Tags         []string          `json:"tags,omitempty"`
	Details      map[string]string `json:"details,omitempty"`
	Columns      []describedColumn `json:"columns"`
	ColumnsFrom  string            `json:"columns_from,omitempty"`
	Tests        []describedTest   `json:"tests"`
	Parents      []string          `json:"parents"`
	Children     []string          `json:"children"`
	Macros       []string          `json:"macros,omitempty"`
	SQL          string            `json:"sql,omitempty"`
}

type describeOutput struct {
	Node describedNode `json:"node"`
	// Omitted counts, for each list, the items that did not fit.
	Omitted map[string]int `json:"omitted,omitempty"`
}

// findNode returns the node of the job's snapshot that a name means.
func findNode(ctx context.Context, j *job.Job, name string, types ...string) (*graph.Node, error) {
	g, err := projectGraph(ctx, j)
	if err != nil {
		return nil, err
	}
	return g.Find(name, types...)
}

func runDescribe(ctx context.Context, j *job.Job, in *describeInput) (*describeOutput, error) {
	n, err := findNode(ctx, j, in.Node)
	if err != nil {
		return nil, err
	}
	d := describedNode{
		UniqueID: n.ID, Name: n.Name, ResourceType: n.Type, Description: n.Description, Path: n.Path, YAMLPath: n.YAMLPath,
		Materialized: n.Materialized, Relation: n.Relation, Tags: n.Tags, Details: n.Details, Tests: []describedTest{},
		Parents: graph.IDs(n.Parents), Children: graph.IDs(n.Children), Macros: graph.IDs(n.Macros),
	}
	if in.SQL {
		d.SQL = n.SQL
	}
	for _, t := range n.Tests {
		test := describedTest{UniqueID: t.ID, Name: t.Name}
		if t.SubjectID == n.ID { // and not just the other end of a relationship
			test.Column = t.Column
		}
		d.Tests = append(d.Tests, test)
	}
	var found []protocol.Column
	if n.IsTable() {
		d.ColumnsFrom = fromYAML
		if !in.Offline {
			if found, d.ColumnsFrom, err = currentColumns(ctx, j, n); err != nil {
				return nil, err
			}
		}
	}
	d.Columns = documentColumns(n, found)
	return &describeOutput{Node: d}, nil
}

// Fit gives the columns first call on the room, and the code what is left.
func (o *describeOutput) Fit(room int) {
	if runner.SizeOf(o) <= room {
		return
	}
	d := &o.Node
	code := d.SQL
	o.Omitted, d.SQL = map[string]int{}, ""
	d.Description = runner.CutJSON(d.Description, room/10)
	if runner.SizeOf(d.Details) > room/20 {
		o.Omitted["details"], d.Details = len(d.Details), nil
	}
	d.Tests = keepFitting(d.Tests, room/10, o.Omitted, "tests")
	for name, list := range map[string]*[]string{"parents": &d.Parents, "children": &d.Children, "macros": &d.Macros, "tags": &d.Tags} {
		*list = keepFitting(*list, room/20, o.Omitted, name)
	}
	columns := d.Columns
	d.Columns = nil
	left := room - envelopeRoom - runner.SizeOf(o)
	if runner.SizeOf(columns) > left-min(len(code), room/4) { // names and types matter most
		for i, c := range columns {
			columns[i].Description = text.Cut(c.Description, 60)
		}
	}
	d.Columns = keepFitting(columns, left-min(len(code), room/4), o.Omitted, "columns")
	d.SQL = runner.CutJSON(code, left-runner.SizeOf(d.Columns))
}

// keepFitting returns the first items that fit, and counts the rest under a name.
func keepFitting[T any](items []T, room int, omitted map[string]int, name string) []T {
	n := runner.FitCount(items, room)
	if n < len(items) {
		omitted[name] = len(items) - n
	}
	return items[:n]
}

func (o *describeOutput) Render(w *text.Writer) {
	d := &o.Node
	line := func(label string, values ...string) {
		if value := strings.Join(values, ", "); value != "" {
			w.Linef("%s: %s", label, text.OneLine(value))
		}
	}
	w.Linef("%s", text.OneLine(d.UniqueID))
	if d.Description != "" {
		w.Linef("%s", d.Description)
	}
	line("path", d.Path)
	line("yaml", d.YAMLPath)
	line("materialized", d.Materialized)
	line("relation", d.Relation)
	line("tags", d.Tags...)
	for _, name := range slices.Sorted(maps.Keys(d.Details)) {
		line(name, d.Details[name])
	}
	line("parents", d.Parents...)
	line("children", d.Children...)
	line("macros", d.Macros...)
	var tests []string
	for _, t := range d.Tests {
		tests = append(tests, t.Name)
	}
	line("tests", tests...)
	if d.ColumnsFrom != "" {
		w.Linef("\n%d column(s), from the %s:", len(d.Columns), d.ColumnsFrom)
		var rows [][]string
		for _, c := range d.Columns {
			kind := cmp.Or(c.Type, "?")
			if c.Missing {
				kind = "(only in the YAML)"
			}
			rows = append(rows, []string{c.Name, kind, strings.Join(c.Tests, ","), strings.TrimSpace(c.Description)})
		}
		if rows != nil {
			w.Table([]string{"name", "type", "tests", "description"}, rows)
		}
	}
	if len(o.Omitted) > 0 {
		w.Linef("Left out at limits.result_bytes: %s.", tally(o.Omitted))
	}
	if d.SQL != "" {
		w.Linef("\n%s", d.SQL)
	}
}
