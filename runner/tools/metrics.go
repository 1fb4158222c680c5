package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var metrics = define(tool[metricsInput, metricsOutput]{
	Name:        "dbt_metrics",
	Description: "List metrics and saved queries, with definitions. Look before you write SQL for a business figure.",
	Example:     "dbtbox metrics\ndbtbox metrics revenue ride_count",
	Quick:       true,
	Read:        runMetrics,
})

// maxNames bounds each list of a query of metrics. MetricFlow's time grows faster than the lists.
const maxNames = 100

type metricsInput struct {
	runner.DBTScope
	Metrics runner.List `json:"metrics" is:"positional" help:"These, and what they can be grouped by."`
}

func (in *metricsInput) Validate() (err error) {
	in.Metrics, err = semanticNames("metrics", in.Metrics)
	return err
}

// semanticNames splits a list at its commas too, as MetricFlow's own command does, and drops
// repeats. A call such as TimeDimension('metric_time', 'day') stays whole.
func semanticNames(param string, list runner.List) (names runner.List, _ error) {
	for _, item := range list {
		parts := runner.List{strings.TrimSpace(item)}
		if !strings.Contains(item, "(") {
			parts = columnNames(parts)
		}
		for _, name := range parts {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
			if len(names) > maxNames {
				return nil, fault.New(fault.LimitExceeded, "%s has more than %d names.", param, maxNames)
			}
		}
	}
	return names, nil
}

type metricsOutput struct {
	Metrics      []protocol.Metric     `json:"metrics" schema:"flat"`
	SavedQueries []protocol.SavedQuery `json:"saved_queries,omitempty" schema:"flat"`
	GroupBy      []protocol.Grouping   `json:"group_by,omitempty" schema:"flat"`
	// Undefined names the metrics whose definitions did not fit.
	Undefined []string `json:"names_only,omitempty" schema:"-"`
	Omitted   int      `json:"omitted,omitempty"`
}

func runMetrics(ctx context.Context, j *job.Job, in *metricsInput) (*metricsOutput, error) {
	reply, err := job.Lookup(ctx, j, protocol.Metrics, protocol.MetricsRequest{Metrics: in.Metrics})
	if err != nil {
		return nil, err
	}
	return &metricsOutput{Metrics: append([]protocol.Metric{}, reply.Metrics...), SavedQueries: reply.SavedQueries, GroupBy: reply.GroupBy}, nil
}

// Fit keeps the name of a metric whose definition it drops, since a caller can ask for that.
func (o *metricsOutput) Fit(room int) {
	if runner.SizeOf(o) <= room {
		return
	}
	room -= envelopeRoom
	keep(&o.GroupBy, &room, 2, &o.Omitted)
	keep(&o.SavedQueries, &room, 4, &o.Omitted)
	names := make([]string, len(o.Metrics))
	for i, m := range o.Metrics {
		names[i] = m.Name
	}
	o.Metrics = o.Metrics[:runner.FitCount(o.Metrics, max(room-runner.SizeOf(names), 0))]
	room -= runner.SizeOf(o.Metrics)
	o.Undefined = names[len(o.Metrics):]
	keep(&o.Undefined, &room, 1, &o.Omitted)
}

func (o *metricsOutput) Render(w *text.Writer) {
	if len(o.Metrics)+len(o.Undefined)+o.Omitted == 0 {
		w.Linef("The project defines no metrics.")
	}
	for _, m := range o.Metrics {
		w.Linef("%s", text.OneLine(fmt.Sprintf("%s (%s) = %s", m.Name, m.Type, m.Definition)))
		describeBelow(w, cmp.Or(m.Description, m.Label))
	}
	if len(o.Undefined) > 0 {
		w.Linef("\nName these in metrics for their definitions: %s", text.OneLine(strings.Join(o.Undefined, ", ")))
	}
	if len(o.SavedQueries) > 0 {
		w.Linef("\nSaved queries:")
	}
	for _, q := range o.SavedQueries {
		w.Linef("%s", text.OneLine(q.Name+": "+savedQueryText(q)))
		describeBelow(w, q.Description)
	}
	o.renderGroupings(w)
	if o.Omitted > 0 {
		w.Linef("(%d more did not fit limits.result_bytes)", o.Omitted)
	}
}

func (o *metricsOutput) renderGroupings(w *text.Writer) {
	if len(o.GroupBy) == 0 {
		return
	}
	w.Linef("\nGroup or filter by these. A time takes a grain, as in metric_time__month.")
	for _, g := range o.GroupBy {
		w.Linef("%s", text.OneLine(fmt.Sprintf("%s (%s)", g.Name, cmp.Or(strings.Join(g.Grains, ", "), g.Type))))
		describeBelow(w, g.Description)
	}
}

func describeBelow(w *text.Writer, description string) {
	if description != "" {
		w.Linef("  %s", strings.Join(strings.Fields(description), " "))
	}
}

func savedQueryText(q protocol.SavedQuery) string {
	said := strings.Join(q.Metrics, ", ")
	add := func(clause string, items []string, between string) {
		if len(items) > 0 {
			said += "; " + clause + " " + strings.Join(items, between)
		}
	}
	add("by", q.GroupBy, ", ")
	add("where", q.Where, "; where ")
	add("order by", q.OrderBy, ", ")
	if q.Limit != nil {
		said += fmt.Sprintf("; limit %d", *q.Limit)
	}
	return said
}
