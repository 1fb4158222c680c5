package tools

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/text"
)

// chartNodes is as many as can be read at a glance.
const chartNodes = 12

// A chart is the lineage from an edit to its findings, for Mermaid to draw.
type chart struct {
	nodes   []chartNode
	edges   [][2]int
	omitted int
}

type chartNode struct{ id, note, class string }

var chartStyles = map[string]string{
	"edited":    "fill:#ddf4ff,stroke:#0969da",
	"breaks":    "fill:#ffebe9,stroke:#cf222e",
	"differs":   "fill:#fff8c5,stroke:#9a6700",
	"unchecked": "fill:#f6f8fa,stroke:#57606a,stroke-dasharray:4",
	"exposure":  "fill:#fbefff,stroke:#8250df",
}

// newChart keeps the nodes that matter most. An edge may pass over nodes that are left out.
func newChart(o *reviewOutput, parents map[string][]string) (c chart) {
	place := map[string]int{}
	add := func(ids []string, note, class string) {
		for _, id := range ids {
			i, known := place[id]
			switch _, drawable := parents[id]; {
			case !drawable:
			case !known:
				place[id], c.nodes = len(c.nodes), append(c.nodes, chartNode{id, note, class})
			case c.nodes[i].class == "edited":
				c.nodes[i].note, c.nodes[i].class = "edited, "+note, class
			}
		}
	}
	add(idsOf(o.Changed), "edited", "edited")
	add(idsOf(o.Breaks), "fails", "breaks")
	add(o.Exposures, "exposure", "exposure")
	for _, diff := range o.Diffs {
		add([]string{diff.UniqueID}, "differs", "differs")
	}
	add(idsOf(o.Unchecked), "not checked", "unchecked")
	c.omitted = max(len(c.nodes)-chartNodes, 0)
	c.nodes = c.nodes[:len(c.nodes)-c.omitted]

	for to, node := range c.nodes {
		seen, queue := map[string]bool{node.id: true}, slices.Clone(parents[node.id])
		for ; len(queue) > 0; queue = queue[1:] {
			id := queue[0]
			if from, ok := place[id]; !seen[id] && ok && from < len(c.nodes) {
				c.edges = append(c.edges, [2]int{from, to})
			} else if !seen[id] {
				queue = append(queue, parents[id]...)
			}
			seen[id] = true
		}
	}
	slices.SortFunc(c.edges, func(a, b [2]int) int { return cmp.Or(a[0]-b[0], a[1]-b[1]) })
	return c
}

func (c chart) render(w *text.Writer) {
	if len(c.edges) == 0 {
		return
	}
	w.Linef("\n```mermaid\nflowchart LR")
	used := map[string]bool{}
	for i, node := range c.nodes {
		w.Linef(`  n%d["%s<br>(%s)"]:::%s`, i, plainName(label(node.id)), node.note, node.class)
		used[node.class] = true
	}
	for _, edge := range c.edges {
		w.Linef("  n%d --> n%d", edge[0], edge[1])
	}
	if c.omitted > 0 {
		w.Linef(`  more["and %d more"]`, c.omitted)
	}
	for _, class := range slices.Sorted(maps.Keys(used)) {
		w.Linef("  classDef %s %s,color:#1f2328", class, chartStyles[class])
	}
	w.Linef("```")
}

var notPlain = regexp.MustCompile(`[^\pL\pN_.-]+`)

// plainName is for the places where a name can't be in a code span. It leaves nothing that is markup.
func plainName(name string) string {
	return strings.Trim(notPlain.ReplaceAllString(text.Cut(name, 60), " "), " _")
}
