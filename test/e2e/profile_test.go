package e2e

import (
	"strings"
	"testing"
)

// newOneModel returns a project with one model, and a profile of the operator's with these outputs.
func newOneModel(t *testing.T, outputs string) *project {
	t.Helper()
	return newProject(t, map[string]string{
		"dbt_project.yml":           "name: shop\nprofile: shop",
		"models/one.sql":            "select '{{ env_var('DAY', 'none') }}' as day",
		"../home/.dbt/profiles.yml": "shop: {target: prod, outputs: {" + outputs + "}}",
	})
}

func TestDBTTargetChoosesWhatIsBuilt(t *testing.T) {
	t.Parallel()
	p := newOneModel(t, "prod: {type: duckdb, path: prod.duckdb}, dev: {type: duckdb, path: dev.duckdb}")
	p.Env = append(p.Env, "DBT_TARGET=dev")
	p.job("run").mustSucceed()
	if files := p.fingerprint(); files[p.Path("dev.duckdb")] == "" || files[p.Path("prod.duckdb")] != "" {
		t.Errorf("the project has %v", files)
	}
}

func TestADuckDBProfilesRestrictionsHold(t *testing.T) {
	t.Parallel()
	p := newOneModel(t, `prod: {type: duckdb, path: a.duckdb},
  locked: {type: duckdb, path: a.duckdb, config_options: {access_mode: READ_ONLY}},
  tight: {type: duckdb, path: a.duckdb, threads: 1,
    config_options: {temp_directory: '', max_memory: 30MB, threads: 1, Enable_External_Access: false}}`)
	p.job("run").mustSucceed()
	p.Write("models/two.sql", "select 2 as n")
	before := p.Read("a.duckdb")
	if r := p.job("run", "-t", "locked"); r.Status != "failed" || !strings.Contains(r.raw, "read-only mode") || p.Read("a.duckdb") != before {
		t.Errorf("a READ_ONLY database was written: %s", r.raw)
	}
	const spills = "select max(n) from (select row_number() over (order by md5(range::text)) as n from range(2000000))"
	if r := p.job("show", "-t", "tight", "--inline", spills); !strings.Contains(r.raw, "0 bytes/0 bytes") {
		t.Errorf("a query could spill: %s", r.raw)
	}
}
