package text

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestATableIsCutToItsWindowAndSaysSo(t *testing.T) {
	rows := [][]string{{"1", "日本語日本語日本語日本語日本語", "2026-01-02"}}
	for window, want := range map[Style]string{
		46: "id  note                            day\n" +
			"──  ──────────────────────────────  ──────────\n" +
			"1   日本語日本語日本語日本語日本語  2026-01-02\n",
		40: "id  note                      day\n" +
			"──  ────────────────────────  ──────────\n" +
			"1   日本語日本語日本語日本…   2026-01-02\n" +
			"Cut to fit. For all, add `| cat` or --format json.\n",
		34: "id  note\n" +
			"──  ──────────────────────────────\n" +
			"1   日本語日本語日本語日本語日本語\n" +
			"Cut to fit, with 1 more column(s). For all, add `| cat` or --format json.\n",
	} {
		w := Writer{Style: Terminal + window}
		if w.Table([]string{"id", "note", "day"}, rows); w.String() != want {
			t.Errorf("in %d columns, got\n%swant\n%s", window, w.String(), want)
		}
	}
}

func TestAListOfOutcomesIsNeverCut(t *testing.T) {
	long := strings.Repeat("x", 50)
	w := Writer{Style: Terminal + 30}
	w.Table(nil, [][]string{{"fail", long, "1"}, {"fail", "short", "2"}})
	if want := "fail  " + long + "  1\nfail  short            2\n"; w.String() != want {
		t.Errorf("got\n%swant\n%s", w.String(), want)
	}
}

func TestAnyTableFitsAnyWindowAndIsWholeOrSaysThatItIsNot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		window, count, rows := 1+random.IntN(200), 1+random.IntN(8), make([][]string, 3)
		for n := range rows {
			for range count {
				rows[n] = append(rows[n], strings.Repeat([]string{"a", "日", "e\u0301"}[random.IntN(3)], random.IntN(1+random.IntN(60))))
			}
		}
		w := Writer{Style: Terminal + Style(window)}
		w.Table(rows[0], rows[1:])
		table, _, marked := strings.Cut(w.String(), "Cut to fit")
		lines := strings.Split(table, "\n")
		for n, line := range append(lines[:1], lines[2:4]...) {
			if whole := strings.ReplaceAll(line, " ", "") == strings.Join(rows[n], ""); columns(line) > window || !whole && !marked {
				t.Fatalf("in %d columns, %q became\n%s", window, rows, w.String())
			}
		}
	}
}
