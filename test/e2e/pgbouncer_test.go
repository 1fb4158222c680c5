package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

func TestARoleAndASearchPathBehindPgBouncer(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	db := pgtest.New(t)
	role := db.User + " Builder"
	db.Admin(t, fmt.Sprintf(`create role %[1]q role %[2]s; grant create on database %[2]s to %[1]q;
		create schema "Look Here" authorization %[1]q; create function "Look Here".answer() returns int immutable return 42`, role, db.User))
	p.Must(os.RemoveAll(p.Path("profiles.yml")))
	p.Write(filepath.Join(p.Home, ".dbt/profiles.yml"), fmt.Sprintf(`bikeshare: {target: dev, outputs: {
  plain: &plain {type: postgres, host: %s/pgbouncer, port: %d, user: %s, password: %s, dbname: %s, schema: analytics, threads: 4},
  dev: {<<: *plain, role: '%q', search_path: '"Look Here", public'}}}`, db.SocketDir, db.Port, db.User, db.Password, db.Name, role))
	// The model is built within a transaction, and its hook runs outside one.
	p.Write(p.Path("models/who.sql"), `{{ config(materialized='table', post_hook=after_commit('create table after_commit as select 1 a')) }}
		select current_user::text as builder, answer()`)

	p.withUnitTestIfPossible()
	p.job("build").mustSucceed()
	owners := db.Admin(t, `select distinct schemaname, tableowner from pg_tables where schemaname !~ '^(pg_|information_schema)' order by 1`)
	if diff := cmp.Diff([][]string{{"Look Here", role}, {"analytics", role}}, owners); diff != "" {
		t.Errorf("schemas and their tables' owners (-want +got):\n%s", diff)
	}
	c := p.serve()
	shown := c.call(t, "dbt_show", args{"sql": "select builder, current_user::text, answer() from {{ ref('who') }}"}).mustSucceed()
	wantPhrases(t, shown.raw, fmt.Sprintf("[[%[1]q,%[1]q,42]]", role))

	// A client with neither gets the session that was used last.
	other := p.job("show", "--target", "plain", "--sql", "select current_user::text, current_schema::text").mustSucceed()
	wantPhrases(t, other.raw, fmt.Sprintf(`[[%q,"public"]]`, db.User))
}
