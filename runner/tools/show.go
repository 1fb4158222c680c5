package tools

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var show = define(tool[showInput, showOutput]{
	Name:        "dbt_show",
	Description: "Preview rows: of one model's current SQL, a seed or a source, or of your own query, which may use ref() and macros.",
	Example:     "dbtbox show -s rides --limit 5\ndbtbox show --inline \"select count(*) from {{ ref('rides') }}\"",
	Read:        runShow,
})

type showInput struct {
	runner.DBTScope
	Models       runner.List `json:"models"        is:"positional" flag:"select s" help:"The node to preview."`
	SQL          string      `json:"sql"           flag:"inline"                   help:"A query, instead of models."`
	Limit        *int        `json:"limit"                                         help:"Rows (20; at most 1000)."`
	CTE          string      `json:"cte"                                           help:"Preview this CTE of it instead."`
	AsIfBuilt    bool        `json:"as_if_built"                                   help:"Apply unbuilt upstream edits."`
	Output       string      `json:"output"        is:"legacy"                     help:"Ignored."`
	OutputFormat string      `json:"output_format" is:"legacy"                     help:"Ignored."`
	Selector     string      `json:"selector" is:"shared operator" help:"From selectors.yml."`
	Exclude      runner.List `json:"exclude" is:"shared operator" help:"dbt's --exclude."`
	OutputAs     string      `json:"output_as" is:"operator" flag:"output" enum:"text json" help:"Print it as dbt's --output does."`
	deferral
	dbtOptions

	selection Selection // set by Validate
}

// looksLikeSQL tells a query from a selection, for callers that send either in models.
var looksLikeSQL = regexp.MustCompile(`(?is)^\s*(--\s|/\*|\(|\{[{%#]|(select|with|from|values|show|describe|explain)[\s*(]+\S)|\{\{`)

func (in *showInput) Validate() error {
	if in.SQL == "" && len(in.Models) == 1 && looksLikeSQL.MatchString(in.Models[0]) {
		in.SQL, in.Models = in.Models[0], nil
	}
	in.selection = Selection{in.Models, in.Selector, in.Exclude}
	if err := in.selection.Validate(); err != nil {
		return err
	}
	selects := len(in.selection.Models) > 0 || in.Selector != ""
	if selects == (strings.TrimSpace(in.SQL) != "") {
		return fault.New(fault.InvalidParams, "Give either models or sql.")
	}
	if selects {
		in.SQL = ""
	}
	return nil
}

type showOutput struct {
	Columns []protocol.ResultColumn `json:"columns"`
	Rows    [][]any                 `json:"rows"`
	// Truncated means that the query has more rows, or that values or columns were cut to fit.
	Truncated      bool `json:"truncated"`
	ColumnsOmitted int  `json:"columns_omitted,omitempty"`
	inlining
	asDBTPrints
}

// rowLimit returns how many rows a preview has. asked is nil if the caller left it open.
func rowLimit(j *job.Job, asked *int) (int, error) {
	switch limits := j.Config().Limits; {
	case asked == nil:
		return min(limits.DefaultRows, limits.MaxRows), nil
	case *asked < 0:
		return 0, fault.New(fault.InvalidParams, "limit must be from 0 to %d.", limits.MaxRows)
	case *asked > limits.MaxRows:
		return 0, fault.New(fault.LimitExceeded, "limit is %d, and a preview has at most %d rows.", *asked, limits.MaxRows).
			WithHint("Aggregate or filter in SQL, or raise limits.max_rows.")
	}
	return *asked, nil
}

// previewOf does not take the container's word that it kept to the limit.
func previewOf(j *job.Job, reply *protocol.ShowReply, limit int) showOutput {
	return showOutput{
		Columns: reply.Columns, Rows: reply.Rows[:min(len(reply.Rows), limit)], Truncated: reply.Truncated || len(reply.Rows) > limit,
		inlining: inliningOf(j, reply.Inlining),
	}
}

