//go:build adapters

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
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

// No emulator of these two runs here, so a server that turns every login down shows how far one gets.
func TestAdapterCarriesItsLoginToItsHost(t *testing.T) {
	t.Run("bigquery", func(t *testing.T) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+warehouseSecret {
				t.Errorf("%s came with %v", r.URL, r.Header)
			}
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"error": {"code": 400, "message": "turned down %[1]s", "errors": [{"reason": "invalid", "message": "turned down %[1]s"}]}}`, warehouseSecret)
		}))
		defer server.Close()
		p := newRemoteProject(t, fmt.Sprintf("dev: {type: bigquery, project: shop, dataset: s, method: oauth-secrets, token: %s, api_endpoint: %q}", warehouseSecret, server.URL))
		p.Env = []string{"DBTBOX_READ_TARGET=dev", "DBTBOX_TIMEOUT=10m"}
		p.job("show", "-s", "orders").mustFail("dbt_error", "turned down *****")
	})

	t.Run("redshift", func(t *testing.T) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				turnDownPassword(conn)
			}
		}()
		// The container has a localhost of its own, so only the tunnel can lead here.
		p := newRemoteProject(t, fmt.Sprintf("dev: {type: redshift, dbname: shop, schema: s, host: localhost, port: %d, sslmode: disable, retries: 0, user: u, password: %s}",
			listener.Addr().(*net.TCPAddr).Port, warehouseSecret))
		p.Env = []string{"DBTBOX_READ_TARGET=dev", "DBTBOX_TIMEOUT=10m"}
		p.job("show", "-s", "orders").mustFail("dbt_error", "turned down *****")
	})
}

// turnDownPassword asks a client of Postgres's protocol for its password, and quotes it in an error.
func turnDownPassword(conn net.Conn) {
	defer conn.Close()
	message := func(kind byte, body string) []byte {
		return slices.Concat([]byte{kind, 0, 0, 0, byte(len(body) + 4)}, []byte(body))
	}
	password := make([]byte, 5+len(warehouseSecret)+1)
	// A failure shows as the wrong error in the test.
	_, _ = conn.Read(make([]byte, 4096))
	_, _ = conn.Write(message('R', "\x00\x00\x00\x03"))
	_, _ = io.ReadFull(conn, password)
	_, _ = conn.Write(message('E', "SFATAL\x00C28000\x00Mturned down "+string(password[5:])+"\x00"))
}
