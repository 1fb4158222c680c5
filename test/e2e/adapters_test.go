//go:build adapters

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// These tests run the real adapters, each in an image that its first job builds. Every warehouse
// is a loopback server of the test's own.

const warehouseSecret = "secret-of-the-warehouse"

// newRemoteProject returns a project whose profile, outside it, has these targets. dev is the default.
func newRemoteProject(t *testing.T, targets ...string) *project {
	p := newProject(t, map[string]string{
		"dbt_project.yml":   "name: shop\nprofile: shop\n",
		"models/orders.sql": "{{ config(materialized='table') }} select 1 as id, 10 as amount union all select 2, 5",
		"models/totals.sql": "{{ config(materialized='table') }} select sum(amount) as total from {{ ref('orders') }}",
		"models/asks.sql":   "select {{ run_query('select 7').rows[0][0] if execute }} as n",
		"models/schema.yml": "models: [{name: orders, description: One row for each sale., columns: [{name: id, data_tests: [unique]}]}]",
	})
	p.Write(p.Home+"/.dbt/profiles.yml", "shop:\n  target: dev\n  outputs:\n    "+strings.Join(targets, "\n    "))
	if os.Getenv("DBTBOX_ENGINE_KIND") == "kubernetes" { // a cluster builds no image
		harness.Load(t, strings.Fields(p.MustRun(p.Command("image", "build")))...)
	}
	return p
}

func TestAdapterNeedsNoWarehouseToExplore(t *testing.T) {
	host, port, _ := net.SplitHostPort(serveUnlisted(t))
	const unset = `"{{ env_var('NOT_SET') }}"`
	for adapter, tt := range map[string]struct{ fields, relation string }{
		"snowflake":  {"account: a, user: u, database: shop, schema: s, authenticator: externalbrowser, host: HOST, port: PORT", "shop.s.orders"},
		"bigquery":   {"project: shop, dataset: s, method: service-account, keyfile: /not/there.json, api_endpoint: 'http://HOST:PORT'", "`shop`.`s`.`orders`"},
		"databricks": {"catalog: shop, schema: s, host: 'HOST:PORT', http_path: /sql/1.0/warehouses/1, token: " + unset, "`shop`.`s`.`orders`"},
		"redshift":   {"dbname: shop, schema: s, host: HOST, port: PORT, user: u, password: " + unset, `\"shop\".\"s\".\"orders\"`},
		"duckdb":     {"path: 'md:shop', schema: s", `\"shop\".\"s\".\"orders\"`},
	} {
		t.Run(adapter, func(t *testing.T) {
			fields := strings.NewReplacer("HOST", host, "PORT", port).Replace(tt.fields)
			p := newRemoteProject(t, fmt.Sprintf("dev: {type: %s, %s}", adapter, fields))
			before := p.fingerprint()
			p.job("parse").mustSucceed()
			for command, want := range map[string]string{
				"ls -s orders+":                        "model.shop.totals",
				"search sale":                          "model.shop.orders",
				"lineage totals":                       "model.shop.orders",
				"lineage --node totals --column total": "amount",
				"impact -s orders":                     "model.shop.totals",
				"describe orders":                      "amount",
			} {
				if r := p.job(strings.Fields(command)...).mustSucceed(); !strings.Contains(strings.ToLower(r.raw), want) {
					t.Errorf("%s lacks %s: %s", command, want, r.raw)
				}
			}
			compiled := p.job("compile").mustSucceed()
			if !strings.Contains(compiled.field("nodes"), tt.relation) || compiled.field("needs_connection") != `["model.shop.asks"]` {
				t.Errorf("compiled %s", compiled.raw)
			}
			p.job("show", "-s", "orders").mustFail("unavailable", "read_target")
			p.job("test").mustFail("unavailable", "read_target")
			p.mustBeUnchanged(before)
		})
	}
}
