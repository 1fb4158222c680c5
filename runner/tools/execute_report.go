package tools

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/text"
)

// A build of more than fewNodes nodes names its slowest.
const fewNodes, slowest = 10, 3

type executionOutput struct {
	nodeResults
	// Artifacts is the host folder that holds dbt's manifest, results and compiled SQL.
	Artifacts string `json:"artifacts,omitempty"`
	// Latest is the project's one folder that has the newest of each artifact.
	Latest string `json:"latest,omitempty"`

	whole []nodeResult // as they were before Fit
	took  time.Duration
}

func (o *executionOutput) Fit(room int) {
	o.nodeResults.Fit(room - runner.SizeOf([]string{o.Artifacts, o.Latest}))
}

// Render puts what went wrong last, where it stays on the screen.
func (o *executionOutput) Render(w *text.Writer) {
	results := slices.SortedStableFunc(slices.Values(o.whole), func(a, b nodeResult) int { return cmp.Compare(a.severity(), b.severity()) })
	var rows [][]string
	for _, r := range results {
		rows = append(rows, slices.Insert(r.row(), 1, fmt.Sprintf("%.2fs", r.seconds)))
	}
	w.Table(nil, rows)
	if len(results) > fewNodes {
		w.Linef("Slowest: %s.", slowestOf(results))
	}
	if len(results) > 0 || o.Artifacts == "" { // docs, for one, has no nodes to tell of
		w.Linef("Total: %s, in %.1fs.", tally(o.Counts), o.took.Seconds())
	}
	o.renderFolders(w)
	for _, r := range results {
		// A terminal shows the job's error next, and that is this node's.
		if w.Style == text.Plain || !r.isJobError {
			r.renderProblem(w)
		}
	}
}

func (o *executionOutput) renderFolders(w *text.Writer) {
	if o.Artifacts != "" {
		w.Linef("Artifacts: %s", o.Artifacts)
	}
	if o.Latest != "" && len(o.whole) > 0 {
		w.Linef("Compiled SQL: %s", filepath.Join(o.Latest, "compiled"))
	}
}

func slowestOf(results []nodeResult) string {
	var names []string
	for _, r := range slices.SortedFunc(slices.Values(results), func(a, b nodeResult) int { return cmp.Compare(b.seconds, a.seconds) })[:slowest] {
		name := shortName(r.UniqueID)
		if strings.HasPrefix(r.UniqueID, "test.") {
			name, _, _ = strings.Cut(name, ".") // without its hash
		}
		names = append(names, fmt.Sprintf("%s %.2fs", name, r.seconds))
	}
	return strings.Join(names, ", ")
}
