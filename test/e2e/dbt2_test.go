//go:build dbt2

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// These tests are of what only dbt 2 has. `make test-matrix` gives them its image.

var public = flag.String("public", "", "The folder of the public projects.")

func TestDBT2AgreesWithPlainDBT(t *testing.T) {
	for name, layOut := range map[string]func(*testing.T) *project{
		"the example": newExample,
		"jaffle_shop_duckdb": func(t *testing.T) *project {
			p := newProject(t, nil)
			p.Must(os.CopyFS(p.Dir, os.DirFS(filepath.Join(*public, "jaffle_shop_duckdb"))))
			p.prepare("modern", p.Dir)
			return p
		},
		"jaffle-shop": func(t *testing.T) *project {
			p := newProject(t, nil)
			p.prepare("jaffle", *public, p.Dir)
			p.Write("packages.yml", "packages: [{local: dbt_packages/dbt_utils}]")
			p.Edit("dbt_project.yml", "var('load_source_data', false)", "true")
			p.prepare("modern", p.Dir)
			return p
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkAgainstPlainDBT(t, layOut(t), layOut(t))
		})
	}
}

// prepare runs one of test/review's programs, which lay the public projects out.
func (p *project) prepare(module string, args ...string) {
	cmd := p.Program(harness.InRepository(".tools/venv/bin/python"), append([]string{"-m", "proof." + module}, args...)...)
	cmd.Dir = harness.InRepository("test/review")
	p.MustRun(cmd)
}

func checkAgainstPlainDBT(t *testing.T, ours, plain *project) {
	// A source of jaffle-shop is a seed's table, which dbt doesn't know to load first.
	plain.mustStock([]string{"seed"}, []string{"build"})
	var run struct {
		Results []struct {
			UniqueID string `json:"unique_id"`
			Status   string
		}
	}
	want, got := map[string]string{}, map[string]string{}
	plain.Must(json.Unmarshal([]byte(plain.Read("target/run_results.json")), &run))
	nodes := stockNodes(t, plain.Dir)
	for _, r := range run.Results {
		if nodes[r.UniqueID].Config.Materialized != "ephemeral" {
			want[r.UniqueID] = r.Status
		}
	}
	ours.job("seed").mustSucceed()
	built := strings.Trim(ours.job("build").mustSucceed().field("artifacts"), `"`)
	run.Results = nil
	ours.Must(json.Unmarshal([]byte(ours.Read(filepath.Join(built, "run_results.json"))), &run))
	for _, r := range run.Results {
		if nodes[r.UniqueID].Config.Materialized != "ephemeral" {
			got[r.UniqueID] = r.Status
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got) < 20 {
		t.Errorf("build, of %d nodes (-plain +dbtbox):\n%s", len(got), diff)
	}

	c, theirs := ours.serve(), plain.serve()
	var models []string
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		if node := nodes[id]; node.ResourceType == "model" && node.Config.Materialized != "ephemeral" && !strings.Contains(node.Path, "filler") {
			models = append(models, id[strings.LastIndex(id, ".")+1:])
		}
	}
	for _, model := range models {
		rows := args{"sql": fmt.Sprintf("select count(*), sum(hash(t)) from {{ ref('%s') }} t", model)}
		if got, want := c.call(t, "dbt_show", rows).mustSucceed().field("rows"), theirs.call(t, "dbt_show", rows).mustSucceed().field("rows"); got != want {
			t.Errorf("the table of %s has %s, want %s", model, got, want)
		}
	}

	first, last := models[0], models[len(models)-1]
	for _, selection := range []string{"", first, "+" + last, last + "+", "1+" + last, "config.materialized:view", "test_type:generic", "path:models"} {
		command := strings.Fields("ls --quiet --output selector")
		if selection != "" {
			command = append(command, "--select", selection)
		}
		want, got := strings.Fields(plain.mustStock(command)[0]), strings.Fields(ours.CLI(command...).Stdout)
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" || len(got) == 0 {
			t.Errorf("%s, of %d nodes (-plain +dbtbox):\n%s", command, len(got), diff)
		}
	}

	plain.mustStock([]string{"compile"})
	all := filepath.Join(ours.Root, "all")
	ours.job("compile", "--target-path", filepath.Join(all, "target")).mustSucceed()
	nodes = stockNodes(t, plain.Dir)
	if diff := cmp.Diff(nodes, stockNodes(t, all)); diff != "" {
		t.Errorf("compile (-plain +dbtbox):\n%s", diff)
	}
	for id, node := range nodes {
		var compiled struct{ Nodes []struct{ SQL string } }
		if node.ResourceType == "model" && !strings.Contains(node.Path, "filler") {
			c.call(t, "dbt_compile", args{"models": id[strings.LastIndex(id, ".")+1:] + ",resource_type:model"}).mustSucceed().decode(&compiled)
			if len(compiled.Nodes) != 1 || compiled.Nodes[0].SQL != node.SQL {
				t.Errorf("%s:\n got %v\nwant %s", id, compiled.Nodes, node.SQL)
			}
		}
	}
}

