package tools

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sort"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/graph"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var lineage = define(tool[lineageInput, lineageOutput]{
	Name:        "dbt_lineage",
	Description: "What a node, or one column of it, reads and feeds.",
	Example:     "dbtbox lineage rides\ndbtbox lineage daily_revenue --column revenue --direction upstream\ndbtbox lineage rides --mermaid",
	Quick:       true,
	Read:        runLineage,
})

const (
	defaultLineage = 100
	maxLineage     = 1000
)

type lineageInput struct {
	runner.DBTScope
	Node      string `json:"node"      is:"required positional"        help:"As in describe."`
	Column    string `json:"column"                                    help:"A column of it."`
	Direction string `json:"direction" enum:"upstream downstream both" help:"Default: both."`
	Depth     *int   `json:"depth"                                     help:"Steps each way (all)."`
	Limit     *int   `json:"limit"                                     help:"Nearest nodes or columns (100)."`
	Mermaid   bool   `json:"mermaid"                                   help:"Draw a Mermaid chart."`
	deferral
}

func (in *lineageInput) Validate() error {
	in.Column, in.Direction = strings.TrimSpace(in.Column), cmp.Or(in.Direction, string(graph.Both))
	in.Depth, in.Limit = cmp.Or(in.Depth, new(math.MaxInt32)), cmp.Or(in.Limit, new(defaultLineage))
	switch {
	case *in.Depth < 1:
		return fault.New(fault.InvalidParams, "depth must be at least 1.").WithHint("Leave it out to go all the way.")
	case *in.Limit < 1 || *in.Limit > maxLineage:
		return fault.New(fault.InvalidParams, "limit must be from 1 to %d.", maxLineage)
	}
	return nil
}

type lineageNode struct {
	UniqueID string `json:"unique_id"`
}

type lineageEdge struct {
	From       string `json:"from"`
	To         string `json:"to"`
	FromColumn string `json:"from_column,omitempty"`
	ToColumn   string `json:"to_column,omitempty"`
}

type unresolvedColumn struct {
	graph.Ref
	Reason string `json:"reason"`
}

type lineageOutput struct {
	Nodes      []lineageNode      `json:"nodes"`
	Edges      []lineageEdge      `json:"edges"`
	Columns    []graph.Ref        `json:"columns,omitzero"`
	Unresolved []unresolvedColumn `json:"unresolved,omitzero"`
	// Omitted counts the nodes, or the columns, that were reached and are not listed.
	Omitted int    `json:"omitted"`
	Mermaid string `json:"mermaid,omitempty"`

	shown             graph.Lineage
	byColumn, mermaid bool
	feeds             bool // a column is traced downstream
}

func runLineage(ctx context.Context, j *job.Job, in *lineageInput) (*lineageOutput, error) {
	out := &lineageOutput{byColumn: in.Column != "", mermaid: in.Mermaid}
	out.feeds = out.byColumn && graph.Direction(in.Direction) != graph.Upstream
	if !out.byColumn {
		n, err := findNode(ctx, j, in.Node)
		if err != nil {
			return nil, err
		}
		out.show(n.Lineage(graph.Direction(in.Direction), *in.Depth, *in.Limit))
		return out, nil
	}

	n, err := findNode(ctx, j, in.Node, graph.TableTypes...)
	if err != nil {
		return nil, err
	}
	fingerprints, err := j.Fingerprints(ctx)
	if err != nil {
		return nil, err
	}
	traced, err := job.Ask(ctx, j, protocol.ColumnLineage, protocol.ColumnLineageRequest{
		AsIfBuilt: protocol.AsIfBuilt{Fingerprints: fingerprints},
		Node:      n.ID, Column: in.Column, Direction: in.Direction, Depth: *in.Depth, Limit: *in.Limit,
	})
	if err != nil {
		if traced == nil || len(traced.Refs) == 0 {
			return nil, err
		}
		warnOfWarehouse(j, "only the documented columns of sources were known", err)
	}
	out.Unresolved = []unresolvedColumn{}
	for _, gap := range traced.Unresolved {
		out.Unresolved = append(out.Unresolved, unresolvedColumn{gap.Ref, j.Show(gap.Reason)})
	}
	out.show(traced.Nearest(*in.Limit))
	return out, nil
}

// show makes the output say l.
func (o *lineageOutput) show(l graph.Lineage) {
	o.shown, o.Omitted, o.Nodes, o.Edges = l, l.Omitted, []lineageNode{}, []lineageEdge{}
	listed := map[string]bool{}
	for _, ref := range l.Refs {
		if !listed[ref.UniqueID] {
			listed[ref.UniqueID], o.Nodes = true, append(o.Nodes, lineageNode{ref.UniqueID})
		}
	}
	for _, e := range l.Edges {
		o.Edges = append(o.Edges, lineageEdge{e.From.UniqueID, e.To.UniqueID, e.From.Column, e.To.Column})
	}
	if o.byColumn {
		o.Columns = l.Refs
	}
	if o.mermaid {
		o.Mermaid = l.Mermaid(o.notes())
	}
}

// notes says what a drawing leaves out.
func (o *lineageOutput) notes() (notes []string) {
	for _, gap := range o.Unresolved {
		notes = append(notes, fmt.Sprintf("Unresolved at %s: %s", gap.Ref, gap.Reason))
	}
	switch {
	case o.Omitted > 0 && o.byColumn:
		notes = append(notes, fmt.Sprintf("At least %d more columns were left out. Raise limit, or start from a column at the edge.", o.Omitted))
	case o.Omitted > 0:
		notes = append(notes, fmt.Sprintf("%d more nodes were left out. Raise depth or limit, or start from a node at the edge.", o.Omitted))
	}
	return notes
}

// Fit drops the farthest.
func (o *lineageOutput) Fit(room int) {
	if runner.SizeOf(o) <= room {
		return
	}
	if n := runner.FitCount(o.Unresolved, room/5); n < len(o.Unresolved) {
		rest := unresolvedColumn{graph.Ref{UniqueID: "*", Column: "*"}, fmt.Sprintf("%d more were left out", len(o.Unresolved)-n)}
		o.Unresolved = append(o.Unresolved[:n], rest)
	}
	all := o.shown
	fitting := sort.Search(len(all.Refs), func(i int) bool {
		o.show(all.Nearest(i + 1))
		return runner.SizeOf(o) > room
	})
	o.show(all.Nearest(fitting))
}

func (o *lineageOutput) Render(w *text.Writer) {
	if o.mermaid {
		w.Linef("%s", o.Mermaid)
		return
	}
	w.Linef("%s", o.shown.Tree())
	notes := o.notes()
	if len(o.Edges)+len(notes) == 0 {
		w.Linef("Nothing was found that way.")
	}
	for _, note := range notes {
		w.Linef("%s", text.OneLine(note))
	}
	if o.feeds {
		w.Linef("Only columns are traced. To see the joins, filters, tests and metrics that need this one too, remove it and ask for the impact.")
	}
}
