package graph

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner/fault"
)

const shopIndex = `{"project": "shop", "disabled": ["old"], "nodes": [
 null,
 {"id": "source.shop.raw.orders", "name": "orders", "type": "source", "package": "shop", "source": "raw", "path": "models/s.yml"},
 {"id": "model.shop.orders", "name": "orders", "type": "model", "package": "shop", "path": "models/orders.sql",
  "parents": ["source.shop.raw.orders", "model.gone.away"], "macros": ["macro.shop.cents"], "sql": "select tax from x",
  "columns": [{"name": "amount", "description": "Gross, with tax."}]},
 {"id": "model.shop.orders", "name": "repeat", "type": "model"},
 {"id": "model.shop.order_items", "name": "order_items", "type": "model", "package": "shop", "tags": ["finance"], "parents": ["model.shop.orders"]},
 {"id": "model.shop.revenue", "name": "revenue", "type": "model", "package": "shop", "description": "Orders and tax by day.",
  "parents": ["model.shop.orders", "model.shop.order_items"]},
 {"id": "semantic_model.shop.revenue", "name": "revenue", "type": "semantic_model", "package": "shop"},
 {"id": "model.shop.people.v1", "name": "people", "type": "model", "package": "shop", "version": "1", "superseded": true},
 {"id": "model.shop.people.v2", "name": "people", "type": "model", "package": "shop", "version": "2"},
 {"id": "test.shop.unique_orders_id.1", "name": "unique_orders_id", "type": "test", "check": "unique", "parents": ["model.shop.orders"]},
 {"id": "macro.shop.cents", "name": "cents", "type": "macro", "package": "shop"}]}`

func shop(t *testing.T) *Graph {
	t.Helper()
	var g Graph
	if err := json.Unmarshal([]byte(shopIndex), &g); err != nil {
		t.Fatal(err)
	}
	g.Index()
	return &g
}

func TestFindSettlesANameOrGivesCandidates(t *testing.T) {
	g := shop(t)
	for _, c := range []struct{ name, only, want string }{
		{"model.shop.orders", "", "model.shop.orders"},
		{" REVENUE ", "", "model.shop.revenue"},
		{"raw.orders", "", "source.shop.raw.orders"},
		{"source:raw.orders", "", "source.shop.raw.orders"},
		{"models/orders.sql", "", "model.shop.orders"},
		{"orders", "source", "source.shop.raw.orders"},
		{"people", "", "model.shop.people.v2"},
		{"people.v1", "", "model.shop.people.v1"},
		{"people_v1", "", "model.shop.people.v1"},
		{"people.v3", "", "no_match: Near names: model.shop.people.v1, model.shop.people.v2."},
		{"orders", "", "invalid_params: Use one of: source.shop.raw.orders, model.shop.orders."},
		{"revenu", "model", "no_match: Near names: model.shop.revenue."},
		{"odrer_items", "", "no_match: Near names: model.shop.order_items."},
		{"raw", "", "no_match: Near names: source.shop.raw.orders."},
		{"cents", "model", "invalid_params: "},
		{"repeat", "", "no_match: dbt_search finds nodes by their words."},
		{"old", "", "no_match: Its config has `enabled: false` for this target and these vars."},
	} {
		var got string
		n, err := g.Find(c.name, strings.Fields(c.only)...)
		if e, ok := errors.AsType[*fault.Error](err); ok {
			got = fmt.Sprintf("%s: %s", e.Code, e.Hint)
		} else {
			got = n.ID
		}
		if got != c.want {
			t.Errorf("Find(%q, %q) = %q, want %q", c.name, c.only, got, c.want)
		}
	}
}

