package tools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/runresults"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/text"
)

const (
	maxNodeMessage = 1500
	maxSampleValue = 200
)

// A nodeResult is what dbt made of one node.
type nodeResult struct {
	UniqueID string           `json:"unique_id"`
	Status   string           `json:"status"` // dbt's own word
	Failures *int64           `json:"failures,omitempty"`
	Message  string           `json:"message,omitempty"`
	Sample   []map[string]any `json:"sample,omitempty"`

	MaxLoadedAt string `json:"max_loaded_at,omitempty"`
	AgeSeconds  *int64 `json:"age_seconds,omitempty"`

	seconds    float64
	isJobError bool
}

func (r nodeResult) severity() int { return runresults.Severity(r.Status) }

func (r nodeResult) row() []string {
	row := []string{r.Status, r.UniqueID}
	if r.Failures != nil && *r.Failures > 0 {
		row = append(row, fmt.Sprintf("%d failure(s)", *r.Failures))
	}
	if r.MaxLoadedAt != "" {
		row = append(row, "last loaded "+r.MaxLoadedAt)
	}
	return row
}

func (r nodeResult) renderProblem(w *text.Writer) {
	if r.severity() < 0 || r.Message == "" && len(r.Sample) == 0 {
		return
	}
	w.Linef("\n%s: %s", r.UniqueID, r.Message)
	if len(r.Sample) > 0 {
		w.Table(recordsTable(r.Sample))
	}
}

// nodeResults is the output of the tools that run dbt over nodes.
type nodeResults struct {
	Results []nodeResult   `json:"results"` // worst first
	Counts  map[string]int `json:"counts"`  // by status, with the omitted ones
	Omitted int            `json:"omitted,omitempty"`
}

// summarize returns a task's results, and the job's error if any of them is a failure.
func summarize(j *job.Job, reply protocol.TaskReply) (nodeResults, error) {
	out := nodeResults{Results: []nodeResult{}, Counts: map[string]int{}}
	var broken *fault.Error
	var failed []string
	for _, r := range reply.Results {
		out.Results = append(out.Results, nodeResult{
			UniqueID: r.UniqueID, Status: r.Status, Failures: r.Failures, Message: j.Show(r.Message), Sample: r.Sample,
			MaxLoadedAt: r.MaxLoadedAt, AgeSeconds: r.AgeSeconds, seconds: r.Seconds,
		})
		out.Counts[r.Status]++
		switch {
		case r.Error != nil && broken == nil:
			broken = r.Error.Err()
			out.Results[len(out.Results)-1].isJobError = len(r.Error.Err().Message) <= maxNodeMessage // a longer one may be cut
		case r.Status == "fail" || r.Status == "error":
			failed = append(failed, r.UniqueID)
		}
	}
	slices.SortStableFunc(out.Results, func(a, b nodeResult) int { return cmp.Compare(b.severity(), a.severity()) })
	switch {
	case broken != nil:
		return out, broken
	case len(failed) > 0:
		return out, fault.New(fault.TestsFailed, "%d check(s) failed: %s.", len(failed), text.Cut(strings.Join(failed, ", "), 500))
	}
	return out, nil
}

// NodeResults implements runner.NodeReporter.
func (o *nodeResults) NodeResults() []records.Node {
	nodes := make([]records.Node, len(o.Results))
	for i, r := range o.Results {
		nodes[i] = records.Node{UniqueID: r.UniqueID, Status: r.Status, Message: r.Message, Failures: r.Failures, Seconds: r.seconds}
	}
	return nodes
}

// Fit gives samples half of the room at most, so that they don't crowd out other failures.
func (o *nodeResults) Fit(room int) {
	room -= envelopeRoom + runner.SizeOf(o.Counts)
	forSamples := room / 2
	for i := range o.Results {
		r := &o.Results[i]
		r.Message = runner.CutJSON(r.Message, maxNodeMessage)
		for _, row := range r.Sample {
			for name, value := range row {
				row[name] = cutValue(value, maxSampleValue)
			}
		}
		if r.Sample != nil {
			r.Sample = r.Sample[:runner.FitCount(r.Sample, forSamples)]
			forSamples -= runner.SizeOf(r.Sample)
		}
	}
	n := runner.FitCount(o.Results, room)
	o.Results, o.Omitted = o.Results[:n], len(o.Results)-n
}

func (o *nodeResults) Render(w *text.Writer) {
	var rows [][]string
	for _, r := range o.Results {
		rows = append(rows, r.row())
	}
	w.Table(nil, rows)
	for _, r := range o.Results {
		r.renderProblem(w)
	}
	if o.Omitted > 0 {
		w.Linef("%d more result(s) did not fit, and none is worse than these.", o.Omitted)
	}
	w.Linef("Total: %s.", tally(o.Counts))
}

// recordsTable returns rows that have the same keys as a table.
func recordsTable(records []map[string]any) (header []string, rows [][]string) {
	for _, record := range records {
		if header == nil {
			header = slices.Sorted(maps.Keys(record))
		}
		row := make([]string, len(header))
		for i, name := range header {
			row[i] = text.Value(record[name])
		}
		rows = append(rows, row)
	}
	return header, rows
}
