package tools

import (
	"context"
	"regexp"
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
	AsIfBuilt    bool        `json:"as_if_built"                                   help:"Apply unbuilt upstream edits, as a build would."`
	Output       string      `json:"output"        is:"legacy"                     help:"Ignored."`
	OutputFormat string      `json:"output_format" is:"legacy"                     help:"Ignored."`
	deferral
}

// looksLikeSQL tells a query from a selection, for callers that send either in models.
var looksLikeSQL = regexp.MustCompile(`(?is)^\s*(--\s|/\*|\(|\{[{%#]|(select|with|from|values|show|describe|explain)[\s*(]+\S)|\{\{`)

func (in *showInput) Validate() (err error) {
	if in.SQL == "" && len(in.Models) == 1 && looksLikeSQL.MatchString(in.Models[0]) {
		in.SQL, in.Models = in.Models[0], nil
	}
	if in.Models, err = terms("models", in.Models); err != nil {
		return err
	}
	if (strings.TrimSpace(in.SQL) == "") == (len(in.Models) == 0) {
		return fault.New(fault.InvalidParams, "Give either models or sql.")
	}
	if len(in.Models) > 0 {
		in.SQL = ""
	}
	return nil
}

type showOutput struct {
	Columns []protocol.ResultColumn `json:"columns"`
	Rows    [][]any                 `json:"rows"`
	// Truncated means that the query has more rows, or that a value was cut to fit.
	Truncated bool `json:"truncated"`
	inlining
}

func runShow(ctx context.Context, j *job.Job, in *showInput) (*showOutput, error) {
	limits := j.Config().Limits
	limit := min(limits.DefaultRows, limits.MaxRows)
	if in.Limit != nil {
		limit = *in.Limit
	}
	switch {
	case limit < 0:
		return nil, fault.New(fault.InvalidParams, "limit must be from 0 to %d.", limits.MaxRows)
	case limit > limits.MaxRows:
		return nil, fault.New(fault.LimitExceeded, "limit is %d, and a preview has at most %d rows.", limit, limits.MaxRows).
			WithHint("Aggregate or filter in SQL, or raise limits.max_rows.")
	}

	asBuilt, err := asIfBuilt(ctx, j, in.AsIfBuilt)
	if err != nil {
		return nil, err
	}
	reply, err := job.Ask(ctx, j, protocol.Show, protocol.ShowRequest{
		Models: in.Models, SQL: in.SQL, CTE: in.CTE, AsIfBuilt: asBuilt, Limit: limit, MaxBytes: int64(limits.ResultBytes),
	})
	if err != nil {
		return nil, err
	}
	out := showOutput{reply.Columns, reply.Rows, reply.Truncated, inliningOf(j, reply.Inlining)}
	if len(out.Rows) > limit { // the container's word is not taken for it
		out.Rows, out.Truncated = out.Rows[:limit], true
	}
	return &out, nil
}

func (o *showOutput) Fit(room int) {
	room = o.fit(room) - envelopeRoom - runner.SizeOf(o.Columns)
	n := runner.FitCount(o.Rows, room)
	if n == 0 && len(o.Rows) > 0 {
		row := o.Rows[0]
		for i, value := range row {
			row[i] = cutValue(value, room/len(row)-2)
		}
		n, o.Truncated = 1, true
	}
	o.Rows, o.Truncated = o.Rows[:n], o.Truncated || n < len(o.Rows)
}

// cutValue returns value, or the marked start of its text if its JSON takes more than room bytes.
func cutValue(value any, room int) any {
	if runner.SizeOf(value) <= room {
		return value
	}
	return runner.CutJSON(text.Value(value), room)
}

func (o *showOutput) Render(w *text.Writer) {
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
	if o.Truncated {
		w.Linef("(%d row(s) shown; there is more)", len(o.Rows))
	} else {
		w.Linef("(%d row(s))", len(o.Rows))
	}
	o.render(w)
}