func TestSearchRanksAndSaysWhatMatched(t *testing.T) {
	g := shop(t)
	for query, want := range map[string][]string{
		"orders":             {"model.shop.orders: name", "source.shop.raw.orders: name", "model.shop.order_items: name", "model.shop.revenue: description", "test.shop.unique_orders_id.1: name"},
		"Order items":        {"model.shop.order_items: name"},
		"what is tax by day": {"model.shop.revenue: description", "model.shop.orders: description of column amount, sql"},
		"finance":            {"model.shop.order_items: tag finance"},
		"amount":             {"model.shop.orders: column amount"},
		"people":             {"model.shop.people.v2: name"},
		"*":                  {"model.shop.orders: "},
		"nowhere":            nil,
	} {
		var got []string
		for _, hit := range g.Search(Words(query)) {
			got = append(got, hit.ID+": "+strings.Join(hit.Matched(Words(query)), ", "))
		}
		if len(got) < len(want) || !slices.Equal(got[:len(want)], want) || want == nil && got != nil {
			t.Errorf("%q gives %q, want it to begin %q", query, got, want)
		}
	}
}

func TestAGeneratedTestComesLastUnlessTheQueryIsItsName(t *testing.T) {
	g := shop(t)
	if hits := g.Search(Words("unique orders")); hits[0].ID != "model.shop.orders" || hits[len(hits)-1].Check == "" {
		t.Errorf("the hits run from %s to %s", hits[0].ID, hits[len(hits)-1].ID)
	}
	if first := g.Search(Words("unique orders id"))[0]; first.Check == "" {
		t.Errorf("its own name finds %s first", first.ID)
	}
}

func TestTreeHasEachNodeOnceAndEveryEdge(t *testing.T) {
	n, _ := shop(t).Find("model.shop.orders")
	const want = `model.shop.orders
Upstream:
└─ source.shop.raw.orders
Downstream:
├─ model.shop.order_items
└─ model.shop.revenue (also reads model.shop.order_items)
`
	if got := n.Lineage(Both, 9, 9).Tree(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAMacroLeadsToItsCallers(t *testing.T) {
	n, _ := shop(t).Find("cents")
	l := n.Lineage(Downstream, 1, 9)
	if want := []Edge{{Ref{UniqueID: n.ID}, Ref{UniqueID: "model.shop.orders"}}}; !slices.Equal(l.Edges, want) || l.Omitted != 2 {
		t.Errorf("got %+v, want the edges %v and 2 omitted", l, want)
	}
}

func TestLineageAccountsForEveryNodeOfAnyGraph(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var g Graph
		for i := range 12 { // with cycles, loops and ids that lead nowhere
			g.Nodes = append(g.Nodes, &Node{ID: fmt.Sprint(i), ParentIDs: []string{fmt.Sprint(random.IntN(20)), fmt.Sprint(random.IntN(20))}})
		}
		g.Index()
		reached := map[*Node]bool{}
		var visit func(*Node)
		visit = func(n *Node) {
			if !reached[n] {
				reached[n] = true
				for _, parent := range n.Parents {
					visit(parent)
				}
			}
		}
		visit(g.Nodes[0])

		limit := 1 + random.IntN(12)
		l := g.Nodes[0].Lineage(Upstream, 1+random.IntN(6), limit)
		if len(l.Refs) > limit || len(l.Refs)+l.Omitted != len(reached) {
			t.Fatalf("%+v, with limit %d, does not account for %d nodes", l, limit, len(reached))
		}
		for _, e := range l.Edges {
			if !slices.Contains(l.Refs, e.From) || !slices.Contains(l.Refs, e.To) {
				t.Fatalf("the edge %v leaves %v", e, l.Refs)
			}
		}
		if upstream, _, _ := strings.Cut(l.Tree(), "Downstream:"); strings.Count(upstream, "─ ") != len(l.Refs)-1 {
			t.Fatalf("%v is drawn as\n%s", l.Refs, upstream)
		}
	}
}

func TestNamesStayTextInMermaid(t *testing.T) {
	a, b := Ref{"end", ""}, Ref{"m", "x\"]\nclick n0 <b>#1;"}
	const want = `flowchart LR
  n0["end"]
  n1["m.x#34;#93;#10;click n0 #60;b#62;#35;1#59;"]
  n0 --> n1
  %% #123;init#125;#10;a
`
	if got := (Lineage{Refs: []Ref{a, b}, Edges: []Edge{{a, b}}}).Mermaid([]string{"{init}\na"}); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
