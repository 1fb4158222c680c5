package text

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

const (
	// maxCell is the widest that a terminal's column is padded.
	maxCell = 100
	// minCell is the narrowest that a column is cut to make room for others.
	minCell = 20
	// gap is the space between columns.
	gap = 2
)

// Table adds a table, one line to a row. The header may be nil. A table with no header is a list
// of outcomes, which may not be had again, so it is not cut to fit a window.
func (w *Writer) Table(header []string, rows [][]string) {
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	var all [][]string
	var widths []int
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = OneLine(cell)
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(cells[i]))
		}
		all = append(all, cells)
	}
	switch window := int(w.Style - Terminal); {
	case w.Style == Plain:
		for _, cells := range all {
			w.b.WriteString(strings.Join(cells, "\t") + "\n")
		}
	case window > 0 && header != nil:
		w.fitted(all, widths, window)
	default:
		padded := maxCell
		if window > 0 && span(widths) > window {
			padded = window / 2 // so that one long cell doesn't make every row wrap
		}
		for i := range widths {
			widths[i] = min(widths[i], padded)
		}
		w.aligned(all, widths, header != nil)
	}
}

// fitted writes as much of a table with a header as fits the window, and says what it left out.
func (w *Writer) fitted(rows [][]string, needed []int, window int) {
	widths := share(needed, window)
	for n, cells := range rows {
		rows[n] = cells[:min(len(cells), len(widths))]
		for i, cell := range rows[n] {
			rows[n][i] = shorten(cell, widths[i])
		}
	}
	w.aligned(rows, widths, true)
	if span(needed) <= window {
		return
	}
	more := ""
	if n := len(needed) - len(widths); n > 0 {
		more = fmt.Sprintf(", with %d more column(s)", n)
	}
	w.Linef("Cut to fit%s. For all, add `| cat` or --format json.", more)
}

// share returns the widths of as many of the first columns as a window can show. The first column
// names its row, so it may take half of the window before any other gets room.
func share(needed []int, window int) (widths []int) {
	for i, need := range needed {
		least := minCell
		if i == 0 {
			least = min(max(minCell, window/2), window)
		}
		if widths = append(widths, min(need, least)); span(widths) > window {
			widths = widths[:i]
			break
		}
	}
	for spare, grew := window-span(widths), true; grew; {
		grew = false
		for i := range widths {
			if spare > 0 && widths[i] < needed[i] {
				widths[i], spare, grew = widths[i]+1, spare-1, true
			}
		}
	}
	return widths
}

// span returns the width of a row.
func span(widths []int) int {
	total := -gap
	for _, width := range widths {
		total += width + gap
	}
	return total
}

func (w *Writer) aligned(rows [][]string, widths []int, headed bool) {
	line := func(cells []string) {
		var b strings.Builder
		for i, cell := range cells {
			b.WriteString(cell + strings.Repeat(" ", max(0, widths[i]-columns(cell))+gap))
		}
		w.b.WriteString(strings.TrimRight(b.String(), " ") + "\n")
	}
	for n, cells := range rows {
		if line(cells); n == 0 && headed {
			rules := make([]string, len(widths))
			for i, width := range widths {
				rules[i] = strings.Repeat("─", width)
			}
			line(rules)
		}
	}
}

// shorten cuts s to n of a terminal's columns, and marks the cut.
func shorten(s string, n int) string {
	if columns(s) <= n {
		return s
	}
	for i, r := range s {
		if n -= columns(string(r)); n < 1 {
			return s[:i] + "…"
		}
	}
	return s
}

func columns(s string) (n int) {
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}
