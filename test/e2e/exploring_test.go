package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// describedColumns returns each column of a description as "name type".
func describedColumns(r result) (columns []string) {
	r.t.Helper()
	var described struct {
		Node struct{ Columns []struct{ Name, Type string } }
	}
	r.mustSucceed().decode(&described)
	for _, c := range described.Node.Columns {
		columns = append(columns, strings.TrimSpace(c.Name+" "+c.Type))
	}
	return columns
}

// tracedColumns returns each column of a lineage as "model.column".
func tracedColumns(r result) (columns []string) {
	r.t.Helper()
	var traced struct {
		Columns []struct {
			UniqueID string `json:"unique_id"`
			Column   string
		}
	}
	r.mustSucceed().decode(&traced)
	for _, c := range traced.Columns {
		columns = append(columns, c.UniqueID[strings.LastIndex(c.UniqueID, ".")+1:]+"."+c.Column)
	}
	return columns
}

func wantAmong(t *testing.T, got []string, want ...string) {
	t.Helper()
	for _, item := range want {
		if !slices.Contains(got, item) {
			t.Errorf("%q is not among %q", item, got)
		}
	}
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func TestExploringAnswersFromTheCurrentFiles(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.Edit("models/marts/rides.sql", "fares.bike_id,", "fares.bike_id as cycle_id,")
	c := p.serve()

	r := c.call(t, "dbt_describe", args{"node": "rides", "sql": true})
	wantAmong(t, describedColumns(r), "fare DECIMAL(10,2)", "start_station_name VARCHAR")
	wantPhrases(t, r.text, "adds [cycle_id] and drops [bike_id]", "not_null,unique", "children: model.bikeshare.station_activity", "cents_to_euros(")

	for _, call := range []struct {
		tool string
		args args
		want string
	}{
		{"dbt_search", args{"query": "cycle_id"}, "model.bikeshare.rides\tsql"},
		{"dbt_lineage", args{"node": "rides", "direction": "downstream", "depth": 1}, "└─ model.bikeshare.station_activity\n1 more nodes"},
		{"dbt_lineage", args{"node": "stg_plans", "mermaid": true}, "flowchart LR\n  n0[\"model.bikeshare.stg_plans\"]"},
		{"dbt_describe", args{"node": "operations.raw_rides", "offline": true}, "1 column(s), from the yaml"},
		{"dbt_describe", args{"node": "cents_to_euros"}, "children: model.bikeshare.daily_revenue, model.bikeshare.rides"},
	} {
		r := c.call(t, call.tool, call.args).mustSucceed()
		if wantPhrases(t, r.text, call.want); !r.Cached {
			t.Errorf("%s %v used a container", call.tool, call.args)
		}
	}
	c.call(t, "dbt_describe", args{"node": "raw_rides"}).mustFail("invalid_params", "seed.bikeshare.raw_rides, source.bikeshare.operations.raw_rides")
	c.call(t, "dbt_lineage", args{"node": "ridse"}).mustFail("no_match", "model.bikeshare.rides")
	c.call(t, "dbt_lineage", args{"node": "rides", "column": "bike_id"}).mustFail("no_match", "cycle_id")

	r = c.call(t, "dbt_lineage", args{"node": "int_ride_fares", "column": "FARE_CENTS"})
	wantAmong(t, tracedColumns(r), "raw_rides.ended_at", "raw_plans.per_minute_cents", "rides.fare", "daily_revenue.revenue")
	if got := r.field("unresolved"); got != "[]" {
		t.Errorf("unresolved = %s", got)
	}
}

func TestExploringCarriesOnWithTheWarehouseDown(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	p.Env = append(p.Env, "DBTBOX_PROFILES_DIR="+p.Home)
	p.Write(filepath.Join(p.Home, "profiles.yml"), "bikeshare: {target: dev, outputs: {dev: {type: postgres, host: 127.0.0.1, port: "+
		fmt.Sprint(hangingUpPort(t))+", user: u, password: p, dbname: d, schema: s}}}")
	// No seed fills the sources now, so only the warehouse knows their columns.
	p.Edit("models/staging/_sources.yml", "{{ target.schema }}", "loaded")
	c := p.serve()

	r := c.call(t, "dbt_describe", args{"node": "rides"})
	wantAmong(t, describedColumns(r), "fare", "start_station_name")
	wantPhrases(t, r.text, "The warehouse is unavailable")
	r = c.call(t, "dbt_lineage", args{"node": "rides", "column": "fare", "direction": "upstream"})
	wantAmong(t, tracedColumns(r), "raw_rides.ended_at")
	wantPhrases(t, r.text, "The warehouse is unavailable")
}

// hangingUpPort returns a loopback port at which every connection is closed at once.
func hangingUpPort(t *testing.T) int {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// awkwardTable has names that mean something to SQL, to YAML or to Jinja.
const awkwardTable = `create table "Odd's Table" as select 1 as "order", 2 as "Mixed Case", 3 as "{{ 1 + 1 }}", 4 as "yes",
	5 as "a""b\c", 6 as "# x: y", 7 as "=", 8 as "2024-01-01", 9 as "größe", 10 as "{% it's", 11 as plain`

var awkwardColumns = []string{"order", "Mixed Case", "{{ 1 + 1 }}", "yes", `a"b\c`, "# x: y", "=", "2024-01-01", "größe", "{% it's", "plain"}

// checkDrafts saves each kind of draft of awkwardTable, and has dbt read it back.
func checkDrafts(t *testing.T, p *project, c *client, schema, integer string) {
	t.Helper()
	save := func(arguments args) {
		var draft struct{ Text, Path string }
		c.call(t, "dbt_codegen", arguments).mustSucceed().decode(&draft)
		p.Write(draft.Path, draft.Text)
		t.Logf("%s:\n%s", draft.Path, draft.Text)
	}
	save(args{"kind": "source_yaml", "schema": schema, "tables": "odd's table"})
	save(args{"kind": "staging_model", "node": schema + ".Odd's Table"})
	staged := "stg_" + schema + "__odd_s_table"
	save(args{"kind": "model_yaml", "node": staged})

	var want []string
	for _, name := range awkwardColumns {
		want = append(want, name+" "+integer)
	}
	for _, node := range []string{staged, schema + ".Odd's Table"} {
		if got := describedColumns(c.call(t, "dbt_describe", args{"node": node, "offline": true})); !slices.Equal(got, want) {
			t.Errorf("dbt reads the columns of %s as %q, want %q", node, got, want)
		}
	}
}

func TestDraftsParseInDBTWhateverTheNames(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{
		"dbt_project.yml": "name: odd\nprofile: odd\n",
		"profiles.yml":    "odd: {target: dev, outputs: {dev: {type: duckdb, path: odd.duckdb}}}",
		"macros/load.sql": "{% macro load() %}{% call statement('load') %}{% raw %}" + awkwardTable + byDBT("; commit", "") + "{% endraw %}{% endcall %}{% endmacro %}",
	})
	p.job("run-operation", "load").mustSucceed()
	checkDrafts(t, p, p.serve(), "main", "INTEGER")
}

func TestResourcesAndPromptsAreJobsOfTheNamedProject(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	other := filepath.Join(p.Root, "other one", "project")
	p.Must(os.CopyFS(other, os.DirFS(harness.InRepository("examples/bikeshare"))))
	p.Write(filepath.Join(other, "models/only_here.sql"), "-- The other project's.\nselect {{ 6 * 7 }} as answer")
	p.Env = append(p.Env, "DBTBOX_POOL_SIZE=0")
	c := p.serve("serve", "--project-dir", p.Dir, "--project-dir", other)
	const name, base = "other one/project", "dbt://projects/other%20one%2Fproject"
	ctx := t.Context()

	listed, err := c.ListResources(ctx, nil)
	p.Must(err)
	if len(listed.Resources) != 2 || !slices.ContainsFunc(listed.Resources, func(r *sdk.Resource) bool { return r.URI == base+"/overview" }) {
		t.Fatalf("the resources are %+v", listed.Resources)
	}
	for path, want := range map[string]string{
		"/overview":                 "model.bikeshare.only_here",
		"/nodes/cents_to_euros":     "{% macro cents_to_euros",
		"/nodes/only_here/compiled": "select 42 as answer",
	} {
		read, err := c.ReadResource(ctx, &sdk.ReadResourceParams{URI: base + path})
		p.Must(err)
		if wantPhrases(t, read.Contents[0].Text, want); read.CacheScope != "private" {
			t.Errorf("the cacheScope of %s is %q", path, read.CacheScope)
		}
	}
	for uri, want := range map[string]string{
		base + "/nodes/only_her":            "Near names: model.bikeshare.only_here",
		"dbt://projects/%2Fetc/nodes/rides": "Error (denied)",
	} {
		_, err := c.ReadResource(ctx, &sdk.ReadResourceParams{URI: uri})
		wantPhrases(t, fmt.Sprint(err), want)
	}

	template := &sdk.CompleteReference{Type: "ref/resource", URI: "dbt://projects/{project}/nodes/{node}"}
	for _, ask := range []struct {
		ref                   *sdk.CompleteReference
		argument, typed, want string
	}{
		{template, "project", "oth", name},
		{template, "node", "only_", "only_here"},
		{template, "node", "raw_ri", "seed.bikeshare.raw_rides source.bikeshare.operations.raw_rides"},
		{&sdk.CompleteReference{Type: "ref/prompt", Name: "explain_model"}, "model", "stat", "station_activity stg_stations"},
	} {
		got, err := c.Complete(ctx, &sdk.CompleteParams{
			Ref: ask.ref, Argument: sdk.CompleteParamsArgument{Name: ask.argument, Value: ask.typed},
			Context: &sdk.CompleteContext{Arguments: map[string]string{"project": name}},
		})
		p.Must(err)
		if slices.Sort(got.Completion.Values); strings.Join(got.Completion.Values, " ") != ask.want {
			t.Errorf("%s completes to %q, want %s", ask.typed, got.Completion.Values, ask.want)
		}
	}

	prompt, err := c.GetPrompt(ctx, &sdk.GetPromptParams{Name: "debug_test", Arguments: map[string]string{"project": name, "test": "unique_rides_ride_id"}})
	p.Must(err)
	wantPhrases(t, prompt.Messages[0].Content.(*sdk.TextContent).Text, "dbt_test", `project_dir "other one/project"`)
	wantPhrases(t, prompt.Messages[1].Content.(*sdk.TextContent).Text, "parents: model.bikeshare.rides")
	_, err = c.GetPrompt(ctx, &sdk.GetPromptParams{Name: "review_change", Arguments: map[string]string{"project": name}})
	wantPhrases(t, fmt.Sprint(err), "git") // there is no repository for dbt_impact to compare with
}
