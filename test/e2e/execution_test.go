package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestExecutionCommandsWriteOnlyTheDatabase(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.Write("models/fine.sql", "{{ config(materialized='table') }} select {{ var('n', 0) }} as n, {{ flags.FULL_REFRESH }} as fresh")
	p.Write("models/broken.sql", "select nothing from {{ ref('fine') }}")
	p.Write("tests/stored.sql", "{{ config(severity='warn') }} select * from {{ ref('stg_plans') }}")
	p.Must(os.Chmod(p.Path(harness.ExampleDB), 0o640))
	before := p.fingerprint()

	failed := p.job("run", "-s", "fine", "broken", "--vars", "n: 7", "--full-refresh", "--threads", "1", "--fail-fast").mustFail("dbt_error", "nothing")
	if failed.exit != 1 || failed.Error.File != "models/broken.sql" || failed.field("counts") != `{"error":1,"success":1}` {
		t.Errorf("exit %d with %s", failed.exit, failed.raw)
	}
	p.job("run", "-s", "station_activity", "--empty").mustSucceed()
	p.job("snapshot").mustSucceed()
	p.job("test", "-s", "stored", "--store-failures").mustSucceed()
	if r := p.job("run-operation", "count_rows", "--args", "{model_name: rides}").mustSucceed(); !strings.Contains(r.text, "56") {
		t.Errorf("the macro's output is missing:\n%s", r.text)
	}
	p.job("build", "-s", "nope").mustFail("no_match")

	got := p.job("show", "--inline", `select n, fresh, (select count(*) from station_activity), (select count(*) from main_dbt_test__audit.stored) from fine`)
	if rows := got.mustSucceed().field("rows"); rows != "[[7,true,0,3]]" {
		t.Errorf("rows = %s", rows)
	}
	database := p.Path(harness.ExampleDB)
	after := p.fingerprint()[database]
	if after == before[database] || !strings.HasPrefix(after, "-rw-r-----") {
		t.Errorf("the database was %s, and is %s", before[database], after)
	}
	before[database] = after
	p.mustBeUnchanged(before)
}

func TestArtifactsComeBackAndServeAsState(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	site := filepath.Join(p.Root, "site")
	p.job("docs", "generate", "--target-path", site).mustSucceed()
	for name, want := range map[string]bool{
		"index.html": true, "catalog.json": true, "manifest.json": true, "compiled/bikeshare/models/marts/rides.sql": true,
		"graph.gpickle": false, "partial_parse.msgpack": false,
	} {
		if _, err := os.Stat(filepath.Join(site, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}

	p.Edit("profiles.yml", "type: duckdb", "type: duckdb\n      schema: ci")
	p.Edit("models/marts/rides.sql", "select", "select /* edited */")
	if ids := p.job("run", "-s", "state:modified.body", "--defer", "--state", site).mustSucceed().ids("results"); len(ids) != 1 {
		t.Errorf("ran %v", ids)
	}
	cloned := p.job("clone", "-s", "daily_revenue", "--state", site)
	if onDBT2 {
		cloned.mustFail("dbt_error", "can't `clone` on DuckDB")
		return
	}
	cloned.mustSucceed()
	if rows := p.job("show", "--inline", "select count(*) > 0 from ci.rides, ci.daily_revenue").mustSucceed().field("rows"); rows != "[[true]]" {
		t.Errorf("rows = %s", rows)
	}
}
