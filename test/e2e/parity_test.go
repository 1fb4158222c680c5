package e2e

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestListAndCompileAgreeWithStockDBT(t *testing.T) {
	t.Parallel()
	listings := []struct {
		ours  args
		stock string
	}{
		{args{}, ""},
		{args{"models": "+rides tag:finance,config.materialized:incremental", "exclude": "stg_plans"}, "-s +rides tag:finance,config.materialized:incremental --exclude stg_plans"},
		{args{"selector": "finance", "resource_type": []string{"model", "source"}}, "--selector finance --resource-type model source"},
	}
	var commands [][]string
	for _, l := range listings {
		commands = append(commands, strings.Fields("ls --quiet --output json --output-keys unique_id "+l.stock))
	}
	reference := newBuiltExample(t)
	printed := reference.mustStock(append(commands, []string{"compile"})...)

	c := newBuiltExample(t).serve()
	for i, l := range listings {
		var want []string
		for line := range strings.Lines(printed[i]) {
			var node map[string]string
			reference.Must(json.Unmarshal([]byte(line), &node))
			want = append(want, node["unique_id"])
		}
		slices.Sort(want)
		if got := c.call(t, "dbt_ls", l.ours).mustSucceed().ids("nodes"); !slices.Equal(got, want) {
			t.Errorf("ls %s:\n got %v\nwant %v", l.stock, got, want)
		}
	}

	var compiled struct {
		Nodes []struct {
			UniqueID string `json:"unique_id"`
			SQL      string
		}
	}
	c.call(t, "dbt_compile", nil).mustSucceed().decode(&compiled)
	stock := stockNodes(t, reference.Dir)
	got := map[string]string{}
	for _, node := range compiled.Nodes {
		got[node.UniqueID] = node.SQL
	}
	maps.DeleteFunc(stock, func(_ string, node stockNode) bool { return node.SQL == "" })
	for id, want := range stock {
		if got[id] != want.SQL {
			t.Errorf("%s:\n got %s\nwant %s", id, got[id], want.SQL)
		}
	}
	if len(stock) < 10 {
		t.Errorf("stock dbt compiled only %d nodes", len(stock))
	}
}
