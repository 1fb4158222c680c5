// Package text renders results for reading, by a model or a person. All that it is given is
// untrusted, so it is the one place that makes text safe for a terminal. It knows no tool.
package text

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A Style says who reads.
type Style int

const (
	// Plain is compact, with tabs between cells: for models and for pipes.
	Plain Style = iota
	// Terminal aligns tables. Terminal+n also fits them to a window that is n characters wide.
	Terminal
)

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
