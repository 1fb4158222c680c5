package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/text"
)

// commentLines is how many lines a section of a pull request's comment shows before it folds.
const commentLines = 6

// sumUp returns the sentence that follows the verdict.
func (o *reviewOutput) sumUp() string {
	var parts []string
	add := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, counted(n, one, many))
		}
	}
	tests := len(slices.DeleteFunc(idsOf(o.Breaks), func(id string) bool { return !isTest(id) }))
	add(len(o.Breaks)-tests, "node would not build", "nodes would not build")
	add(tests, "test would fail", "tests would fail")
	add(len(o.Diffs), "table changes", "tables change")
	kinds := map[string]int{}
	for _, m := range o.Metrics {
		kinds[m.kind()]++
	}
	add(kinds["lost"], "metric could not be queried", "metrics could not be queried")
	add(kinds[""], "metric moves", "metrics move")
	add(kinds["new"], "metric is new", "metrics are new")
	add(kinds["removed"], "metric is removed", "metrics are removed")
	add(len(o.Unchecked), "node was not checked", "nodes were not checked")
	switch {
	case o.unparsed:
		return "the project would not parse"
	case len(parts) > 0:
		return strings.Join(parts, ", ")
	case len(o.Changed) == 0:
		return "nothing has changed"
	case len(o.AlreadyFailing) > 0:
		return "nothing new would fail, and the data is the same"
	}
	return "it would build, with the same data"
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func isTest(id string) bool {
	return strings.HasPrefix(id, "test.") || strings.HasPrefix(id, "unit_test.")
}

// label returns a node's name without a test's hash, or a file's as it is.
func label(id string) string {
	switch kind, _, _ := strings.Cut(id, "."); {
	case strings.Count(id, ".") < 2 || strings.ContainsAny(kind, "/ "):
		return id
	case kind == "test":
		name, _, _ := strings.Cut(shortName(id), ".")
		return name
	case kind == "semantic_model": // which is often named as its model is
		return "the semantic model " + shortName(id)
	}
	return shortName(id)
}

func labels(ids []string, quote func(string) string) string {
	const most = 8
	var names []string
	for _, id := range ids[:min(len(ids), most)] {
		names = append(names, quote(label(id)))
	}
	if len(ids) > most {
		names = append(names, fmt.Sprintf("and %d more", len(ids)-most))
	}
	return strings.Join(names, ", ")
}

// A reviewReport writes a review in one style.
type reviewReport struct {
	*reviewOutput
	reportStyle
	w *text.Writer
}

func (o *reviewOutput) Render(w *text.Writer) {
	r := reviewReport{o, newReportStyle(w, o.markdown), w}
	if o.markdown {
		title := map[string]string{
			verdictBreaks: "🔴 Breaks", verdictChangesData: "🟡 Changes data", verdictUnknown: "⚪ Unknown", verdictSafe: "🟢 Safe",
		}
		w.Linef("## %s: %s", title[o.Verdict], o.headline)
	} else {
		w.Linef("%s: %s.", o.Verdict, o.headline)
	}
	if len(o.Changed) > 0 {
		w.Linef("\nChanged since %s: %s.", r.quote(o.Base), labels(idsOf(o.Changed), r.quote))
	}
	r.section("Would fail", r.reasons(o.Breaks))
	r.section("Metrics", r.metrics())
	r.section("Data", r.data())
	r.section("Columns and their readers", r.columns())
	r.section("Not checked", r.reasons(o.Unchecked))
	if len(o.Exposures) > 0 {
		w.Linef("\nExposures reached: %s.", labels(o.Exposures, r.quote))
	}
	if o.markdown {
		o.chart.render(w)
	}
	r.samples()
	r.footer()
}

func (r reviewReport) section(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	r.w.Linef("\n%s%s", r.heading, title)
	folds := r.markdown && len(lines) > commentLines+1
	for i, line := range lines {
		if folds && i == commentLines {
			r.w.Linef("\n<details><summary>%d more</summary>", len(lines)-i)
			r.w.Linef("")
		}
		r.w.Linef("%s%s", r.item, line)
	}
	if folds {
		r.w.Linef("\n</details>")
	}
}

