package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/graph"
)

func TestAHugeNodeIsDescribedWithinTheLimit(t *testing.T) {
	long := strings.Repeat("<é>", 30000)
	for _, room := range []int{4 << 10, 48 << 10} {
		out := describeOutput{Node: describedNode{Description: long, SQL: long, Details: map[string]string{"meta": long}}}
		for i := range 3000 {
			name := fmt.Sprint("name_", i)
			out.Node.Columns = append(out.Node.Columns, describedColumn{Name: name, Description: long[:400]})
			out.Node.Children = append(out.Node.Children, name)
			out.Node.Tests = append(out.Node.Tests, describedTest{Name: name})
		}
		out.Fit(room)
		d := out.Node
		if size := runner.SizeOf(out); size > room {
			t.Errorf("it takes %d of %d bytes", size, room)
		}
		if len(d.Columns) == 0 || len(d.Columns)+out.Omitted["columns"] != 3000 || len(d.Children)+out.Omitted["children"] != 3000 || !strings.HasSuffix(d.SQL, "[cut]") {
			t.Errorf("%d columns and %d children are kept, and %v omitted", len(d.Columns), len(d.Children), out.Omitted)
		}
	}
}

func TestAHugeLineageKeepsTheNearestAndCountsTheRest(t *testing.T) {
	all := graph.Lineage{Refs: []graph.Ref{{UniqueID: "root"}}, Omitted: 5}
	for i := range 999 {
		all.Refs = append(all.Refs, graph.Ref{UniqueID: fmt.Sprint("model.shop.m", i)})
		all.Edges = append(all.Edges, graph.Edge{From: all.Refs[i], To: all.Refs[i+1]})
	}
	out := lineageOutput{mermaid: true}
	out.show(all)
	out.Fit(8000)
	if size := runner.SizeOf(out); size > 8000 || size < 7000 || len(out.Nodes)+out.Omitted != 1005 || len(out.Edges) != len(out.Nodes)-1 {
		t.Errorf("%d bytes hold %d nodes and %d edges, with %d omitted", size, len(out.Nodes), len(out.Edges), out.Omitted)
	}
}
