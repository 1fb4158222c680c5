package tools

import (
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

// A movedMetric is a protocol.MovedMetric whose error the caller may see.
type movedMetric struct {
	UniqueID string `json:"unique_id"`
	Before   any    `json:"before"`
	After    any    `json:"after"`
	Change   string `json:"change,omitempty"`
	At       string `json:"at,omitempty"`
	NextRun  bool   `json:"next_run,omitempty"`
	Error    string `json:"error,omitempty"`
}

func movedMetricsOf(j *job.Job, moved []protocol.MovedMetric) []movedMetric {
	shown := make([]movedMetric, len(moved))
	for i, m := range moved {
		shown[i] = movedMetric{
			UniqueID: m.UniqueID, Before: cutValue(m.Before, maxSampleValue), After: cutValue(m.After, maxSampleValue),
			Change: m.Change, At: m.At, NextRun: m.NextRun, Error: runner.CutJSON(j.Show(m.Error), maxNodeMessage),
		}
	}
	return shown
}

// kind is "lost", "new" or "removed", or empty for a metric that has another value.
func (m movedMetric) kind() string {
	if m.Error != "" {
		return "lost"
	}
	return m.Change
}

func (r reviewReport) metrics() (lines []string) {
	for _, m := range r.Metrics {
		before, after := r.quote(text.Value(m.Before)), r.quote(text.Value(m.After))
		said := before + " → " + after
		switch m.kind() {
		case "lost":
			said = "it can't be queried: " + r.quote(strings.Join(strings.Fields(m.Error), " "))
		case "new":
			said = "new, " + after
		case "removed":
			said = "removed, was " + before
		}
		if m.At != "" && m.Error == "" {
			said += " for " + r.quote(m.At) + " (it has no total)"
		}
		if m.NextRun {
			said += ", after the next run with no full refresh"
		}
		lines = append(lines, r.strong(label(m.UniqueID))+": "+said)
	}
	return lines
}
