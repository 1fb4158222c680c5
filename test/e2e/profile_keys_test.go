package e2e

import (
	"path/filepath"
	"testing"
)

func TestAProfilesKeyStopsOnlyWhatNeedsTheWarehouse(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select 1")
	p.Write(filepath.Join(p.Home, ".dbt/profiles.yml"), `tiny: {target: dev, outputs: {dev: {
  type: duckdb, timeout_seconds: 300, database: shop,
  path: "{{ var('folder', '.') }}/shop.duckdb",
  schema: "{% if var('who', '') %}{{ 'dbt_' + var('who').split('@')[0].lower() }}{% else %}main{% endif %}"}}}`)
	const vars = "{who: Ada@example.com, folder: models}"

	agent := p.serve()
	compiled := agent.call(t, "dbt_compile", args{"sql": "from {{ ref('m') }}", "vars": vars}).mustSucceed()
	wantPhrases(t, string(compiled.raw), `\"shop\".\"dbt_ada\".\"m\"`, "ignores the target's `timeout_seconds`", "only tools that need no warehouse")
	agent.call(t, "dbt_show", args{"sql": "select 1", "vars": vars}).mustFail("unavailable", "`path`", "refused for safety")

	p.job("run", "--vars", vars).mustSucceed()
	wantPhrases(t, p.Read("models/shop.duckdb"), "dbt_ada")
}

func TestAPostgresProfileWithNoPasswordListsAndDoesNotBuild(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select 1")
	p.Write(filepath.Join(p.Home, ".dbt/profiles.yml"), `tiny: {target: dev, outputs: {
  dev: {type: postgres, host: 127.0.0.1, port: 1, dbname: d, schema: s, user: u, password: "{{ env_var('UNSET') }}"},
  careful: {type: duckdb, read_only: true}}}`)
	wantPhrases(t, string(p.job("ls").mustSucceed().raw), "model.tiny.m", "UNSET")
	p.job("run").mustFail("unavailable", `"UNSET" is not set`)
	p.job("run", "--target", "careful").mustFail("unavailable", "`read_only`", "for safety")
}
