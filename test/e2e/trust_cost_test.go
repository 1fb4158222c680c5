//go:build plain

package e2e

import "testing"

// Postgres counts the rows that each table has given, so it is the judge of what was read.
func TestPlainALargePostgresTableIsNeitherScannedNorTrusted(t *testing.T) {
	t.Parallel()
	const table = "{{ config(materialized='table') }} "
	p := tiny(t, "", table+"select n from {{ source('public', 'large') }} limit 1")
	db := p.onPostgres("tiny")
	db.Exec(t, `create table large as select 1 as n from generate_series(1, 300000);
		create table small as select 1 as n;
		create table parent (n int);
		create table heir () inherits (parent);
		insert into heir select * from large`)
	p.Write("models/sources.yml", "sources: [{name: public, tables: [{name: large}, {name: small}, {name: parent}]}]")
	p.Write("models/of_small.sql", table+"select n from {{ source('public', 'small') }}")
	p.Write("models/of_parent.sql", table+"select n from {{ source('public', 'parent') }} limit 1")
	// A session reports its counts at the latest when it ends.
	const alone = "(select count(*) = 1 from pg_stat_activity where datname = current_database() and backend_type = 'client backend')"
	db.Await(t, alone)
	db.Admin(t, "select pg_stat_reset()")
	show := func() result {
		return p.job("show", "--as-if-built", "--inline",
			"select * from {{ ref('m') }}, {{ ref('of_small') }}, {{ ref('of_parent') }}").mustSucceed()
	}

	p.job("run").mustSucceed()
	if r := show(); r.field("trusted") != `["model.tiny.of_small"]` {
		t.Errorf("only the small table should be trusted: %s", r.raw)
	}
	db.Await(t, alone)
	read := db.Admin(t, "select sum(seq_tup_read) from pg_stat_user_tables where relname in ('large', 'heir')")[0][0]
	if read != "4" {
		t.Errorf("the build and the preview each need one row of each large table, and read %s in all", read)
	}

	db.Exec(t, "update large set n = 2; update small set n = 3; update heir set n = 4")
	if r := show(); r.field("rows") != "[[2,3,4]]" {
		t.Errorf("an update was missed: %s", r.raw)
	}
}
