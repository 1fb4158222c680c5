package text

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestWhatATerminalWouldObeyIsSpeltOut(t *testing.T) {
	for _, tc := range []struct{ given, clean, oneLine string }{
		{"né 日本 'a' \\", "né 日本 'a' \\", "né 日本 'a' \\"},
		{"a\r\nb\tc", "a\nb\tc", `a\r\nb\tc`},
		{"ok\rfailed\b", `ok\rfailed\b`, `ok\rfailed\b`},
		{"\x1b[2J\u009b\x7f", `\x1b[2J\u009b\x7f`, `\x1b[2J\u009b\x7f`},
		{"a\u202eb", `a\u202eb`, `a\u202eb`},
		{"\x9b2J", "\ufffd2J", "\ufffd2J"},
	} {
		if clean, oneLine := Clean(tc.given), OneLine(tc.given); clean != tc.clean || oneLine != tc.oneLine {
			t.Errorf("%q: got %q and %q, want %q and %q", tc.given, clean, oneLine, tc.clean, tc.oneLine)
		}
	}
}

func TestATableHasOneLineToARow(t *testing.T) {
	for style, want := range map[Style]string{
		Plain: "name\tn\n日本\t1\ne\u0301\t2\na\\nb\n",
		Terminal: "name  n\n" +
			"────  ─\n" +
			"日本  1\n" +
			"e\u0301     2\n" +
			"a\\nb\n",
	} {
		w := Writer{Style: style}
		w.Table([]string{"name", "n"}, [][]string{{"日本", "1"}, {"e\u0301", "2"}, {"a\nb"}})
		if w.String() != want {
			t.Errorf("got\n%s\nwant\n%s", w.String(), want)
		}
	}
}

func TestAValueReadsAsItWasStored(t *testing.T) {
	for want, value := range map[string]any{
		"NULL": nil, "0005": "0005", "1.10": json.Number("1.10"), "true": true, `{"a":["b < c & d"]}`: map[string]any{"a": []any{"b < c & d"}},
	} {
		if got := Value(value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestACutIsMarkedAndSplitsNoCharacter(t *testing.T) {
	s := strings.Repeat("é日", 10)
	for n := len("…[cut]"); n <= len(s); n++ {
		got := Cut(s, n)
		if kept, marked := strings.CutSuffix(got, "…[cut]"); len(got) > n || !utf8.ValidString(got) || !strings.HasPrefix(s, kept) || marked != (n < len(s)) {
			t.Errorf("Cut(%d) = %q", n, got)
		}
	}
}

func FuzzAWriterPassesNoControlCharacter(f *testing.F) {
	f.Add("\x1b]0;title\a\r\r\n\xc2\x9b\x9b")
	f.Fuzz(func(t *testing.T, s string) {
		w := Writer{Style: Terminal}
		w.Linef("%s", s)
		w.Table([]string{s}, [][]string{{s, s}})
		if got := w.String(); !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%q is written as %q", s, got)
		}
	})
}