// reasons gives nodes that have the same reason one line.
func (r reviewReport) reasons(nodes []nodeReason) (lines []string) {
	var order []string
	ids := map[string][]string{}
	for _, node := range nodes {
		if ids[node.Reason] == nil {
			order = append(order, node.Reason)
		}
		ids[node.Reason] = append(ids[node.Reason], node.UniqueID)
	}
	for _, reason := range order {
		lines = append(lines, labels(ids[reason], r.strong)+": "+r.quote(strings.Join(strings.Fields(reason), " ")))
	}
	return lines
}

func (r reviewReport) data() (lines []string) {
	for _, one := range r.Diffs {
		d := modelDiff(one)
		parts := append([]string{r.strong(label(d.UniqueID)) + ": " + d.summary(r.reportStyle)}, d.details(r.reportStyle)...)
		for i, part := range parts {
			parts[i] = strings.TrimSuffix(part, ".")
		}
		lines = append(lines, strings.Join(parts, ". ")+".")
	}
	return lines
}

func (r reviewReport) columns() (lines []string) {
	for i, column := range slices.Concat(r.RemovedColumns, r.RetypedColumns) {
		var readers []string
		for _, reader := range column.ReadBy {
			if !slices.Contains(readers, reader.UniqueID) {
				readers = append(readers, reader.UniqueID)
			}
		}
		what := "is gone"
		if i >= len(r.RemovedColumns) {
			what = "has a new type"
		}
		if readers != nil {
			lines = append(lines, fmt.Sprintf("%s %s, and is read by %s.", r.strong(label(column.UniqueID)+"."+column.Column), what, labels(readers, r.quote)))
		}
	}
	return lines
}

// samples writes the rows that a review has only if it was asked for them.
func (r reviewReport) samples() {
	show := func(id string, header []string, rows [][]string) {
		if len(rows) == 0 {
			return
		}
		if r.markdown {
			r.w.Linef("\n<details><summary>Rows of %s</summary>", plainName(label(id)))
			defer r.w.Linef("\n</details>")
		} else {
			r.w.Linef("\nRows of %s:", r.quote(label(id)))
		}
		r.table(header, rows)
	}
	for _, test := range r.Results {
		header, rows := recordsTable(test.Sample)
		show(test.UniqueID, header, rows)
	}
	for _, one := range r.Diffs {
		header, rows := (*modelDiff)(&one).sampleTable()
		show(one.UniqueID, header, rows)
	}
}

func (r reviewReport) footer() {
	var notes []string
	if len(r.same) > 0 {
		notes = append(notes, "Compared, and the same: "+labels(r.same, r.quote)+".")
	}
	if n := r.tests["pass"]; n > 0 {
		notes = append(notes, counted(n, "test below the edit would pass.", "tests below the edit would pass."))
	}
	if n := r.tests["warn"]; n > 0 {
		notes = append(notes, counted(n, "would warn.", "would warn."))
	}
	if len(r.AlreadyFailing) > 0 {
		notes = append(notes, "Failing at the base too: "+labels(r.AlreadyFailing, r.quote)+".")
	}
	if r.markdown && r.deferred > 0 { // a pull request gets nothing but this text
		notes = append(notes, counted(r.deferred, "input was read from production.", "inputs were read from production."))
	}
	if r.Omitted > 0 {
		notes = append(notes, counted(r.Omitted, "more entry did not fit.", "more entries did not fit."))
	}
	if notes != nil {
		r.w.Linef("\n%s", strings.Join(notes, " "))
	}
	if r.Command != "" && r.Verdict == verdictBreaks {
		r.w.Linef("\nOnce that is mended, a person can build this with: %s", r.quote(r.Command))
	} else if r.Command != "" {
		r.w.Linef("\nA person can build this with: %s", r.quote(r.Command))
	}
	if strings.Contains(r.Command, "--full-refresh") {
		r.w.Linef("A full refresh loses any rows that only an incremental table still has.")
	}
}
