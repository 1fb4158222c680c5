package bench

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type timings []time.Duration

// percentile is by nearest rank, so with fewer than 20 samples the 95th is the slowest.
func (t timings) percentile(p float64) time.Duration {
	return slices.Sorted(slices.Values(t))[int(math.Ceil(p*float64(len(t))))-1]
}

func (t timings) median() time.Duration { return t.percentile(0.5) }

func (t timings) mean() (sum time.Duration) {
	for _, d := range t {
		sum += d
	}
	return sum / time.Duration(len(t))
}

func (t timings) String() string {
	return fmt.Sprintf("%s (p95 %s)", short(t.median()), short(t.percentile(0.95)))
}

func short(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms < 10:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// figures gathers the run's results. Benchmarks run one at a time.
var figures report

type report struct {
	groups []*group
	notes  [][2]string
}

// A group is the comparisons for one project on one warehouse.
type group struct {
	name string
	rows []row
}

type row struct {
	name, peer   string
	us, them     timings
	ours, theirs time.Duration // the two figures that are compared
}

func (r row) ratio() string {
	ratio := float64(r.theirs) / float64(r.ours)
	switch {
	case ratio < 2:
		return fmt.Sprintf("%.2fx", ratio)
	case ratio < 10:
		return fmt.Sprintf("%.1fx", ratio)
	}
	return fmt.Sprintf("%.0fx", ratio)
}

// group returns the group of this name, which it adds if there is none.
func (r *report) group(name string) *group {
	if i := slices.IndexFunc(r.groups, func(g *group) bool { return g.name == name }); i >= 0 {
		return r.groups[i]
	}
	r.groups = append(r.groups, &group{name: name})
	return r.groups[len(r.groups)-1]
}

func (r *report) note(name, format string, args ...any) {
	r.notes = append(r.notes, [2]string{strings.ReplaceAll(name, "0_models", "0 models"), fmt.Sprintf(format, args...)})
}

func (g *group) compare(name, peer string, us, them timings) {
	g.rows = append(g.rows, row{name, peer, us, them, us.median(), them.median()})
}

func (g *group) compareMeans(name, peer string, us, them timings) {
	g.rows = append(g.rows, row{name, peer, us, them, us.mean(), them.mean()})
}

// write prints the report as Markdown. Given a folder, it saves it there too, with its chart.
func (r *report) write(out io.Writer, dir string) error {
	var md strings.Builder
	for _, g := range r.groups {
		fmt.Fprintf(&md, "\n### %s\n\n| Case | dbtbox | p95 | Against | Theirs | p95 | Ratio |\n|---|--:|--:|---|--:|--:|--:|\n", g.name)
		for _, row := range g.rows {
			fmt.Fprintf(&md, "| %s | %s | %s | %s | %s | %s | **%s** |\n", row.name,
				short(row.ours), short(row.us.percentile(0.95)), row.peer, short(row.theirs), short(row.them.percentile(0.95)), row.ratio())
		}
	}
	if len(r.notes) > 0 {
		md.WriteString("\n### dbtbox alone\n\n| Measure | Figure |\n|---|---|\n")
		for _, note := range r.notes {
			fmt.Fprintf(&md, "| %s | %s |\n", note[0], note[1])
		}
	}
	if _, err := io.WriteString(out, md.String()); err != nil || dir == "" {
		return err
	}
	charted := slices.DeleteFunc(slices.Clone(r.groups), func(g *group) bool { return !strings.HasPrefix(g.name, "DuckDB, ") })
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "performance.md"), []byte(md.String()), 0o644),
		os.WriteFile(filepath.Join(dir, "performance.svg"), []byte(chart(charted)), 0o644),
	)
}
