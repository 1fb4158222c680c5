package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/sandbox/pgtest"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// postgresProfile returns a profiles.yml for db, which takes the password from a variable.
func postgresProfile(name string, db *pgtest.DB) string {
	return fmt.Sprintf(`%s: {target: dev, outputs: {dev: {type: postgres, host: %s, port: %d, user: %s, dbname: %s,
  password: "{{ env_var('PG_PASSWORD') }}", schema: analytics, threads: 4, sslmode: verify-full, sslrootcert: %q}}}`,
		name, db.Host, db.Port, db.User, db.Name, db.RootCert)
}

// onPostgres points the project at a new database, by a profile in the operator's home.
func (p *project) onPostgres(profile string) *pgtest.DB {
	p.t.Helper()
	db := pgtest.New(p.t)
	p.Must(os.RemoveAll(p.Path("profiles.yml")))
	p.Write(filepath.Join(p.Home, ".dbt/profiles.yml"), postgresProfile(profile, db))
	p.Env = append(p.Env, "PG_PASSWORD="+db.Password)
	return db
}

// withUnitTestIfPossible takes the example's unit test out where dbt 2 can't run it. It returns the counts of the tests.
func (p *project) withUnitTestIfPossible() string {
	if _, err := os.Stat(p.Path("profiles.yml")); !onDBT2 || err == nil {
		return `{"pass":17}`
	}
	const file = "models/marts/_marts.yml"
	p.Write(file, regexp.MustCompile(`(?s)unit_tests:.*(exposures:)`).ReplaceAllString(p.Read(file), "$1"))
	return `{"pass":16}`
}

func mustHaveDump(t *testing.T, db *pgtest.DB, want string) {
	t.Helper()
	if diff := cmp.Diff(want, db.Dump(t)); diff != "" {
		t.Fatalf("the database changed:\n%s", diff)
	}
}

func TestTheExampleOnPostgres(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	checkTheExampleOnPostgres(t, p, p.onPostgres("bikeshare"))
}

func checkTheExampleOnPostgres(t *testing.T, p *project, db *pgtest.DB) {
	passes := p.withUnitTestIfPossible()
	p.commit()
	if r := p.job("build").mustSucceed(); len(r.Warnings) > byDBT(0, 1) { // dbt 2 reads the example's metrics no more
		t.Errorf("build: %q", r.Warnings)
	}
	p.job("docs", "generate").mustSucceed()
	db.Exec(t, strings.Replace(awkwardTable, "table ", "table public.", 1))
	before := db.Dump(t)
	c := p.serve()

	shown := c.call(t, "dbt_show", args{"sql": `
		with recursive up (n) as (select 1 union all select n + 1 from up where n < 3)
		select sum(n) over (order by n) as "delete", 'drop table rides; --' as a, random() < 1 as a, 1.10::numeric(38, 2) as d,
			9007199254740993 as big, 'infinity'::date as never, array[timestamp '2025-01-02 03:04:05.5'] as stamps, '{"k": 1.10}'::jsonb as j,
			{{ adapter.get_columns_in_relation(ref('rides')) | length > 5 }} as "100%" /* insert */
		from up order by n desc;`, "limit": 1}).mustSucceed()
	wantPhrases(t, shown.raw, `[[6,"drop table rides; --",true,"1.10","9007199254740993","infinity",["2025-01-02T03:04:05.5"],"{\"k\": 1.10}",true]]`,
		`{"name":"d","type":"numeric(38,2)"}`, `"truncated":true`)
	if r := c.call(t, "dbt_test", nil).mustSucceed(); r.field("counts") != passes {
		t.Errorf("test: %s", r.raw)
	}
	c.call(t, "dbt_freshness", nil).mustSucceed()
	wantPhrases(t, c.call(t, "dbt_compile", args{"models": "daily_revenue"}).mustSucceed().text, `"analytics"."daily_revenue"`)
	wantAmong(t, describedColumns(c.call(t, "dbt_describe", args{"node": "rides"})), "fare numeric(10,2)", "start_station_name "+byDBT("text", "character varying"))

	checkAnEditIsForeseen(t, p, c)
	checkDrafts(t, p, c, "public", "integer")
	mustHaveDump(t, db, before)
}

