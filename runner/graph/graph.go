// Package graph answers questions about a project's manifest on the host: what a name means, what
// matches some words, and what lies above and below a node. It knows nothing of jobs or containers.
//
// The index that it reads was written by a container, so ids may repeat or lead nowhere, and
// edges may form cycles.
package graph

import (
	"slices"
	"strings"
)

// A Graph is decoded from the worker's index, and is usable once Index has been called.
// From then on it is never changed, so jobs can share it.
type Graph struct {
	Project  string   `json:"project"`
	Nodes    []*Node  `json:"nodes"`
	Disabled []string `json:"disabled"` // names

	byID   map[string]*Node
	byName map[string][]*Node // by each of a node's names, in lower case
}

// A Column is as the project's YAML documents it.
type Column struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Description string `json:"description"`
}

// A Node is a resource of any type, macros included.
type Node struct {
	ID           string            `json:"id"`
	Name         string            `json:"name"`
	Type         string            `json:"type"`
	Package      string            `json:"package"`
	Path         string            `json:"path"`
	YAMLPath     string            `json:"yaml_path"`
	Description  string            `json:"description"`
	Materialized string            `json:"materialized"`
	Relation     string            `json:"relation"`
	Tags         []string          `json:"tags"`
	Columns      []Column          `json:"columns"`
	SQL          string            `json:"sql"`     // not compiled
	Details      map[string]string `json:"details"` // what only some types have
	ParentIDs    []string          `json:"parents"`
	MacroIDs     []string          `json:"macros"`

	Source     string `json:"source"` // the source that a table belongs to
	Version    string `json:"version"`
	Superseded bool   `json:"superseded"` // not the model's latest version

	// A generic test makes a check, such as "unique", of its subject or of a column of it.
	Check     string `json:"check"`
	SubjectID string `json:"subject"`
	Column    string `json:"column"`

	// Parents holds macros only for a macro, and a macro's Children are all that call it.
	// Tests are kept out of Children.
	Parents, Children, Tests, Macros []*Node `json:"-"`

	fields []field // what Search reads
}

// IsTest reports whether n is a data test or a unit test.
func (n *Node) IsTest() bool { return n.Type == "test" || n.Type == "unit_test" }

// TableTypes are the types of node that have columns.
var TableTypes = []string{"model", "source", "seed", "snapshot"}

// IsTable reports whether n has columns.
func (n *Node) IsTable() bool { return slices.Contains(TableTypes, n.Type) }

// Index links the nodes, and drops any that repeats an id.
func (g *Graph) Index() {
	g.byID, g.byName = make(map[string]*Node, len(g.Nodes)), make(map[string][]*Node, len(g.Nodes))
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *Node) bool {
		if n == nil || g.byID[n.ID] != nil {
			return true
		}
		g.byID[n.ID] = n
		return false
	})
	for _, n := range g.Nodes {
		n.Parents, n.Macros, n.fields = g.lookUp(n.ParentIDs), g.lookUp(n.MacroIDs), fieldsOf(n)
		for _, above := range slices.Concat(n.Parents, n.Macros) {
			if n.IsTest() {
				above.Tests = append(above.Tests, n)
			} else {
				above.Children = append(above.Children, n)
			}
		}
		if n.Type == "macro" {
			n.Parents, n.Macros = n.Macros, nil
		}
		for _, name := range n.names() {
			g.byName[name] = append(g.byName[name], n)
		}
	}
}

func (g *Graph) lookUp(ids []string) (nodes []*Node) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if n := g.byID[id]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// names lists, in lower case, what the node may be called.
func (n *Node) names() []string {
	var own []string
	if !n.Superseded { // as in ref(), a bare name is the latest version
		own = append(own, n.Name)
	}
	if n.Version != "" {
		own = append(own, n.Name+".v"+n.Version, n.Name+"_v"+n.Version)
	}
	if n.Source != "" {
		own = append(own, n.Source+"."+n.Name)
	}
	names := []string{n.ID}
	if !strings.HasSuffix(n.Path, ".yml") && !strings.HasSuffix(n.Path, ".yaml") {
		names = append(names, n.Path)
	}
	for _, name := range own {
		names = append(names, name)
		if n.Check == "" { // these are most of a project, and their names are unique enough
			names = append(names, n.Package+"."+name, n.Type+":"+name)
		}
	}
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IDs returns the nodes' ids, and never nil.
func IDs(nodes []*Node) []string {
	ids := make([]string, len(nodes))
	for i, n := range nodes {
		ids[i] = n.ID
	}
	return ids
}
