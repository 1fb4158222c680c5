package review

import (
	"fmt"
	"strings"
	"testing"
)

// Of these, breaks, changes_data and safe count the right verdicts, and the last five count faults.
var columns = []string{
	"edits", "breaks", "changes_data", "safe", "diffs compared", "unknown", "partly unchecked",
	"false safe", "false breaks", "missed breaks", "wrong diff", "no verdict",
}

type figures struct{ rows []*row }

// A row counts the outcomes of one project on one warehouse, by column.
type row struct {
	project, warehouse string
	counts             map[string]int
}

func (f *figures) add(project, warehouse string) *row {
	f.rows = append(f.rows, &row{project, warehouse, map[string]int{}})
	return f.rows[len(f.rows)-1]
}

func (r *row) count(o outcome) {
	r.counts["edits"]++
	r.counts[o.Real]++
	r.counts["diffs compared"] += o.Diffs
	switch {
	case o.Verdict == "unknown":
		r.counts["unknown"]++
	case o.Unchecked:
		r.counts["partly unchecked"]++
	}
	for _, fault := range o.Faults {
		r.counts[fault.Kind]++
	}
}

// report prints the figures as Markdown, and fails if too many verdicts are unknown.
func (f *figures) report(t *testing.T) {
	total := f.add("All", "").counts
	table := fmt.Sprintf("| Project | Warehouse | %s |\n|---|---|%s\n", strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)))
	for i, r := range f.rows {
		table += fmt.Sprintf("| %s | %s |", r.project, r.warehouse)
		for _, column := range columns {
			table += fmt.Sprintf(" %d |", r.counts[column])
			if i < len(f.rows)-1 {
				total[column] += r.counts[column]
			}
		}
		table += "\n"
	}
	fmt.Print("\n", table, "\n")
	if unknown := total["unknown"]; unknown > 0 && unknown*20 >= total["edits"] {
		t.Errorf("%d of %d verdicts are unknown; want under 5%%", unknown, total["edits"])
	}
}
