package graph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

const (
	maxCandidates = 8
	// maxCompared bounds the names that are compared letter by letter, which takes quadratic time.
	maxCompared = 200
)

// Find returns the one node that a name means, among those of some types or, with none, of all.
// The name may be an id, a file's path, source.table, package.name, type:name or model.v2, in any
// letter case. The error is a fault that lists candidates.
func (g *Graph) Find(name string, types ...string) (*Node, error) {
	name = strings.TrimSpace(name)
	named := g.byName[strings.ToLower(name)]
	if n := g.byID[name]; n != nil {
		named = []*Node{n}
	}
	found := slices.DeleteFunc(slices.Clone(named), func(n *Node) bool { return !n.isOneOf(types) })
	found = prefer(found, func(n *Node) bool { return n.Name == name })
	// By convention a semantic model takes the name of its model.
	found = prefer(found, func(n *Node) bool { return n.Type != "semantic_model" })

	shown := text.Cut(name, maxCompared)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, fault.New(fault.InvalidParams, "%q is ambiguous: it names %d nodes.", shown, len(found)).
			WithHint("Use one of: %s.", candidates(found))
	case len(named) > 0:
		return nil, fault.New(fault.InvalidParams, "%s is of type %s, and this needs a %s.", named[0].ID, named[0].Type, strings.Join(types, " or "))
	case slices.Contains(g.Disabled, name):
		return nil, fault.New(fault.NoMatch, "%q is disabled.", shown).WithHint("Its config has `enabled: false` for this target and these vars.")
	}
	err := fault.New(fault.NoMatch, "No node is named %q.", shown)
	if near := g.near(strings.ToLower(name), types); len(near) > 0 {
		return nil, err.WithHint("Near names: %s.", candidates(near))
	}
	return nil, err.WithHint("dbt_search finds nodes by their words.")
}

func (n *Node) isOneOf(types []string) bool { return len(types) == 0 || slices.Contains(types, n.Type) }

// prefer returns the nodes that are better, or all of them if none is.
func prefer(nodes []*Node, better func(*Node) bool) []*Node {
	if !slices.ContainsFunc(nodes, better) {
		return nodes
	}
	return slices.DeleteFunc(nodes, func(n *Node) bool { return !better(n) })
}

// near returns the nodes whose name is a few edits from this one or contains it, nearest first.
func (g *Graph) near(name string, types []string) (nodes []*Node) {
	if len(name) > maxCompared {
		return nil
	}
	last := name[strings.LastIndexAny(name, ".:")+1:]
	most := max(2, len(last)/4)
	distance := map[*Node]int{}
	for _, n := range g.Nodes {
		own := strings.ToLower(n.Name)
		if !n.isOneOf(types) || len(own) > maxCompared {
			continue
		}
		part := !n.IsTest() && (strings.Contains(own, last) || strings.EqualFold(n.Source, name) || n.Version != "" && strings.HasPrefix(name, own))
		if !part && max(len(own)-len(last), len(last)-len(own)) > most {
			continue
		}
		if d := levenshtein.ComputeDistance(last, own); part || d <= most {
			nodes, distance[n] = append(nodes, n), d
		}
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(distance[a], distance[b]) })
	return nodes
}

func candidates(nodes []*Node) string {
	return strings.Join(IDs(nodes[:min(len(nodes), maxCandidates)]), ", ")
}
