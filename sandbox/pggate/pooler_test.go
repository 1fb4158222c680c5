package pggate_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

// routes returns the owner's login straight to the server, and through PgBouncer.
func routes(db *pgtest.DB) map[string]pggate.Login {
	pooled := owner(db)
	pooled.Host = db.SocketDir + "/pgbouncer"
	return map[string]pggate.Login{"direct": owner(db), "pooled": pooled}
}

// pooledAs returns a login through PgBouncer with a new role, which owns the schema on its search path.
func pooledAs(t *testing.T, db *pgtest.DB) pggate.Login {
	t.Helper()
	login := routes(db)["pooled"]
	login.Role, login.SearchPath, login.ApplicationName = db.User+"_role", "mine", "nightly"
	db.Admin(t, fmt.Sprintf("create role %[1]s role %[2]s; create schema mine authorization %[1]s", login.Role, db.User))
	return login
}

// watchSession returns a check that another client of PgBouncer finds the session as it is now.
// The process id is part of that: the pool has one connection so long as clients take turns.
func watchSession(t *testing.T, db *pgtest.DB) (check func(after string)) {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), fmt.Sprintf("host=%s/pgbouncer port=%d user=%s password=%s dbname=%s application_name=other",
		db.SocketDir, db.Port, db.User, db.Password, db.Name))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	state := func() [][]string {
		rows, err := run(conn, `select name, setting from pg_settings where name not like 'plpgsql.%'
			union all values ('process', pg_backend_pid()::text), ('user', current_user::text)
			union all select 'prepared', statement from pg_prepared_statements
			union all select 'cursor', statement from pg_cursors order by 1`)
		if err != nil {
			t.Fatal(err)
		}
		return rows
	}
	before := state()
	return func(after string) {
		t.Helper()
		if diff := cmp.Diff(before, state()); diff != "" {
			t.Errorf("after %s, another client's session changed:\n%s", after, diff)
		}
	}
}

func TestAJobRunsAsTheRoleThatDbtNames(t *testing.T) {
	db := pgtest.New(t)
	plain, odd := db.User+"_plain", db.User+` It's "Odd"\`
	quoted := `"` + strings.ReplaceAll(odd, `"`, `""`) + `"`
	db.Admin(t, fmt.Sprintf("create role %s role %[3]s; create role %[2]s role %[3]s", plain, quoted, db.User))
	for role, want := range map[string]string{
		plain: plain, strings.ToUpper(plain) + " ": plain, quoted: odd, "'" + strings.ReplaceAll(odd, "'", "''") + "'": odd, "NONE": db.User,
	} {
		for route, login := range routes(db) {
			for mode, policy := range modes {
				t.Run(route+"/"+mode, func(t *testing.T) {
					login.Role, login.SearchPath = role, `$user,Sales , "B, ""c"""`
					conn := open(t, gateway(t, login, policy))
					for _, sql := range []string{"BEGIN", "set role " + role, "COMMIT"} { // as dbt and psycopg2 begin
						if _, err := run(conn, sql); err != nil {
							t.Fatalf("%s: %v", sql, err)
						}
					}
					wantRow(t, conn, "select current_user, current_setting('search_path')", want, `"$user", sales, "B, ""c"""`)
				})
			}
		}
	}
}

func TestAReadOnlyJobCannotLeaveItsRole(t *testing.T) {
	db := pgtest.New(t)
	login := pooledAs(t, db)
	db.Exec(t, "create table private (a int); create view leaves as select set_config('role', 'none', false); grant select on leaves to public")
	for _, route := range routes(db) {
		login.Host = route.Host
		conn := open(t, gateway(t, login, pggate.Policy{}))
		for _, sql := range []string{
			"reset role", "set role none", "set local role " + db.User, "set role " + login.Role + "; reset role", "reset all", "discard all",
			"set session authorization default", "select set_config('role', 'none', true)",
		} {
			wantError(t, conn, sql, "25006", refused)
		}
		wantError(t, conn, "table public.leaves; table public.private", "42501", "permission denied")
	}
}

