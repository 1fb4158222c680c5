package tools

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var queryMetrics = define(tool[queryMetricsInput, queryMetricsOutput]{
	Name:        "dbt_query_metrics",
	Description: "Compute the project's metrics. With group_by alone, list a dimension's values.",
	Example: "dbtbox query-metrics revenue ride_count --group-by metric_time__week --order-by=-revenue\n" +
		"dbtbox query-metrics revenue --where \"{{ Dimension('station__district') }} = 'Harbour'\" --as-if-built\n" +
		"dbtbox query-metrics --saved-query revenue_by_plan",
	Read: runQueryMetrics,
})

type queryMetricsInput struct {
	runner.DBTScope
	Metrics    runner.List `json:"metrics"     is:"positional" help:"From dbt_metrics."`
	SavedQuery string      `json:"saved_query"                 help:"Instead of metrics."`
	GroupBy    runner.List `json:"group_by"                    help:"Like metric_time__month, order__status."`
	Where      runner.List `json:"where"                       help:"Like {{ Dimension('order__status') }} = 'paid'."`
	OrderBy    runner.List `json:"order_by"    flag:"order"    help:"-name descends."`
	StartTime  string      `json:"start_time"                  help:"First day, ISO. Widened to the grain."`
	EndTime    string      `json:"end_time"                    help:"Last day, likewise."`
	Limit      *int        `json:"limit"                       help:"Rows (20)."`
	AsIfBuilt  bool        `json:"as_if_built"                 help:"Apply unbuilt model edits."`
	Explain    bool        `json:"explain"                     help:"Only give the SQL."`
	deferral
}

func (in *queryMetricsInput) Validate() error {
	var errs [3]error
	in.Metrics, errs[0] = semanticNames("metrics", in.Metrics)
	in.GroupBy, errs[1] = semanticNames("group_by", in.GroupBy)
	in.OrderBy, errs[2] = semanticNames("order_by", in.OrderBy)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	in.Where = slices.DeleteFunc(in.Where, func(condition string) bool { return strings.TrimSpace(condition) == "" })
	in.SavedQuery = strings.TrimSpace(in.SavedQuery)
	switch own := len(in.Metrics)+len(in.GroupBy) > 0; {
	case len(in.Where) > maxNames:
		return fault.New(fault.LimitExceeded, "where has more than %d conditions.", maxNames)
	case own && in.SavedQuery != "":
		return fault.New(fault.InvalidParams, "A saved query has its own metrics and group_by.").
			WithHint("Leave those out, or name its metrics in place of saved_query.")
	case len(in.Metrics) == 0 && own && in.StartTime+in.EndTime != "":
		return fault.New(fault.InvalidParams, "start_time and end_time bound a metric's time, and there is no metric.").
			WithHint("Name one in metrics, or give where a condition.")
	case !own && in.SavedQuery == "":
		return fault.New(fault.InvalidParams, "Give metrics or saved_query.").WithHint("dbt_metrics lists both.")
	}
	return in.validateTimes()
}

// momentLayout has no zone, since MetricFlow would drop it without a word.
const momentLayout = "2006-01-02T15:04:05"

// validateTimes leaves each time in momentLayout, which sorts as text.
func (in *queryMetricsInput) validateTimes() (err error) {
	if in.StartTime, err = moment("start_time", in.StartTime, 0); err != nil {
		return err
	}
	if in.EndTime, err = moment("end_time", in.EndTime, 24*time.Hour-time.Second); err != nil {
		return err
	}
	if in.EndTime != "" && in.StartTime > in.EndTime {
		return fault.New(fault.InvalidParams, "start_time is after end_time.")
	}
	return nil
}

// moment reads a time, or a date that stands for the given time of its day.
func moment(param, given string, ofDay time.Duration) (string, error) {
	if given = strings.TrimSpace(given); given == "" {
		return "", nil
	}
	if day, err := time.Parse(time.DateOnly, given); err == nil {
		return day.Add(ofDay).Format(momentLayout), nil
	}
	for _, layout := range []string{time.DateTime, momentLayout} {
		if t, err := time.Parse(layout, given); err == nil {
			return t.Format(momentLayout), nil
		}
	}
	return "", fault.New(fault.InvalidParams, "%s is %q, which is not a date like 2025-06-30 or a time like 2025-06-30T14:00:00.", param, text.Cut(given, 50)).
		WithHint("Give no time zone: it is compared with the values as the table has them.")
}

type queryMetricsOutput struct {
	showOutput `schema:"flat"`
	SQL        string `json:"sql,omitempty"`
	// Period has the first and last moment that were counted, if the time was bounded.
	Period []string `json:"period,omitempty"`
}

func runQueryMetrics(ctx context.Context, j *job.Job, in *queryMetricsInput) (*queryMetricsOutput, error) {
	limit, err := rowLimit(j, in.Limit)
	if err != nil {
		return nil, err
	}
	if in.AsIfBuilt && in.Explain {
		j.Warnf("explain gives the SQL that reads the tables, without what as_if_built would put in their place.")
	}
	asBuilt, err := asIfBuilt(ctx, j, in.AsIfBuilt && !in.Explain)
	if err != nil {
		return nil, err
	}
	reply, err := job.Ask(ctx, j, protocol.QueryMetrics, protocol.QueryMetricsRequest{
		Metrics: in.Metrics, SavedQuery: in.SavedQuery, GroupBy: in.GroupBy, Where: in.Where, OrderBy: in.OrderBy,
		StartTime: in.StartTime, EndTime: in.EndTime, AsIfBuilt: asBuilt, Explain: in.Explain,
		Limit: limit, MaxBytes: int64(j.Config().Limits.ResultBytes),
	})
	if err != nil {
		return nil, err
	}
	out := &queryMetricsOutput{showOutput: previewOf(j, &reply.Table, limit), SQL: reply.SQL}
	if len(reply.Period) == 2 {
		out.Period = []string{text.Cut(reply.Period[0], 50), text.Cut(reply.Period[1], 50)}
	}
	return out, nil
}

func (o *queryMetricsOutput) Fit(room int) {
	room -= runner.SizeOf(o.Period)
	if o.SQL == "" {
		o.showOutput.Fit(room)
		return
	}
	whole := o.SQL
	o.SQL = runner.CutJSON(whole, room-envelopeRoom)
	o.showOutput = showOutput{Columns: []protocol.ResultColumn{}, Rows: [][]any{}, Truncated: o.SQL != whole}
}

func (o *queryMetricsOutput) Render(w *text.Writer) {
	if o.SQL != "" {
		w.Linef("%s", o.SQL)
		return
	}
	o.showOutput.Render(w)
	if o.Period != nil {
		w.Linef("Counted from %s to %s.", text.OneLine(o.Period[0]), text.OneLine(o.Period[1]))
	}
}
