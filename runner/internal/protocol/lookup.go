package protocol

import (
	"crypto/sha256"
	"fmt"

	"github.com/dbtbox/dbtbox/runner/graph"
)

// A Selection picks nodes, in dbt's own syntax. No term begins with a dash.
type Selection struct {
	Models   []string `json:"models"`
	Selector string   `json:"selector"`
	Exclude  []string `json:"exclude"`
}

// A GraphReply is an index of the manifest.
type GraphReply = graph.Graph

// A ListRequest asks for every match of a selection.
type ListRequest struct {
	Selection
	ResourceType []string `json:"resource_type"`
	Verbose      bool     `json:"verbose"`
	// Output asks for the reply's Lines, in one of dbt's forms. Keys are those of the form "json".
	Output string   `json:"output"`
	Keys   []string `json:"keys"`
}

// A ListReply is sorted by id.
type ListReply struct {
	Nodes []ListedNode `json:"nodes"`
	// Lines are what dbt prints.
	Lines []string `json:"lines,omitempty"`
	// ID is set by Index.
	ID string `json:"-"`
}

// Index names the list for its nodes, so that a cursor outlives an edit that leaves them alone.
func (l *ListReply) Index() {
	hash := sha256.New()
	for _, node := range l.Nodes {
		fmt.Fprintln(hash, node.UniqueID)
	}
	l.ID = fmt.Sprintf("%x", hash.Sum(nil)[:4])
}

// A ListedNode has its optional fields only in a verbose list.
type ListedNode struct {
	UniqueID     string   `json:"unique_id"`
	Name         string   `json:"name"`
	ResourceType string   `json:"resource_type"`
	Path         string   `json:"path,omitempty"`
	Materialized string   `json:"materialized,omitempty"`
	Tags         []string `json:"tags,omitempty"`
	DependsOn    []string `json:"depends_on,omitempty"`
}

// A ParseReply counts the project's resources by type.
type ParseReply struct {
	Project string         `json:"project"`
	Counts  map[string]int `json:"counts"`
}