func runShow(ctx context.Context, j *job.Job, in *showInput) (*showOutput, error) {
	limit, err := rowLimit(j, in.Limit)
	if err != nil {
		return nil, err
	}
	asBuilt, err := asIfBuilt(ctx, j, in.AsIfBuilt)
	if err != nil {
		return nil, err
	}
	request := protocol.ShowRequest{
		Selection: in.selection.request(), SQL: in.SQL, CTE: in.CTE, AsIfBuilt: asBuilt, Limit: limit, MaxBytes: int64(j.Config().Limits.ResultBytes),
	}
	if in.OutputAs == "json" {
		request.MaxBytes = personBytes
	}
	reply, err := job.Ask(ctx, j, protocol.Show, request)
	if err != nil {
		return nil, err
	}
	out := previewOf(j, reply, limit)
	if in.OutputAs == "json" {
		out.printJSON(reply.Node)
		if out.Truncated && len(out.Rows) < limit {
			j.Warnf("Only %d row(s) are printed, as they are too large.", len(out.Rows))
		}
	}
	return &out, nil
}

func (o *showOutput) printJSON(node string) {
	names, rows := make([]string, len(o.Columns)), make([]orderedObject, len(o.Rows))
	for i, c := range o.Columns {
		names[i] = c.Name
	}
	for i, row := range o.Rows {
		rows[i] = orderedObject{names, row}
	}
	shown := map[string]any{"show": rows}
	if node != "" {
		shown["node"] = node
	}
	o.addJSON(shown)
}

func (o *showOutput) Fit(room int) {
	room = o.fit(room) - envelopeRoom
	o.fitColumns(room)
	room -= runner.SizeOf(o.Columns)
	n := runner.FitCount(o.Rows, room)
	if n == 0 && len(o.Rows) > 0 {
		cutRow(o.Rows[0], room)
		n, o.Truncated = 1, true
	}
	o.Rows, o.Truncated = o.Rows[:n], o.Truncated || n < len(o.Rows)
}

// fitColumns drops the last columns if there is no room for them all with the start of one value each.
func (o *showOutput) fitColumns(room int) {
	const leastValue = 40
	for n, column := range o.Columns {
		if room -= runner.SizeOf(column) + 1; len(o.Rows) > 0 && n < len(o.Rows[0]) {
			room -= min(runner.SizeOf(o.Rows[0][n]), leastValue) + 1
		}
		if room < 0 {
			o.Columns, o.ColumnsOmitted, o.Truncated = o.Columns[:n], len(o.Columns)-n, true
			for i, row := range o.Rows {
				o.Rows[i] = row[:min(n, len(row))]
			}
			return
		}
	}
}

// cutRow cuts the longest values until the row's JSON takes no more than room bytes.
func cutRow(row []any, room int) {
	sizes := make([]int, len(row))
	for i, value := range row {
		sizes[i] = runner.SizeOf(value)
	}
	slices.Sort(sizes)
	room -= len(row) + 2 // the commas and brackets
	for i, size := range sizes {
		if each := room / (len(row) - i); size > each {
			for n, value := range row {
				row[n] = cutValue(value, each)
			}
			return
		}
		room -= size
	}
}

// cutValue returns value, or the marked start of its text if its JSON takes more than room bytes.
func cutValue(value any, room int) any {
	if runner.SizeOf(value) <= room {
		return value
	}
	return runner.CutJSON(text.Value(value), room)
}

func (o *showOutput) Render(w *text.Writer) {
	if o.print(w) {
		return
	}
	header := make([]string, len(o.Columns))
	for i, c := range o.Columns {
		header[i] = c.Name + " (" + c.Type + ")"
	}
	rows := make([][]string, len(o.Rows))
	for i, row := range o.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], text.Value(value))
		}
	}
	w.Table(header, rows)
	if o.ColumnsOmitted > 0 {
		w.Linef("(%d more column(s) did not fit limits.result_bytes; select fewer)", o.ColumnsOmitted)
	}
	if o.Truncated {
		w.Linef("(%d row(s) shown; there is more)", len(o.Rows))
	} else {
		w.Linef("(%d row(s))", len(o.Rows))
	}
	o.render(w)
}
