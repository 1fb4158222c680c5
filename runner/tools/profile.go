package tools

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/graph"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var profileTable = define(tool[profileInput, profileOutput]{
	Name:        "dbt_profile",
	Description: "Nulls, distinct counts, ranges and commonest values of a model's, source's or seed's table.",
	Example:     "dbtbox profile rides\ndbtbox profile rides --columns plan_name --where \"fare > 0\" --as-if-built",
	Read:        runProfile,
})

const (
	maxProfiledColumns = 50
	// Each column has topValues of its commonest values. Named ones share namedValues, if that is more.
	topValues, namedValues = 5, 100
)

type profileInput struct {
	runner.DBTScope
	Node      string      `json:"node"        is:"required positional" help:"As in describe."`
	Columns   runner.List `json:"columns"                              help:"Only these, with more values."`
	Where     string      `json:"where"                                help:"A SQL condition on the rows."`
	AsIfBuilt bool        `json:"as_if_built"                          help:"Apply unbuilt edits."`
	deferral
}

func (in *profileInput) Validate() error {
	if in.Columns = columnNames(in.Columns); len(in.Columns) > maxProfiledColumns {
		return fault.New(fault.LimitExceeded, "columns has %d names, and a profile has at most %d.", len(in.Columns), maxProfiledColumns)
	}
	return nil
}

type profileOutput struct {
	RowCount int64                     `json:"row_count"`
	Columns  []protocol.ProfiledColumn `json:"columns" schema:"flat"`
	// Omitted counts the columns that were not profiled, or did not fit.
	Omitted  int `json:"omitted,omitempty"`
	inlining `schema:"-"`
}

func runProfile(ctx context.Context, j *job.Job, in *profileInput) (*profileOutput, error) {
	n, err := findNode(ctx, j, in.Node, graph.TableTypes...)
	if err != nil {
		return nil, err
	}
	request := protocol.ProfileRequest{
		Node: n.ID, Columns: in.Columns, Where: strings.TrimSpace(in.Where), MaxColumns: maxProfiledColumns, Top: topValues,
	}
	if len(in.Columns) > 0 {
		request.Top = max(topValues, namedValues/len(in.Columns))
	}
	if request.AsIfBuilt, err = asIfBuilt(ctx, j, in.AsIfBuilt); err != nil {
		return nil, err
	}
	reply, err := job.Ask(ctx, j, protocol.Profile, request)
	if err != nil {
		return nil, err
	}
	if len(reply.Skipped) > 0 {
		j.Warnf("A profile has at most %d columns. Name the others in columns: %s.", maxProfiledColumns, text.Cut(strings.Join(reply.Skipped, ", "), 1000))
	}
	return &profileOutput{
		RowCount: reply.RowCount, Columns: append([]protocol.ProfiledColumn{}, reply.Columns...), Omitted: len(reply.Skipped),
		inlining: inliningOf(j, reply.Inlining),
	}, nil
}

// Fit drops the rarer values before it drops a column.
func (o *profileOutput) Fit(room int) {
	if room = o.fit(room - envelopeRoom); runner.SizeOf(o.Columns) <= room {
		return
	}
	for i, c := range o.Columns {
		o.Columns[i].Top = c.Top[:runner.FitCount(c.Top, room/2/len(o.Columns))]
	}
	keep(&o.Columns, &room, 1, &o.Omitted)
}

func (o *profileOutput) Render(w *text.Writer) {
	w.Linef("%d row(s)", o.RowCount)
	rows := make([][]string, len(o.Columns))
	for i, c := range o.Columns {
		rows[i] = []string{c.Name, c.Type, strconv.FormatInt(c.Nulls, 10), strconv.FormatInt(c.Distinct, 10), "", "", commonest(c)}
		if c.Min != nil {
			rows[i][4], rows[i][5] = plainValue(c.Min), plainValue(c.Max)
		}
	}
	w.Table([]string{"name", "type", "nulls", "distinct", "min", "max", "commonest (rows)"}, rows)
	if o.Omitted > 0 {
		w.Linef("(%d more column(s); name them in columns)", o.Omitted)
	}
	o.render(w)
}

// plainValue quotes a text whose start or end would be unclear, or which would pass for null.
func plainValue(v any) string {
	value := text.Value(v)
	if value == "" || value == "NULL" || value != strings.TrimSpace(value) || strings.ContainsAny(value, ",(") {
		return strconv.Quote(value)
	}
	return value
}

// commonest says if there are more values.
func commonest(c protocol.ProfiledColumn) string {
	var items []string
	for _, top := range c.Top {
		items = append(items, fmt.Sprintf("%s (%d)", plainValue(top.Value), top.Count))
	}
	if len(items) > 0 && int64(len(items)) < c.Distinct {
		items = append(items, "…")
	}
	return strings.Join(items, ", ")
}
