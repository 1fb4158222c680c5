package tools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/graph"
	"github.com/dbtbox/dbtbox/runner/text"
)

// Where a node's columns came from.
const (
	fromTable = "table"
	fromCode  = "code"
	fromYAML  = "yaml"
)

type warehouseColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	SQL  string `json:"sql"` // the name as a query must spell it, if that was asked for
}

// nodeColumns are those of a node's table and those that its code gives now. Either may be empty.
type nodeColumns struct {
	Table   []warehouseColumn `json:"table"`
	Code    []warehouseColumn `json:"code"`
	Problem string            `json:"problem"`
}

// askColumns returns an answer along with the error if the container carried on without the warehouse.
func askColumns(ctx context.Context, job *runner.Job, n *graph.Node, spelt bool) (*nodeColumns, error) {
	var answer *nodeColumns
	err := job.Ask(ctx, "columns", map[string]any{"node": n.ID, "spelt": spelt}, &answer)
	if answer == nil && err == nil {
		err = fault.New(fault.Internal, "The job's container sent no columns.")
	}
	return answer, err
}

// warnOfWarehouse says what an answer lacks because the warehouse failed.
func warnOfWarehouse(job *runner.Job, lack string, err error) {
	reason := "dbt_debug says why."
	// A warning is not screened for the host's paths as an error is.
	if e, ok := errors.AsType[*fault.Error](err); ok && !e.FromHost {
		reason = e.Message
	}
	job.Warnf("The warehouse is unavailable, so %s. %s", lack, reason)
}

// currentColumns returns the best account of a node's columns, and warns of what it lacks.
func currentColumns(ctx context.Context, job *runner.Job, n *graph.Node) (_ []warehouseColumn, from string, _ error) {
	answer, err := askColumns(ctx, job, n, false)
	switch {
	case answer == nil:
		return nil, "", err
	case len(answer.Table) > 0:
		if added, dropped := lacking(answer.Table, answer.Code), lacking(answer.Code, answer.Table); len(answer.Code) > 0 && added+dropped != "" {
			job.Warnf("These are the table's columns, and the code now gives others: it adds [%s] and drops [%s].", added, dropped)
		}
		return answer.Table, fromTable, nil
	case err != nil:
		warnOfWarehouse(job, "the columns have no warehouse types and some may be missing", err)
	case len(answer.Code) == 0 || answer.Code[0].Type == "":
		job.Warnf("The columns have no warehouse types and some may be missing: %s, or what it reads, may not be built. %s", n.Name, text.Cut(answer.Problem, 300))
	case n.Materialized != "ephemeral":
		job.Warnf("%s is not built, or its table can't be read. These are the columns that its code gives.", n.Name)
	}
	if len(answer.Code) == 0 {
		return nil, fromYAML, nil
	}
	return answer.Code, fromCode, nil
}

// lacking names the columns of others that are not among these.
func lacking(these, others []warehouseColumn) string {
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
func documentColumns(n *graph.Node, found []warehouseColumn) []describedColumn {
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
	complete := slices.ContainsFunc(found, func(c warehouseColumn) bool { return c.Type != "" })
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
