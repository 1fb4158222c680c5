package records

import (
	"fmt"
	"strings"
	"testing"
)

func logTexts(t *testing.T, s *Store, id string, after int64) result[[]string] {
	lines, err := s.Log(t.Context(), id, after)
	var texts []string
	for _, line := range lines {
		texts = append(texts, fmt.Sprint(line.Seq, " ", line.Text))
	}
	return got(texts, err)
}

func TestALogCanBeFollowed(t *testing.T) {
	s, ctx := newStore(t, 10), t.Context()
	save(t, s, Record{JobID: "a", Status: StatusRunning}, Record{JobID: "b", Status: StatusRunning})
	must(t, s.AppendLog(ctx, "a", "one", ""))
	must(t, s.AppendLog(ctx, "b", "other"))
	must(t, s.AppendLog(ctx, "a", "th\x00ree\xff"))
	logTexts(t, s, "a", 0).want(t, []string{"1 one", "2 ", "3 th\x00ree\xff"})
	logTexts(t, s, "a", 2).want(t, []string{"3 th\x00ree\xff"})
	logTexts(t, s, "a", 3).want(t, nil)
	wantIs(t, logTexts(t, s, "unknown", 0).err, ErrNotFound)
	wantIs(t, s.AppendLog(ctx, "unknown", "line"), ErrNotFound)
}

func TestAFullLogKeepsItsEndAndSaysSo(t *testing.T) {
	const kept = 64
	lines := make([]string, 100)
	for i := range lines {
		lines[i] = strings.Repeat("x", maxLogBytes/kept-lineOverhead)
	}
	for _, batch := range []int{1, 25, 100} {
		s := newStore(t, 1)
		save(t, s, Record{JobID: "a", Status: StatusRunning})
		for i := 0; i < len(lines); i += batch {
			must(t, s.AppendLog(t.Context(), "a", lines[i:i+batch]...))
		}
		want := []string{"36 [earlier lines dropped: 26; a job's log keeps its last 256 KiB]"}
		for seq := 37; seq <= 100; seq++ {
			want = append(want, fmt.Sprint(seq, " ", lines[0]))
		}
		logTexts(t, s, "a", 10).want(t, want)
		logTexts(t, s, "a", 36).want(t, want[1:])
	}
}

func TestALongLineIsCut(t *testing.T) {
	s := newStore(t, 1)
	save(t, s, Record{JobID: "a", Status: StatusRunning})
	must(t, s.AppendLog(t.Context(), "a", strings.Repeat("x", 2*maxLogBytes)))
	logTexts(t, s, "a", 0).want(t, []string{"1 " + strings.Repeat("x", maxTextBytes-len(clipMark)) + clipMark})
}

func BenchmarkAppendLog(b *testing.B) {
	s := newStore(b, 1)
	save(b, s, Record{JobID: "a", Status: StatusRunning})
	for b.Loop() {
		must(b, s.AppendLog(b.Context(), "a", "1 of 5 OK created sql table model main.orders"))
	}
}
