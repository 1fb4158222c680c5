// Package joblist has what dbt_jobs and `dbtbox jobs` share: the filters of a listing, and plain
// dbt's last run as one of its jobs. It knows the records' types, and reads no record.
package joblist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/runresults"
	"github.com/dbtbox/dbtbox/runner/records"
)

// PlainID is the id, and the caller, of plain dbt's last run.
const PlainID = "dbt"

var statuses = []string{
	records.StatusQueued, records.StatusRunning, records.StatusSucceeded, records.StatusFailed,
	records.StatusDenied, records.StatusTimedOut, records.StatusCancelled, records.StatusLost,
}

// Filter checks a status and a tool, either of which may be empty. A tool may be given as its
// command, and must be among the known ones.
func Filter(status, tool string, known []string) (records.Filter, error) {
	f := records.Filter{Status: strings.ToLower(status)}
	if f.Status != "" && !slices.Contains(statuses, f.Status) {
		return f, fmt.Errorf("status must be one of: %s", strings.Join(statuses, ", "))
	}
	if tool != "" {
		if f.Tool = toolOf(strings.ToLower(tool)); !slices.Contains(known, f.Tool) {
			return f, fmt.Errorf("tool must be one of: %s", strings.Join(known, ", "))
		}
	}
	return f, nil
}

func toolOf(command string) string {
	return "dbt_" + strings.ReplaceAll(strings.TrimPrefix(command, "dbt_"), "-", "_")
}

// Record returns a run as a job's record, with what went wrong first.
func Record(run *runresults.Run) records.Record {
	record := records.Record{
		JobID: PlainID, Caller: PlainID, Tool: toolOf(run.Command()), Target: run.Args.Target, Status: records.StatusSucceeded,
		CreatedAt: run.Started(), StartedAt: run.Started(), FinishedAt: run.Metadata.Generated,
	}
	for _, node := range run.Results {
		record.Nodes = append(record.Nodes, records.Node(node))
	}
	slices.SortStableFunc(record.Nodes, func(a, b records.Node) int {
		return cmp.Compare(runresults.Severity(b.Status), runresults.Severity(a.Status))
	})
	if len(record.Nodes) > 0 && runresults.Severity(record.Nodes[0].Status) >= runresults.Severity("partial success") {
		worst := record.Nodes[0]
		record.Status, record.ErrorCode, record.ErrorMessage = records.StatusFailed, "dbt_error", worst.Message
		if worst.Status == "fail" {
			record.ErrorCode = "tests_failed"
		}
	}
	return record
}

// With returns a listing, newest first, with a run in its place if the filter takes it. run may be nil.
func With(list []records.Record, run *runresults.Run, f records.Filter) []records.Record {
	if run == nil {
		return list
	}
	record := Record(run)
	if cmp.Or(f.Status, record.Status) != record.Status || cmp.Or(f.Tool, record.Tool) != record.Tool {
		return list
	}
	record.Nodes = nil
	at := slices.IndexFunc(list, func(r records.Record) bool { return r.CreatedAt.Before(record.CreatedAt) })
	if at < 0 {
		at = len(list)
	}
	list = slices.Insert(list, at, record)
	return list[:min(len(list), f.Limit)]
}