func TestDBT2RendersTemplatesOnTheTablesThatABuildWouldLeave(t *testing.T) {
	for _, warehouse := range []string{"DuckDB", "Postgres"} {
		t.Run(warehouse, func(t *testing.T) {
			t.Parallel()
			p := tiny(t, "../warehouse.duckdb", "{{ config(materialized='table') }} select 1 as a, 1.50::numeric(4, 2) as b")
			if warehouse == "Postgres" {
				p.onPostgres("tiny")
			}
			p.Write("macros/names.sql", `{% macro names(of) %}{{ return(adapter.get_columns_in_relation(of) | map(attribute='name') | join(' ')) }}{% endmacro %}`)
			p.Write("models/passing.sql", "{{ config(materialized='ephemeral') }} select a from {{ ref('m') }}")
			p.Write("models/asks.sql", `{% set row = run_query("select sum(a) + 1, max(b) * 2, date '2025-01-02' from " ~ ref('m')).rows[0] if execute else [0, 0, 0] %}
				select '{{ names(ref('m')) }}' as names, {{ row[0] + 1 }} as n, '{{ row[1] }} {{ row[2] }}' as said, {{ load_relation(ref('m')) is not none }} as there
				from {{ ref('passing') }}`)
			p.Write("models/grows.sql", "{{ config(materialized='incremental') }} select a, {{ is_incremental() }} as again from {{ ref('m') }}")
			c := p.serve()
			want := func(arguments args, rows string) {
				t.Helper()
				if r := c.call(t, "dbt_show", arguments).mustSucceed(); r.field("rows") != rows || !slices.Contains([]string{"", "[]"}, r.field("not_inlined")) {
					t.Errorf("%v: want %s, got %s", arguments, rows, r.raw)
				}
			}
			if warehouse == "Postgres" && os.Getenv("DBTBOX_IMAGE_DBT_VERSION") == "2.0.0rc196" {
				c.call(t, "dbt_show", args{"models": "asks"}).mustFail("dbt_error", "get_columns_in_relation")
				return
			}
			want(args{"models": "asks", "as_if_built": true}, `[["a b",3,"3.00 2025-01-02",true]]`)
			p.job("build").mustSucceed()
			want(args{"sql": "select * from {{ ref('asks') }}"}, `[["a b",3,"3.00 2025-01-02",true]]`)
			want(args{"models": "grows"}, "[[1,true]]")

			p.Edit("models/m.sql", "1 as a", "5 as a, 0 as c")
			want(args{"models": "asks"}, `[["a b",3,"3.00 2025-01-02",true]]`)
			want(args{"models": "asks", "as_if_built": true}, `[["a c b",7,"3.00 2025-01-02",true]]`)
			want(args{"models": "grows", "as_if_built": true}, "[[5,false]]")
			wantPhrases(t, c.call(t, "dbt_lineage", args{"node": "grows", "column": "a"}).mustSucceed().raw, "model.tiny.m")
		})
	}
}

