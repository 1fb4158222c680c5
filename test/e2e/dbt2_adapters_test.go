//go:build dbt2 && adapters

package e2e

import (
	"fmt"
	"testing"
)

// dbt 2 can't send these warehouses a statement, so dbt 1 builds their tables.
func TestAdapterOnDBT2RunsCompiledSQLAndNamesItsLimits(t *testing.T) {
	for name, target := range map[string]func(*testing.T) string{
		"bigquery": func(t *testing.T) string { return startBigQuery(t).target("dev", bigQueryToken) },
		"redshift": func(t *testing.T) string {
			r := startRedshift(t)
			return r.target("dev", fmt.Sprintf("user: %s, password: %s", r.User, r.Password))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newWarehouseProject(t, target(t))
			p.Write("models/grows.sql", "{{ config(materialized='incremental') }} select {{ two() if is_incremental() else 1 }} as run")
			p.Write("macros/deep/two.sql", "{% macro two() %}2{% endmacro %}")
			p.job("build").mustFail("dbt_error", "commands that write run only on")
			agent := p.serve("--connect")
			rows := func(arguments args) string { return agent.call(t, "dbt_show", arguments).mustSucceed().field("rows") }
			wantPhrases(t, rows(args{"models": "grows"}), "[[1]]")

			build := p.Command("build", "--exclude", "test_type:unit")
			build.Env = append(build.Env, "DBTBOX_IMAGE_DBT_VERSION=")
			p.MustRun(build)
			wantPhrases(t, rows(args{"models": "grows"}), "[[2]]")
			wantPhrases(t, rows(args{"models": "grows", "as_if_built": true}), "[[1]]")
			p.Edit("models/orders.sql", "10 as amount", "{{ 10 * 10 }} as amount")
			wantPhrases(t, rows(args{"models": "totals", "as_if_built": true}), "105")

			agent.call(t, "dbt_show", args{"models": "asks"}).mustFail("dbt_error", "can query only")
			wantPhrases(t, agent.call(t, "dbt_test", nil).mustSucceed().raw, `{"pass":1,"skipped":1}`, "can query only")
			wantPhrases(t, agent.call(t, "dbt_debug", nil).mustSucceed().field("limits"), "can query only")
		})
	}
}
