package tools

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

func TestTheFirstVerdictThatAppliesIsGiven(t *testing.T) {
	node, diffs := []nodeReason{{"model.shop.a", "why"}}, []protocol.ModelDiff{{UniqueID: "model.shop.a"}}
	for want, out := range map[string]reviewOutput{
		"breaks":       {Breaks: node, Diffs: diffs, Unchecked: node},
		"changes_data": {Diffs: diffs, Unchecked: node},
		"unknown":      {Unchecked: node},
		"safe":         {Changed: node, AlreadyFailing: []string{"test.shop.t"}},
	} {
		if out.conclude(); out.Verdict != want {
			t.Errorf("got %s, want %s", out.Verdict, want)
		}
	}
}

func TestAMetricThatMovesChangesData(t *testing.T) {
	out := reviewOutput{Metrics: []movedMetric{
		{UniqueID: "metric.shop.revenue", Before: "1.50", After: "2.00"},
		{UniqueID: "metric.shop.growth", Before: 1, At: "2025-06-08"},
		{UniqueID: "metric.shop.mean", After: 3, Change: "new"},
		{UniqueID: "metric.shop.lost", Before: 3, Error: "no such\ncolumn"},
	}}
	out.conclude()
	var w text.Writer
	out.Render(&w)
	for _, want := range []string{
		"changes_data: 1 metric could not be queried, 2 metrics move, 1 metric is new.", "revenue: 1.50 → 2.00\n", "growth: 1 → NULL for 2025-06-08", "mean: new, 3\n", "lost: it can't be queried: no such column\n",
	} {
		if !strings.Contains(w.String(), want) {
			t.Errorf("want %q in:\n%s", want, w.String())
		}
	}
}

func TestABranchCannotPutMarkupInAComment(t *testing.T) {
	const markup = "`@team <img src=x> \"]\n```\n[a](b)"
	id, child := "model.shop."+markup, "model.shop.child"
	out := &reviewOutput{
		Base: markup, Command: markup, markdown: true, Exposures: []string{id}, AlreadyFailing: []string{id},
		Changed: []nodeReason{{id, markup}}, Breaks: []nodeReason{{child, markup}}, Unchecked: []nodeReason{{markup, markup}},
		Diffs: []protocol.ModelDiff{{
			UniqueID: id, Key: []string{markup}, Added: 1, ColumnsAdded: []string{markup}, NotDeterministic: markup,
			Sample: []protocol.RowChange{{Change: "added", After: map[string]any{markup: markup}}},
		}},
		Metrics:        []movedMetric{{UniqueID: id, Before: markup, After: markup, At: markup}, {UniqueID: id, Error: markup}},
		RemovedColumns: []protocol.RemovedColumn{{UniqueID: id, Column: markup, ReadBy: []protocol.ColumnReader{{UniqueID: id}}}},
	}
	out.conclude()
	out.chart = newChart(out, map[string][]string{id: nil, child: {id}})
	var w text.Writer
	out.Render(&w)
	comment := w.String()
	for line := range strings.Lines(comment) {
		for i, part := range strings.Split(line, "````") { // the odd parts are in code spans
			if i%2 == 0 && (strings.ContainsAny(part, "@") || strings.Contains(part, "<img") || strings.Contains(part, "](")) {
				t.Errorf("this is markup: %s", line)
			}
		}
	}
	if !strings.Contains(comment, "n0 --> n1") || strings.Count(comment, "\n```") != 2 {
		t.Errorf("the chart is not whole:\n%s", comment)
	}
}

func TestALargeReviewKeepsItsVerdictAndItsCounts(t *testing.T) {
	out, parents := &reviewOutput{markdown: true}, map[string][]string{}
	for i := range 2000 {
		id := fmt.Sprint("model.shop.m", i)
		out.Breaks, out.Unchecked = append(out.Breaks, nodeReason{id, id}), append(out.Unchecked, nodeReason{id, id})
		out.Diffs, parents[id] = append(out.Diffs, protocol.ModelDiff{UniqueID: id}), []string{fmt.Sprint("model.shop.m", i-1)}
	}
	out.conclude()
	out.chart = newChart(out, parents)
	out.Fit(8000)
	var w text.Writer
	out.Render(&w)
	data, _ := json.Marshal(out)
	if runner.SizeOf(out) > 8000 || len(out.Breaks) == 0 || out.Omitted != 6000-len(out.Breaks)-len(out.Diffs)-len(out.Unchecked) {
		t.Errorf("it does not fit, or miscounts: %s", data)
	}
	if !strings.HasPrefix(w.String(), "## 🔴 Breaks: 2000 nodes would not build") || strings.Count(w.String(), "-->") != chartNodes-1 {
		t.Errorf("the comment is:\n%s", w.String())
	}
}
