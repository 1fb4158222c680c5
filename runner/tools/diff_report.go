package tools

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

// A reportStyle is how a diff or a review is written. What comes from the project or the warehouse
// passes through quote, or is a table's cell.
type reportStyle struct {
	heading, item string // prefixes
	quote, strong func(string) string
	table         func(header []string, rows [][]string)
}

func newReportStyle(w *text.Writer, markdown bool) reportStyle {
	if !markdown {
		return reportStyle{item: "  ", quote: text.OneLine, strong: text.OneLine, table: w.Table}
	}
	return reportStyle{
		heading: "### ", item: "- ", quote: codeSpan,
		strong: func(s string) string { return "**" + codeSpan(s) + "**" },
		table:  func(header []string, rows [][]string) { markdownTable(w, header, rows) },
	}
}

func (o *diffOutput) Render(w *text.Writer) {
	style := newReportStyle(w, o.markdown)
	for _, one := range o.Diffs {
		d := modelDiff(one)
		w.Linef("%s%s: %s", style.heading, style.quote(shortName(d.UniqueID)), d.summary(style))
		if d.New {
			w.Linef("%sColumns added: %s", style.item, style.quote(strings.Join(d.ColumnsAdded, ", ")))
		}
		if d.Table != "" {
			w.Linef("%sCompared with: %s", style.item, style.quote(d.Table))
		}
		for _, line := range d.details(style) {
			w.Linef("%s%s", style.item, line)
		}
		if len(d.Sample) > 0 {
			style.table(d.sampleTable())
		}
		w.Linef("")
	}
	for _, failed := range o.Failed {
		reason := strings.Join(strings.Fields(failed.Reason), " ")
		w.Linef("%s%s would not build", style.heading, style.quote(shortName(failed.UniqueID)))
		w.Linef("%s%s", style.item, style.quote(reason))
		w.Linef("")
	}
	if len(o.Diffs)+len(o.Failed) == 0 {
		w.Linef("No model was compared.")
	} else {
		o.lines(w.Linef, func(ids []string) string { return style.quote(shortNames(ids)) })
	}
	if o.Omitted > 0 {
		w.Linef("%d more model(s) were left out.", o.Omitted)
	}
	if o.markdown { // a pull request gets no warnings
		for _, gap := range o.NotInlined {
			w.Linef("- Not as if built: %s", codeSpan(gap.UniqueID+": "+gap.Reason))
		}
	}
}

type modelDiff protocol.ModelDiff

func (d *modelDiff) summary(style reportStyle) string {
	if d.NextRun {
		return "after its next run, " + d.rows(style)
	}
	return d.rows(style)
}

func (d *modelDiff) rows(style reportStyle) string {
	switch {
	case d.New:
		return fmt.Sprintf("new, with %d row(s)", d.RowsAfter)
	case d.Added+d.Removed+d.Changed == 0 && len(d.ColumnsAdded)+len(d.ColumnsRemoved)+len(d.ColumnsRetyped) > 0:
		return fmt.Sprintf("its columns changed; in those that remain, the same %d row(s)", d.RowsAfter)
	case d.Added+d.Removed+d.Changed == 0:
		return fmt.Sprintf("the same %d row(s)", d.RowsAfter)
	}
	counts := fmt.Sprintf("%d → %d rows; %d added, %d removed", d.RowsBefore, d.RowsAfter, d.Added, d.Removed)
	if len(d.Key) == 0 {
		return counts + " (no key)"
	}
	return fmt.Sprintf("%s, %d changed, by %s", counts, d.Changed, style.quote(strings.Join(d.Key, ", ")))
}

func (d *modelDiff) details(style reportStyle) (lines []string) {
	var retyped, changed []string
	for _, c := range d.ColumnsRetyped {
		retyped = append(retyped, fmt.Sprintf("%s (%s → %s)", c.Name, c.Before, c.After))
	}
	for _, name := range slices.Sorted(maps.Keys(d.ColumnsChanged)) {
		changed = append(changed, fmt.Sprintf("%s (%d)", name, d.ColumnsChanged[name]))
	}
	add := func(label string, items []string) {
		if len(items) > 0 {
			lines = append(lines, label+": "+style.quote(strings.Join(items, ", ")))
		}
	}
	if !d.New {
		add("Columns added", d.ColumnsAdded)
	}
	add("Columns removed", d.ColumnsRemoved)
	add("Columns retyped", retyped)
	add("Values changed", changed)
	if d.DuplicateKeys > 0 {
		lines = append(lines, fmt.Sprintf("%d key(s) have more than one row.", d.DuplicateKeys))
	}
	if d.NotDeterministic != "" {
		add("Not deterministic", []string{d.NotDeterministic})
	}
	return lines
}

// sampleTable puts the key first. A changed row's cell is empty where its value stayed the same.
func (d *modelDiff) sampleTable() (header []string, rows [][]string) {
	others := map[string]any{}
	for _, change := range d.Sample {
		maps.Copy(others, change.Before)
		maps.Copy(others, change.After)
	}
	for _, name := range d.Key {
		delete(others, name)
	}
	names := slices.Concat(d.Key, slices.Sorted(maps.Keys(others)))
	for _, change := range d.Sample {
		row := []string{change.Change}
		for _, name := range names {
			var values []string
			for _, side := range []map[string]any{change.Before, change.After} {
				if value, ok := side[name]; ok {
					values = append(values, text.Value(value))
				}
			}
			row = append(row, strings.Join(slices.Compact(values), " → "))
		}
		rows = append(rows, row)
	}
	return append([]string{"sample"}, names...), rows
}

func markdownTable(w *text.Writer, header []string, rows [][]string) {
	w.Linef("")
	for i, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for j, cell := range row {
			// A pipe ends a cell even inside a code span. After a backslash, renderers disagree on
			// whether it is escaped, so a space keeps the two apart.
			cells[j] = strings.NewReplacer(`\|`, `\ \|`, "|", `\|`).Replace(codeSpan(cell))
		}
		w.Linef("| %s |", strings.Join(cells, " | "))
		if i == 0 {
			w.Linef("|%s", strings.Repeat("---|", len(row)))
		}
	}
}

var backticks = regexp.MustCompile("`+")

// codeSpan keeps s from being read as markup, a link or a mention.
func codeSpan(s string) string {
	if s = text.OneLine(s); s == "" {
		return ""
	}
	fence, pad := "`", ""
	for _, run := range backticks.FindAllString(s, -1) {
		fence, pad = max(fence, run+"`"), " "
	}
	return fence + pad + s + pad + fence
}