func TestAReadOnlyJobLeavesNothingInAPooledSession(t *testing.T) {
	db := pgtest.New(t)
	login := pooledAs(t, db)
	db.Exec(t, `create view sets as select set_config('work_mem', '7MB', false); grant select on sets to public;
		alter role current_user set standard_conforming_strings = off; alter role current_user set datestyle = 'SQL, DMY'`)
	check := watchSession(t, db)
	if _, err := pggate.Audit(t.Context(), login); err != nil {
		t.Fatal(err)
	}
	check("an audit")
	g := gateway(t, login, pggate.Policy{})
	conn := open(t, g)
	check("the login")
	if got := conn.ParameterStatus("DateStyle") + " " + conn.ParameterStatus("standard_conforming_strings"); got != "ISO, DMY on" {
		t.Errorf("the client was told %q", got)
	}
	wantRow(t, conn, `select current_user, current_schema, current_setting('application_name'), '\', date '1/2/2003'`,
		login.Role, "mine", "nightly", `\`, "2003-02-01")
	check("a query")
	wantRow(t, conn, "begin; set dbtbox.row_limit = 1; select generate_series(1, 9)", "1")
	check("a query that was cut short")
	wantRow(t, conn, "table public.sets", "7MB")
	check("a view that changes a setting")
	wantError(t, conn, "select 1 / 0", "22012", "")
	check("an error")
	g.Close()
	check("the job")
}

func TestAWritingJobHasItsRoleInEveryTransactionBehindAPooler(t *testing.T) {
	db := pgtest.New(t)
	login := pooledAs(t, db)
	check := watchSession(t, db)
	g := gateway(t, login, pggate.Policy{Write: true})
	conn := open(t, g)
	check("the login")
	for i, steps := range [][]string{
		{"CREATE"},
		{"BEGIN", "set role " + login.Role, "BEGIN", "CREATE", "COMMIT"},
		{"set role " + login.Role, "CREATE"},
		{"begin; CREATE; commit;"},
		{"begin", "set transaction isolation level serializable", "commit and chain", "CREATE", "commit"},
		{"begin", "savepoint a", "select 1 / 0", "rollback to a; CREATE", "commit"},
		{"begin", "select 1 / 0", "rollback and chain", "CREATE", "commit"},
	} {
		for _, sql := range steps {
			if _, err := run(conn, strings.Replace(sql, "CREATE", fmt.Sprintf("create table t%d (a int)", i), 1)); (err != nil) != (sql == "select 1 / 0") {
				t.Errorf("%q: %s: %v", steps, sql, err)
			}
		}
		got := db.Admin(t, fmt.Sprintf("select schemaname, tableowner from pg_tables where tablename = 't%d'", i))
		if !cmp.Equal(got, [][]string{{"mine", login.Role}}) {
			t.Errorf("%q made %q", steps, got)
		}
		check(fmt.Sprint(steps))
	}

	if tag, err := conn.CopyFrom(t.Context(), strings.NewReader(strings.Repeat("1\n", 100_000)), "copy t0 from stdin"); tag.String() != "COPY 100000" {
		t.Errorf("%s, %v", tag, err)
	}
	if results, err := conn.Exec(t.Context(), "select 1").ReadAll(); len(results) != 1 {
		t.Errorf("%d results, %v", len(results), err)
	}
	if e := wantError(t, conn, "select nope", "42703", "nope"); e.Position != 8 {
		t.Errorf("position %d, want 8", e.Position)
	}
	wantError(t, conn, "begin; commit; create table stray (a int)", "0A000", "send that part by itself")
	wantError(t, conn, "do $$ begin commit; create table stray (a int); end $$", "2D000", "")
	if e := wantError(t, conn, "vacuum t0", "25001", ""); !strings.Contains(e.Hint, "connects directly") {
		t.Errorf("hint %q", e.Hint)
	}
	if _, err := conn.ExecParams(t.Context(), "create table stray (a int)", nil, nil, nil, nil).Close(); err == nil {
		t.Error("the extended protocol was passed on")
	}
	g.Close()
	check("the job")
	wantFault(t, g, nil)
}

func TestAWritingJobKeepsItsSessionWhereItCan(t *testing.T) {
	db := pgtest.New(t)
	wantRow(t, open(t, gateway(t, routes(db)["pooled"], pggate.Policy{Write: true})), "select 1", "1")
	login := pooledAs(t, db)
	login.Host = db.Host
	g := gateway(t, login, pggate.Policy{Write: true})
	for range 2 {
		wantRow(t, open(t, g), "set search_path = other; commit; reset search_path; select current_user, current_schema", login.Role, "mine")
	}
}

func TestAQueryStopsWithItsJobBehindAPooler(t *testing.T) {
	db := pgtest.New(t)
	login := pooledAs(t, db)
	const sleeping = "exists (select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep')"
	db.Exec(t, `create function nap() returns int stable language plpgsql as $$ begin
		perform set_config('client_connection_check_interval', '0', true), pg_sleep(600); end $$`) // only a cancel request stops it
	for _, policy := range modes {
		g := gateway(t, login, policy)
		conn := open(t, g)
		go func() { _, _ = run(conn, "select public.nap()") }()
		db.Await(t, sleeping)
		g.Close()
		db.Await(t, "not "+sleeping)
	}
}
