package graph

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/dbtbox/dbtbox/runner/text"
)

// String is the id, and then the column if there is one.
func (r Ref) String() string {
	if r.Column == "" {
		return r.UniqueID
	}
	return r.UniqueID + "." + r.Column
}

// Tree draws each Ref on one line, below the nearest that leads to it. Its other edges are named
// beside it.
func (l Lineage) Tree() string {
	if len(l.Refs) == 0 {
		return ""
	}
	above, below := map[Ref][]Ref{}, map[Ref][]Ref{}
	for _, e := range l.Edges {
		above[e.To], below[e.From] = append(above[e.To], e.From), append(below[e.From], e.To)
	}
	var b strings.Builder
	root := l.Refs[0]
	fmt.Fprintln(&b, text.OneLine(root.String()))
	drawSide(&b, root, above, "Upstream:", "also feeds")
	drawSide(&b, root, below, "Downstream:", "also reads")
	return b.String()
}

func drawSide(b *strings.Builder, root Ref, next map[Ref][]Ref, title, also string) {
	branches, others := map[Ref][]Ref{}, map[Ref][]string{}
	seen := map[Ref]bool{root: true}
	for queue := []Ref{root}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		for _, ref := range next[at] {
			if seen[ref] {
				others[ref] = append(others[ref], at.String())
				continue
			}
			seen[ref], branches[at], queue = true, append(branches[at], ref), append(queue, ref)
		}
	}
	var draw func(at Ref, indent string)
	draw = func(at Ref, indent string) {
		for i, ref := range branches[at] {
			fork, rail := "├─ ", "│  "
			if i == len(branches[at])-1 {
				fork, rail = "└─ ", "   "
			}
			line := ref.String()
			if len(others[ref]) > 0 {
				line += fmt.Sprintf(" (%s %s)", also, strings.Join(others[ref], ", "))
			}
			fmt.Fprintln(b, indent+fork+text.OneLine(line))
			draw(ref, indent+rail)
		}
	}
	if len(branches) > 0 {
		fmt.Fprintln(b, title)
		draw(root, "")
	}
}

// Mermaid draws a flowchart, with the notes as comments.
func (l Lineage) Mermaid(notes []string) string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	number := make(map[Ref]int, len(l.Refs))
	for i, ref := range l.Refs {
		number[ref] = i
		fmt.Fprintf(&b, "  n%d[\"%s\"]\n", i, mermaidText(ref.String()))
	}
	for _, e := range l.Edges {
		fmt.Fprintf(&b, "  n%d --> n%d\n", number[e.From], number[e.To])
	}
	for _, note := range notes {
		fmt.Fprintf(&b, "  %%%% %s\n", mermaidText(note))
	}
	return b.String()
}

// mermaidText writes as an entity each character that Mermaid, Markdown or HTML might obey.
func mermaidText(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_., ", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