func TestUnitTestsOnPostgresFailOrAreSkippedHonestly(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select 1.5::numeric(4, 2) as n, 'a'::varchar(3) as s")
	p.onPostgres("tiny")
	p.Write("models/m.yml", `unit_tests:
  - {name: right, model: m, given: [], expect: {rows: [{n: 1.5, s: a}]}}
  - {name: wrong, model: m, given: [], expect: {rows: [{n: 2.5, s: a}]}}`)
	if r := p.job("test").mustFail("tests_failed", "wrong"); r.field("counts") != `{"fail":1,"pass":1}` {
		t.Errorf("test: %s", r.raw)
	}
	if onDBT2 { // which has no such materialization to replace
		return
	}
	p.Write("macros/unit.sql", "{% materialization unit, default %}{% do run_query('create table t ()') %}{% endmaterialization %}")
	r := p.job("test").mustSucceed()
	wantPhrases(t, r.raw, `"counts":{"skipped":2}`, "dbtbox test --hooks --select unit_test:right")
}

func TestNoJobOfAnAgentWritesToPostgresOrLearnsThePassword(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select a from public.t")
	checkContainmentOnPostgres(t, p, p.onPostgres("tiny"), containment{
		deleting: "it holds DELETE", testing: "postgres.allow_functions",
		debugging: []string{"gateway", "superuser", "CREATE ROLE dbtbox_reader"},
	})
}

// containment has the phrases in which one guard's answers differ from another's.
type containment struct {
	deleting, testing string
	debugging         []string
}

// The guards' own tests have every spelling of a write. These are each way in which a project can send one.
func checkContainmentOnPostgres(t *testing.T, p *project, db *pgtest.DB, says containment) {
	db.Exec(t, `create table t as select 1 as a; create sequence s;
		create function wipe() returns void language sql as 'delete from t'`)
	db.Admin(t, "alter role "+db.User+" superuser") // so that only the guard stands in the way
	p.Write("macros/purge.sql", `{% macro purge() %}{% if execute %}{% do run_query("commit; delete from t; commit") %}{% endif %}{% endmacro %}`)
	p.Write("macros/each.sql", `{% macro each() %}{% if execute %}{% do adapter.execute("select 1", fetch=true) %}
		{% do adapter.connections.get_thread_connection().handle.lobject(0, "w") %}{% endif %}{% endmacro %}`)
	p.Write("tests/stored.sql", "{{ config(store_failures=true, severity='warn') }} select * from t")
	for i, write := range []string{"nextval('s')", "wipe()::text", "lo_create(0)", "set_config('transaction_read_only', null, true)", "pg_advisory_lock(1)::text"} {
		p.Write(fmt.Sprintf("tests/writes_%d.sql", i), "select "+write)
	}
	p.Write("dbt_project.yml", p.Read("dbt_project.yml")+"on-run-end: ['drop table t']\n")
	before := db.Dump(t)
	c := p.serve("--log-level", "debug")

	var said strings.Builder
	for _, tc := range []struct {
		tool    string
		args    args
		code    string
		phrases []string
	}{
		{"dbt_compile", args{"sql": "{{ purge() }}"}, "dbt_error", []string{"dbtbox refused", "delete from t", "macros/purge.sql"}},
		{"dbt_compile", args{"sql": "{{ each() }}"}, "dbt_error", nil},
		{"dbt_show", args{"sql": "with d as (delete from t returning a) select * from d"}, "dbt_error", []string{says.deleting}},
		{"dbt_test", nil, "dbt_error", []string{`"counts":{"error":5,"warn":1}`, says.testing, "hook(s) were left out"}},
		{"dbt_show", args{"sql": "select $$" + credentials + "$$, '{{ env_var('PG_PASSWORD', 'unset') }}'"}, "", []string{`"unset"`}},
		{"dbt_debug", nil, "", says.debugging},
	} {
		r := c.call(t, tc.tool, tc.args)
		if wantPhrases(t, r.raw, tc.phrases...); r.Error.Code != tc.code {
			t.Errorf("%s %v: want %q, got %s", tc.tool, tc.args, tc.code, r.raw)
		}
		said.WriteString(r.raw + r.text)
	}
	mustHaveDump(t, db, before)

	// A running job holds all that it will ever get. The state folder has its mounted files.
	go c.CallTool(t.Context(), &sdk.CallToolParams{Name: "dbt_show", Arguments: args{"sql": "select pg_sleep(600)"}}) //nolint:errcheck // it is abandoned
	awaitQuery(t, db, "pg_sleep(600)")
	for _, box := range p.Containers() {
		if inspected, err := p.Engine.ContainerInspect(t.Context(), box.ID); err == nil { // an earlier job's may be going
			data, _ := json.Marshal(inspected)
			said.Write(data)
		}
	}
	said.WriteString(p.KeptByTheCluster())
	p.Must(filepath.WalkDir(p.State, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // it may be a folder, or gone
		said.Write(data)
		return nil
	}))
	if strings.Contains(said.String()+c.Log(), db.Password) {
		t.Error("the password is in a result, a container's configuration, the state folder or the log")
	}
	p.Must(c.Stdin.Close())
}

