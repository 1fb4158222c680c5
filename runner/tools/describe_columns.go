package tools

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/graph"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/text"
)

// Where a node's columns came from.
const (
	fromTable = "table"
	fromCode  = "code"
	fromYAML  = "yaml"
)

// warnOfWarehouse says what an answer lacks because the warehouse failed.
func warnOfWarehouse(j *job.Job, lack string, err error) {
	j.Warnf("The warehouse is unavailable, so %s. %s", lack, untrusted.Message(err))
}

// askColumns asks for a node's columns, with what tells a table that an edit has outdated.
func askColumns(ctx context.Context, j *job.Job, request protocol.ColumnsRequest) (_ *protocol.ColumnsReply, err error) {
	if request.Fingerprints, err = j.Fingerprints(ctx); err != nil {
		return nil, err
	}
	return job.Ask(ctx, j, protocol.Columns, request)
}

// currentColumns returns the best account of a node's columns, and warns of what it lacks.
func currentColumns(ctx context.Context, j *job.Job, n *graph.Node) (_ []protocol.Column, from string, _ error) {
	answer, err := askColumns(ctx, j, protocol.ColumnsRequest{Node: n.ID})
	switch {
	case answer == nil:
		return nil, "", err
	case len(answer.Table) > 0:
		if added, dropped := lacking(answer.Table, answer.Code), lacking(answer.Code, answer.Table); len(answer.Code) > 0 && added+dropped != "" {
			j.Warnf("These are the table's columns, and the code now gives others: it adds [%s] and drops [%s].", added, dropped)
		}
		return answer.Table, fromTable, nil
	case err != nil:
		warnOfWarehouse(j, "the columns have no warehouse types and some may be missing", err)
	case len(answer.Code) == 0 || answer.Code[0].Type == "":
		j.Warnf("The columns have no warehouse types and some may be missing: %s, or what it reads, may not be built. %s", n.Name, text.Cut(j.Show(answer.Problem), 300))
	case n.Materialized != "ephemeral":
		j.Warnf("%s is not built, or its table can't be read. These are the columns that its code gives.", n.Name)
	}
	if len(answer.Code) == 0 {
		return nil, fromYAML, nil
	}
	return answer.Code, fromCode, nil
}

// lacking names the columns of others that are not among these.
func lacking(these, others []protocol.Column) string {
	has := map[string]bool{}
	for _, c := range these {
		has[columnKey(c.Name)] = true
	}
	var names []string
	for _, c := range others {
		if !has[columnKey(c.Name)] {
			names = append(names, c.Name)
		}
	}
	return strings.Join(names, ", ")
}

// columnKey is what the YAML's and the warehouse's spellings of a name have in common.
func columnKey(name string) string { return strings.ToLower(strings.Trim(name, "\"`")) }

type describedColumn struct {
	Name        string   `json:"name"`
	Type        string   `json:"type"`
	Description string   `json:"description,omitempty"`
	Tests       []string `json:"tests,omitempty"`
	// Missing marks a column that is documented and was not found.
	Missing bool `json:"missing,omitempty"`
}

// documentColumns adds what the YAML says to the columns that were found, and then its other columns.
func documentColumns(n *graph.Node, found []protocol.Column) []describedColumn {
	columns, at := []describedColumn{}, map[string]int{}
	for i, c := range found {
		columns, at[columnKey(c.Name)] = append(columns, describedColumn{Name: c.Name, Type: c.Type}), i
	}
	for i, c := range found { // where two differ only in case, the exact name wins
		at[c.Name] = i
	}
	index := func(name string) (int, bool) {
		if i, ok := at[name]; ok {
			return i, true
		}
		i, ok := at[columnKey(name)]
		return i, ok
	}
	complete := slices.ContainsFunc(found, func(c protocol.Column) bool { return c.Type != "" })
	for _, c := range n.Columns {
		i, ok := index(c.Name)
		if !ok {
			i, at[columnKey(c.Name)] = len(columns), len(columns)
			columns = append(columns, describedColumn{Name: c.Name, Missing: complete})
		}
		columns[i].Type, columns[i].Description = cmp.Or(columns[i].Type, c.Type), c.Description
	}
	for _, t := range n.Tests {
		if i, ok := index(t.Column); ok && t.SubjectID == n.ID {
			columns[i].Tests = append(columns[i].Tests, t.Check)
		}
	}
	return columns
}
