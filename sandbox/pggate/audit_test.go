package pggate_test

import (
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

func TestAuditWarnsOfEachWayOutOfATransaction(t *testing.T) {
	db := pgtest.New(t)
	for _, step := range []struct{ grant, want string }{
		{"", ""},
		{"alter role ME replication", "replication"},
		{"grant pg_write_server_files to ME", "pg_write_server_files"},
		{"grant execute on function lo_export to ME", "lo_export"},
		{"create extension dblink", "dblink"},
		{"create server far foreign data wrapper dblink_fdw; grant usage on foreign server far to ME", "foreign servers"},
		{"create language loose handler plpgsql_call_handler; create function f() returns int language loose as ''", "untrusted"},
		{"create function g() returns int security definer return 1", "SECURITY DEFINER"},
		{"create role ME_boss superuser role ME", "superuser"},
		{"alter role ME superuser", "superuser"},
	} {
		db.Admin(t, strings.ReplaceAll(step.grant, "ME", db.User))
		report, err := pggate.Audit(t.Context(), owner(db))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(report.Warnings, "\n"); !strings.Contains(got, step.want) || step.want == "" && got != "" {
			t.Errorf("after %q: %s", step.grant, got)
		}
	}
}

func TestTheLeastPrivilegeRoleReadsAndCannotWrite(t *testing.T) {
	db := pgtest.New(t)
	const odd = `"It's ""odd""; --"`
	db.Exec(t, "create schema "+odd+"; create table "+odd+".old as select 1 a")
	report, err := pggate.Audit(t.Context(), owner(db))
	if err != nil {
		t.Fatal(err)
	}
	if want := db.Exec(t, "show server_version")[0][0]; report.ServerVersion != want {
		t.Errorf("version %q, want %q", report.ServerVersion, want)
	}
	login := owner(db)
	login.User += "_reader"
	db.Admin(t, strings.ReplaceAll(report.LeastPrivilegeSQL, "dbtbox_reader", login.User)+"alter role "+login.User+" password '"+db.Password+"'")
	db.Exec(t, "create table "+odd+".new as select 2 b")

	conn := open(t, gateway(t, login, pggate.Policy{Write: true}))
	wantRow(t, conn, "select * from "+odd+".old, "+odd+".new", "1", "2")
	wantError(t, conn, "begin read write; delete from "+odd+".old", "42501", "permission denied")
}