func TestAnExecutionJobOnPostgresHasNoPasswordEither(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", `{{ config(materialized='table') }} select $$`+credentials+`$$ as seen`)
	db := p.onPostgres("tiny")
	p.job("run").mustSucceed()
	if seen := db.Exec(t, "select seen from analytics.m")[0][0]; strings.Contains(seen, db.Password) || !strings.Contains(seen, byDBT("held-by-dbtbox", "127.0.0.1")) {
		t.Errorf("the job saw %s", seen)
	}
}

// awaitQuery returns once the server runs a query that has the text.
func awaitQuery(t *testing.T, db *pgtest.DB, text string) {
	t.Helper()
	harness.Eventually(t, "the server runs "+text, func() bool {
		return len(db.Admin(t, "select 1 from pg_stat_activity where datname = current_database() and application_name = 'dbt' and state = 'active' and strpos(query, '"+text+"') > 0")) > 0
	})
}

func TestAJobsQueryAndConnectionsEndWithIt(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select 1")
	db := p.onPostgres("tiny")
	p.Env = append(p.Env, "DBTBOX_POOL_SIZE=0", "DBTBOX_POSTGRES_MAX_ROWS=100")
	c := p.serve()
	const noConnections = "not exists (select from pg_stat_activity where datname = current_database() and application_name = 'dbt')"
	sleep := &sdk.CallToolParams{Name: "dbt_show", Arguments: args{"sql": "select pg_sleep(600)"}}

	ctx, cancel := context.WithCancel(t.Context())
	go c.CallTool(ctx, sleep) //nolint:errcheck // it is cancelled
	awaitQuery(t, db, "pg_sleep")
	cancel()
	db.Await(t, noConnections)

	db.Admin(t, "alter database "+db.Name+" connection limit 0")
	down := c.call(t, "dbt_show", args{"models": "m"}).mustFail("unavailable", "Postgres")
	if strings.Contains(down.raw, fmt.Sprint(db.Port)) {
		t.Errorf("the agent is told the server's address: %s", down.raw)
	}
	db.Admin(t, "alter database "+db.Name+" connection limit -1")
	c.call(t, "dbt_compile", args{"sql": "{{ run_query('select generate_series(1, 101)') if execute }}"}).mustFail("limit_exceeded", "postgres.max_rows")

	go c.CallTool(t.Context(), sleep) //nolint:errcheck // its server is killed
	awaitQuery(t, db, "pg_sleep")
	c.Signal(syscall.SIGKILL)
	db.Await(t, noConnections)
}

func TestAProfileInTheProjectWorksOnlyWhilePinned(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	p := tiny(t, "", "select 1")
	p.Write("profiles.yml", postgresProfile("tiny", db))
	p.Env = []string{"PG_PASSWORD=" + db.Password}
	mustBeDenied := func() {
		t.Helper()
		if r := p.job("debug").mustFail("denied", "dbtbox trust"); r.exit != 3 {
			t.Errorf("exit %d", r.exit)
		}
	}
	mustBeDenied()

	asked := p.CLI("trust") // with nobody to answer
	wantPhrases(t, asked.Stdout, `dev: host = "127.0.0.1"`, "ca.crt", "PG_PASSWORD")
	if asked.Exit != 2 || strings.Contains(asked.Stdout, db.Password) {
		t.Errorf("%+v", asked)
	}
	mustBeDenied()

	agree := p.Command("trust")
	agree.Stdin = strings.NewReader("Y\r\n")
	p.Must(agree.Run())
	p.job("debug").mustSucceed()

	pinned := p.Read("profiles.yml")
	p.Write("profiles.yml", pinned+"\n# edited")
	mustBeDenied()
	wantPhrases(t, p.CLI("trust", "--yes", "--format", "json").Stdout, `"trusted":true`, `"variables":["PG_PASSWORD"]`)
	wantPhrases(t, p.CLI("trust", "--revoke").Stdout, "no longer pinned")
	mustBeDenied()
}