func TestDBT2IsNotTrustedWhereItsRecordsFallShort(t *testing.T) {
	t.Parallel()
	p := tiny(t, "../warehouse.duckdb", "select {{ outer() }} as n")
	p.Write("macros/both.sql", "{% macro outer() %}{{ inner() }}{% endmacro %} {% macro inner() %}1{% endmacro %}")
	p.Write("models/other.sql", "select 1 as n")
	p.commit()
	c := p.serve()
	// Its manifest doesn't say that one macro calls the other.
	p.Edit("macros/both.sql", "%}1{%", "%}2{%")
	wantPhrases(t, c.call(t, "dbt_impact", nil).mustSucceed().field("changed"), `"reason":"macro"`, "model.tiny.m")

	// Its manifest names a table for a source that it reads from a file.
	p.Write("data/far.csv", "n\n8\n")
	p.Write("models/far.yml", `sources: [{name: files, config: {meta: {external_location: "data/{name}.csv"}}, tables: [{name: far}]}]`)
	wantPhrases(t, c.call(t, "dbt_show", args{"models": "source:files.far"}).mustSucceed().field("rows"), "[[8]]")
	wantPhrases(t, c.call(t, "dbt_profile", args{"node": "files.far"}).mustSucceed().field("row_count"), "1")

	// A template with only refs needs no run of dbt, unless the project has its own ref().
	const plain = `select '{{ ref("other") }}' as name`
	if got, want := c.call(t, "dbt_show", args{"sql": plain}).field("rows"), c.call(t, "dbt_show", args{"sql": plain + "{# by dbt #}"}).mustSucceed().field("rows"); got != want {
		t.Errorf("got %s, and by dbt %s", got, want)
	}
	p.Write("macros/ref.sql", "{% macro ref(name) %}{{ return(builtins.ref(name).include(database=false)) }}{% endmacro %}")
	if rows := c.call(t, "dbt_show", args{"sql": plain}).mustSucceed().field("rows"); rows != `[["\"main\".\"other\""]]` {
		t.Errorf("with the project's own ref: %s", rows)
	}
}

// Only a large project's runs start from dbt's cache.
func TestDBT2GivesFromItsCacheWhatItWouldFromScratch(t *testing.T) {
	t.Parallel()
	layOut := func() *project {
		p := newExample(t)
		for i := range 200 {
			p.Write(fmt.Sprintf("models/filler/f%d.sql", i), "select 1 as id")
		}
		p.Write("models/counts.sql", "select {{ graph.nodes | length if execute else 0 }} as n")
		return p
	}
	ours, plain := layOut(), layOut()
	checkAgainstPlainDBT(t, ours, plain)
	c := ours.serve()
	wantPhrases(t, c.call(t, "dbt_compile", args{"models": "rides", "vars": "long_ride_minutes: 777"}).mustSucceed().raw, "777")
	for n := range 3 {
		sql := fmt.Sprintf("select {{ %d }} as n from {{ ref('int_ride_fares') }} limit 1", n)
		wantPhrases(t, c.call(t, "dbt_show", args{"sql": sql}).mustSucceed().field("rows"), fmt.Sprintf("[[%d]]", n))
	}
}

func TestDBT2ReadsWhatOnlyItAccepts(t *testing.T) {
	t.Parallel()
	p := tiny(t, "../warehouse.duckdb", "select 1 as id, 10 as amount, date '2025-01-02' as sold_on union all select 2, 5, date '2025-01-03'")
	p.Write("dbt_project.yml", "\ufeff"+strings.ReplaceAll(p.Read("dbt_project.yml")+
		"require-dbt-version: '>=2.0.0'\nmodels: {+static_analysis: 'off'}\non-run-start:\n  - select 1\n", "\n", "\r\n"))
	p.Write("models/days.sql", "select date '2025-01-02' as date_day union all select date '2025-01-03'")
	p.Write("models/m.yml", `models:
  - {name: days, time_spine: {standard_granularity_column: date_day}, columns: [{name: date_day, granularity: day}]}
  - name: m
    semantic_model: {enabled: true}
    agg_time_dimension: sold_on
    columns:
      - {name: id, entity: {type: primary, name: sale}}
      - {name: sold_on, granularity: day, dimension: {type: time}}
    metrics:
      - {name: sales, label: Sales, type: simple, agg: sum, expr: amount}
`)
	p.Write("dbt_packages/kit/dbt_project.yml", "name: kit\non-run-end: ['create table if not exists hooked as select 1']\n")
	p.Write("dbt_packages/kit/macros/one.sql", "{% macro one() %}1{% endmacro %}")
	p.Write("dbt_packages/kit/models/theirs.sql", "select {{ kit.one() }} as n")
	p.Write("dbt_packages/kit/seeds/kept.csv", "N,Full Name\n4,a\n")
	p.Write("packages.yml", "packages: [{package: acme/kit, version: 1.0.0}]")
	wantPhrases(t, p.job("show", "--as-if-built", "--inline", "select {{ kit.one() }} + t.n + k.n from {{ ref('theirs') }} t, {{ ref('kept') }} k").
		mustSucceed().field("rows"), "[[6]]")
	foreseen := p.job("show", "-s", "kept").mustSucceed().field("columns")
	p.job("build").mustSucceed()
	if built := p.job("show", "--inline", "from kept").mustSucceed().field("columns"); built != foreseen {
		t.Errorf("the seed was previewed with %s, and built with %s", foreseen, built)
	}
	p.job("docs", "generate", "--static", "--target-path", p.Root+"/site").mustSucceed()
	wantPhrases(t, p.Read(p.Root+"/site/static_index.html"), "model.tiny.days", `"DATE"`)
	c := p.serve()
	wantPhrases(t, c.call(t, "dbt_query_metrics", args{"metrics": "sales"}).mustSucceed().field("rows"), "15")
	wantPhrases(t, c.call(t, "dbt_compile", args{"sql": "{{ 1 + 1 }}"}).mustSucceed().field("nodes"), `"sql":"2"`)

	debugged := c.call(t, "dbt_debug", nil).mustSucceed()
	wantPhrases(t, debugged.field("versions"), fmt.Sprintf(`"dbt":%q`, os.Getenv("DBTBOX_IMAGE_DBT_VERSION")))
	wantPhrases(t, debugged.field("limits"), "no Python model on DuckDB")
	p.Write("models/py.py", "def model(dbt, session):\n    return session.sql('select 1')\n")
	p.job("run", "-s", "py").mustFail("dbt_error", "no Python model on DuckDB")
}

