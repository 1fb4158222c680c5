//go:build adapters

package e2e

import (
	"strings"
	"testing"
)

// newWarehouseProject is newRemoteProject, with something for every tool to work on. Its SQL is in
// every warehouse's dialect.
func newWarehouseProject(t *testing.T, targets ...string) *project {
	p := newRemoteProject(t, targets...)
	p.Write("seeds/notes.csv", "id,note\n1,plain\n")
	p.Write("models/noted.sql", "{{ config(materialized='table') }} select id, note from {{ ref('notes') }}")
	p.Write("models/loads.sql", "{{ config(materialized='table') }} select cast('2024-02-03 04:05:06' as timestamp) as loaded")
	p.Write("models/more.yml", `
sources:
  - name: raw
    schema: "{{ target.schema }}"
    tables: [{name: loads, config: {loaded_at_field: loaded, freshness: {warn_after: {count: 1, period: day}}}}]
unit_tests:
  - name: adds_up
    model: totals
    given: [{input: "ref('orders')", rows: [{id: 1, amount: 2}, {id: 2, amount: 3}]}]
    expect: {rows: [{total: 5}]}
`)
	return p
}

// buildTables leaves out the unit test, whose temporary table not every emulator has.
func (p *project) buildTables() {
	p.t.Helper()
	p.job("build", "--exclude", "test_type:unit").mustSucceed()
}

// abilities are those in which warehouses differ.
type abilities struct {
	secondCheck bool // debug can try the warehouse's own check
	stamps      bool // a table that dbtbox built is known to be current
	// BigQuery takes a name in GROUP BY for the select's alias first. Its emulator does not, and a cumulative metric needs that.
	ambiguousAliases bool
}

// checkEveryTool runs each tool that reads data on a built warehouse project, and tries each way
// to send a write. It leaves the project edited.
func checkEveryTool(t *testing.T, p *project, agent *client, can abilities) {
	t.Helper()
	// Warehouses differ in the case of names, and in whether a sum is an integer.
	plain := strings.NewReplacer(`"`, "", `\\`, `\`)
	want := func(tool string, arguments args, field string, phrases ...string) {
		t.Helper()
		r := agent.call(t, tool, arguments)
		for _, phrase := range phrases {
			if !strings.Contains(strings.ToLower(plain.Replace(r.field(field))), phrase) {
				t.Errorf("%s %v: %s lacks %s: %s", tool, arguments, field, phrase, r.raw)
			}
		}
	}
	want("dbt_show", args{"sql": "select * from {{ ref('orders') }} order by id", "limit": 1}, "rows", "[[1,10]]")
	want("dbt_show", args{"sql": "select '100%' as a, '%s' as b; -- the end"}, "rows", "[[100%,%s]]")
	want("dbt_compile", args{"models": "asks"}, "nodes", "select 7 as n")
	want("dbt_test", nil, "counts", "{pass:2}")
	want("dbt_freshness", nil, "results", "status:warn", "2024-02-03t04:05:06")
	want("dbt_describe", args{"node": "orders"}, "node", "{name:amount,type:")
	want("dbt_codegen", args{"kind": "source_yaml", "schema": "s", "tables": "orders"}, "text", "name: amount", "data_type: ")
	want("dbt_codegen", args{"kind": "model_yaml", "node": "totals"}, "text", "name: total", "data_type: ")
	want("dbt_debug", nil, "enforcement", "second container")
	want("dbt_debug", nil, "guard", map[bool]string{true: "each refused", false: "no other check"}[can.secondCheck])
	want("dbt_show", args{"models": "totals", "as_if_built": true}, map[bool]string{true: "trusted", false: "inlined"}[can.stamps], "model.shop.orders")

	p.Edit("models/orders.sql", "10 as amount", "100 as amount")
	p.Edit("seeds/notes.csv", "plain", `it's a \ b\n`)
	want("dbt_show", args{"models": "totals"}, "rows", "[[15]]")
	want("dbt_show", args{"models": "totals", "as_if_built": true}, "rows", "[[105]]")
	want("dbt_show", args{"models": "noted", "as_if_built": true}, "rows", `[[1,it's a \ b\n]]`)
	want("dbt_test", args{"as_if_built": true}, "counts", "{pass:2}")
	want("dbt_diff", args{"models": "orders"}, "diffs", "changed:1,", "columns_changed:{amount:1}", "amount:100")
	want("dbt_diff", args{"models": "totals"}, "diffs", "added:1,", "total:105")
	p.Edit("models/more.yml", "total: 5", "total: 6")
	want("dbt_test", args{"models": "totals"}, "counts", "{fail:1}")

	show := func(sql string) result { return agent.call(t, "dbt_show", args{"sql": sql}) }
	if r := show("select nope from {{ ref('orders') }}").mustFail("dbt_error"); !strings.Contains(strings.ToLower(r.Error.Message), "nope") {
		t.Errorf("the warehouse's error is lost: %s", r.raw)
	}
	for _, sql := range []string{
		"drop table {{ ref('orders') }}",
		"select 1; delete from {{ ref('orders') }} where true",
		"{% do run_query('create table ' ~ ref('orders').incorporate(path={'identifier': 'x'}) ~ ' as select 1 as a') %} select 1",
		"{% do adapter.execute('truncate table ' ~ ref('orders')) %} select 1",
		"{% do adapter.drop_relation(ref('orders').incorporate(type='table')) %} select 1",
	} {
		show(sql).mustFail("dbt_error", "dbtbox refused")
	}
	want("dbt_show", args{"sql": "select count(*) as n from {{ ref('orders') }}"}, "rows", "[[2]]")

	want("dbt_profile", args{"node": "orders"}, "columns", "distinct:2,max:10,min:5,name:amount,nulls:0,top:[{count:1,value:5},{count:1,value:10}]")
	want("dbt_profile", args{"node": "noted", "columns": "note", "as_if_built": true}, "columns", `top:[{count:1,value:it's a \ b\n}]`)
	want("dbt_profile", args{"node": "raw.loads"}, "columns", "max:2024-02-03t04:05:06")
	if onDBT2 { // which reads metrics only in their newer YAML
		return
	}
	p.Write("models/days.sql", "select cast('2024-02-03' as date) as date_day union all select cast('2024-02-04' as date)")
	p.Write("models/metrics.yml", semanticLayer)
	want("dbt_query_metrics", args{"metrics": "sales,mean", "where": "{{ Entity('sale') }} > 0"}, "rows", "[[15,7.5]]")
	byMonth := args{"metrics": "sales,so_far", "group_by": "metric_time__month", "end_time": "2024-02-29", "as_if_built": true}
	if can.ambiguousAliases {
		byMonth["metrics"] = "sales"
	}
	want("dbt_query_metrics", byMonth, "rows", "[[2024-02-01", ",105]]")
}

const semanticLayer = `
models:
  - {name: days, time_spine: {standard_granularity_column: date_day}, columns: [{name: date_day, granularity: day}]}
semantic_models:
  - name: sales
    model: ref('orders')
    defaults: {agg_time_dimension: sold_on}
    entities: [{name: sale, type: primary, expr: id}]
    dimensions: [{name: sold_on, type: time, expr: "cast('2024-02-03' as date)", type_params: {time_granularity: day}}]
    measures: [{name: sales, agg: sum, expr: amount, create_metric: true}, {name: sold, agg: count, expr: id, create_metric: true}]
metrics:
  - {name: mean, label: Mean, type: ratio, type_params: {numerator: sales, denominator: sold}}
  - {name: so_far, label: So far, type: cumulative, type_params: {measure: sales}}
`
