// Package text renders results for reading, by a model or a person. All that it is given is
// untrusted, so it is the one place that makes text safe for a terminal. It knows no tool.
package text

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// A Style says who reads.
type Style int

const (
	// Plain is compact, with tabs between cells: for models and for pipes.
	Plain Style = iota
	// Terminal aligns tables.
	Terminal
)

// maxCell is the widest that a terminal's column is padded.
const maxCell = 100

// A Writer collects one rendering. The zero value is Plain.
type Writer struct {
	Style Style
	b     strings.Builder
}

func (w *Writer) String() string { return w.b.String() }

// Linef adds formatted text, which may have line breaks, and ends the line.
func (w *Writer) Linef(format string, args ...any) {
	w.b.WriteString(Clean(strings.TrimRight(fmt.Sprintf(format, args...), "\r\n")))
	w.b.WriteByte('\n')
}

// Table adds a table, one line to a row. The header may be nil.
func (w *Writer) Table(header []string, rows [][]string) {
	var all [][]string
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	var widths []int
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = OneLine(cell)
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(columns(cells[i]), maxCell))
		}
		all = append(all, cells)
	}
	for n, cells := range all {
		if w.Style == Plain {
			w.b.WriteString(strings.Join(cells, "\t") + "\n")
			continue
		}
		w.aligned(cells, widths)
		if n == 0 && header != nil {
			rules := make([]string, len(widths))
			for i, width := range widths {
				rules[i] = strings.Repeat("─", width)
			}
			w.aligned(rules, widths)
		}
	}
}

func (w *Writer) aligned(cells []string, widths []int) {
	var line strings.Builder
	for i, cell := range cells {
		line.WriteString(cell + strings.Repeat(" ", max(0, widths[i]-columns(cell))+2))
	}
	w.b.WriteString(strings.TrimRight(line.String(), " ") + "\n")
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

// Clean spells out the characters that a terminal would obey, apart from line feeds and tabs.
func Clean(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

// OneLine is Clean that spells out line feeds and tabs too.
func OneLine(s string) string { return escape(s, "") }

func escape(s, keep string) string {
	var b strings.Builder
	for _, r := range s {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(keep, r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Value renders a decoded JSON value as a table's cell.
func Value(v any) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case string:
		return v
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it came from JSON
	return strings.TrimSuffix(b.String(), "\n")
}

// Cut shortens s to at most n bytes, and marks the cut.
func Cut(s string, n int) string {
	const mark = "…[cut]"
	if len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:max(0, n-len(mark))], "") + mark
}