func TestDBT2ReviewsAUnitTestWithEachSidesOwnCode(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	p.Write("analyses/few.sql", "select {{ 1 + 1 }} as n")
	p.Write("selectors.yml", p.Read("selectors.yml")+"  - {name: edited, default: true, definition: {method: state, value: modified}}\n")
	p.commit()
	p.Edit("models/marts/station_activity.sql", "arrivals - departures", "arrivals + departures")
	c := p.serve()
	reviewed := c.call(t, "dbt_review", args{"base": "HEAD"}).mustFail("tests_failed", "unused_station_counts_zero")
	if reviewed.field("already_failing") != "[]" {
		t.Errorf("got %s", reviewed.raw)
	}
	if ids := c.call(t, "dbt_ls", args{"resource_type": "model"}).mustSucceed().ids("nodes"); !slices.Equal(ids, []string{"model.bikeshare.station_activity"}) {
		t.Errorf("the default selector gives %v", ids)
	}
	wantPhrases(t, c.call(t, "dbt_show", args{"models": "few"}).mustSucceed().field("rows"), "[[2]]")
	c.call(t, "dbt_show", args{"sql": "select * from {{ ref('int_ride_fares') }};", "as_if_built": true}).mustSucceed()

	p.git("git checkout .")
	p.Write("models/grows.sql", "{{ config(materialized='incremental') }} select 1 as n")
	p.Write("models/grows.yml", "unit_tests: [{name: is_one, model: grows, given: [], overrides: {macros: {is_incremental: false}}, expect: {rows: [{n: 1}]}}]")
	wantPhrases(t, c.call(t, "dbt_review", args{"base": "HEAD", "models": "grows"}).mustSucceed().field("unchecked"), "needs the model's table")
	p.job("build", "-s", "grows").mustFail("dbt_error", "needs the model's table")
}

func TestDBT2RetriesInTheSameTargetWithTheSameVars(t *testing.T) {
	t.Parallel()
	p := tiny(t, "../warehouse.duckdb", "{{ config(materialized='table') }} select {{ var('n', 0) }} as n from nowhere")
	p.Write("models/fine.sql", "select 1 as n")
	p.job("build", "--vars", "n: 7").mustFail("dbt_error", "nowhere")
	p.Edit("models/m.sql", " from nowhere", "")
	if ids := p.job("retry").mustSucceed().ids("results"); !slices.Equal(ids, []string{"model.tiny.m"}) {
		t.Errorf("retried %v", ids)
	}
	wantPhrases(t, p.job("show", "--inline", "select n from m").mustSucceed().field("rows"), "[[7]]")
	if ids := p.job("retry").mustSucceed().ids("results"); len(ids) != 0 {
		t.Errorf("with nothing left to do, retried %v", ids)
	}
}
