package graph

import "slices"

// A Direction is a way through the graph.
type Direction string

// The directions.
const (
	Upstream   Direction = "upstream"
	Downstream Direction = "downstream"
	Both       Direction = "both"
)

// A Ref is a node, or one of its columns.
type Ref struct {
	UniqueID string `json:"unique_id"`
	Column   string `json:"column,omitempty"`
}

// An Edge points the way that data flows.
type Edge struct {
	From Ref `json:"from"`
	To   Ref `json:"to"`
}

// A Lineage is what is reached from the first of its Refs. They are nearest first.
type Lineage struct {
	Refs    []Ref  `json:"columns"`
	Edges   []Edge `json:"edges"`
	Omitted int    `json:"omitted"`
}

// Lineage returns the nearest limit nodes within depth steps of n, and counts all the others that
// it reaches. Tests are left out, unless n is one or is a macro that they call.
func (n *Node) Lineage(direction Direction, depth, limit int) Lineage {
	type step struct {
		node  *Node
		way   Direction
		depth int
	}
	var queue []step
	for _, way := range []Direction{Upstream, Downstream} {
		if direction == way || direction == Both {
			queue = append(queue, step{n, way, 0})
		}
	}
	seen, kept := map[*Node]bool{n: true}, []*Node{n}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		for _, next := range at.node.neighbours(at.way) {
			if seen[next] {
				continue
			}
			seen[next], queue = true, append(queue, step{next, at.way, at.depth + 1})
			if at.depth < depth && len(kept) < limit {
				kept = append(kept, next)
			}
		}
	}
	all := Lineage{Omitted: len(seen) - len(kept)}
	for _, node := range kept {
		all.Refs = append(all.Refs, Ref{UniqueID: node.ID})
		above := node.Parents
		if n.Type == "macro" {
			above = slices.Concat(above, node.Macros)
		}
		for _, parent := range above {
			all.Edges = append(all.Edges, Edge{Ref{UniqueID: parent.ID}, Ref{UniqueID: node.ID}})
		}
	}
	return all.Nearest(len(kept))
}

func (n *Node) neighbours(way Direction) []*Node {
	switch {
	case way == Upstream:
		return n.Parents
	case n.Type == "macro":
		return slices.Concat(n.Children, n.Tests)
	}
	return n.Children
}

// Nearest returns the first count Refs and the edges between them, and counts the rest as omitted.
func (l Lineage) Nearest(count int) Lineage {
	count = min(count, len(l.Refs))
	near := Lineage{Refs: l.Refs[:count], Omitted: l.Omitted + len(l.Refs) - count}
	kept := make(map[Ref]bool, count)
	for _, ref := range near.Refs {
		kept[ref] = true
	}
	for _, e := range l.Edges {
		if kept[e.From] && kept[e.To] {
			near.Edges = append(near.Edges, e)
		}
	}
	return near
}
