package pggate_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

const refused = "dbtbox refused this statement in a read-only job: "

const schema = `
	create table t (a int, "delete" text, system int);
	insert into t values (1, 'x', 5), (2, 'y', 6);
	create sequence s;
	select lo_from_bytea(4242, 'kept');
	create procedure wipe() language sql as 'delete from t';
	create function bump(int) returns int language sql as 'select lo_create(0)::int';
	create function touch(t) returns int language sql as 'select bump(1)';
	create function public.random(text) returns int language sql as 'select bump(1)';
	create function json_scalar(int) returns int language sql as 'select bump(1)';
	create function step(int, int) returns int language sql as 'select bump(1)';
	create function differs(int, int) returns bool language sql as 'select bump(1) > 0';
	create aggregate tally(int) (sfunc = step, stype = int, initcond = '0');
	create operator ### (leftarg = int, rightarg = int, function = differs);
	create type box2 as (v int);
	create function to_box2(int) returns box2 language sql as 'select bump(1)';
	create cast (int as box2) with function to_box2;
	create domain checked as int check (bump(value) > 0);
	create function dynamic(q text) returns int stable language plpgsql as $$ begin execute q; return 1; end $$;
	create function wrapped(q text) returns xml stable return query_to_xml(q, true, true, '');
	create function twice(int) returns int immutable language sql as 'select $1 * 2';
	create extension tablefunc;
	create schema elsewhere;
	create function elsewhere.lower(text) returns int language sql as 'select bump(1)';`

func TestEveryKindOfWriteIsRefused(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, schema)
	// As a superuser, only the gateway stands in the way.
	db.Admin(t, "create extension dblink; alter role "+db.User+" superuser; alter role "+db.User+" set standard_conforming_strings = off")
	before := db.Dump(t)
	g := gateway(t, owner(db), pggate.Policy{})
	conn := open(t, g)
	for reason, statements := range map[string][]string{
		"only SELECT": {
			"insert into t values (3)", "update t set a = 0", "delete from t", "truncate t", "drop table t",
			"merge into t using t u on t.a = u.a when matched then delete",
			"create table n as select 1", "create temp table n (a int)", "alter role current_user password 'x'",
			"select 1; delete from t", "commit; delete from t; commit", "begin read write; delete from t; commit",
			"select 1 -- x\r; delete from t", "/* /* */ */ delete from t", `select '\'; delete from t; --'`,
			"do $$ begin delete from t; commit; end $$", "call wipe()",
			"copy t from stdin", "copy t to stdout", "copy (delete from t returning a) to stdout", "copy t to '/data/pg/t'",
			"lock table t", "vacuum t", "analyze t", "checkpoint", "notify c", "listen c", "discard all",
			"prepare p as delete from t", "execute p", "declare c cursor with hold for select 1", "alter system set work_mem = '5MB'",
		},
		"settings": {
			"set transaction read write", "set session characteristics as transaction read write", "reset all",
			"set default_transaction_read_only = off", "set role postgres", "set session authorization postgres",
			"set standard_conforming_strings = off", "set names 'SJIS'", "set search_path = elsewhere", "set statement_timeout = 0",
		},
		"prepared transactions": {"prepare transaction 'x'", "commit prepared 'x'"},
		"which writes": {
			"with d as (delete from t returning a) select * from d", "with i as (insert into t values (3)) select 1",
			"select 1 union (with u as (update t set a = 0 returning a) select a from u)", "explain delete from t",
		},
		"SELECT INTO":     {"select 1 into n", "select 1 into n union select 2", "explain select 1 into n"},
		"EXPLAIN ANALYZE": {"explain analyze select 1", "explain analyse select 1", `explain (verbose, "analyze" on) select 1`},
		"no part of":      {"explain analyze create table n as select 1", "explain execute p"},
		"lock rows":       {"select * from t for update", "select * from (select * from t for key share) x", "(select 1 from t for share) union select 1"},
		"is volatile": {
			"select nextval('s')", "select pg_catalog.setval('s', 9)", `select U&"n\0065xtval"('s')`, "select NEXTVAL('s')",
			"select " + db.Name + ".pg_catalog.nextval('s')", "values (nextval('s'))", "explain select nextval('s')",
			"select lo_create(0)", "select lo_unlink(4242)", "select * from lo_put(4242, 0, 'x')",
			"select 1 order by lo_create(0)", "select 1 limit bump(1)", "select sum(a) over (order by bump(a)) from t",
			"select coalesce(1, 2, 3, bump(1))", "select count(*) filter (where bump(a) > 0) from t",
			"select set_config('transaction_read_only', null, true)", "select pg_advisory_lock(1)", "select pg_notify('c', '')",
			"select pg_terminate_backend(0)", "select pg_read_file('PG_VERSION')", "select pg_stat_reset()",
			"select query_to_xml('select lo_create(0)', true, true, '')", "select ts_stat('select lo_create(0)::text::tsvector')",
			"select dblink_exec('', 'delete from t')", "select random('x')", "select json_scalar(1)", "select elsewhere.lower('x')",
			"select t.touch from t", "select (0::oid).lo_create", "select o.lo_create from unnest(array[0::oid]) o", "select (1).bump.abs",
			"select tally(a) from t", "select 1 ### 2", "select 1 operator(public.###) any (select 2)", "select a from t order by a using ###",
			"select 1::box2", "select array[1]::_box2", "select 1::checked", "select checked(1)", "select * from json_to_record('{}') r(a checked)",
		},
		"dynamic SQL": {
			"select dynamic('select lo_create(0)')", "select wrapped('select lo_create(0)')",
			"select * from crosstab('select 1, 1, lo_create(0)') x(a int, b oid)", "select * from connectby('t', 'a', 'a', '1', 0) x(a int)",
		},
		"not UTF-8":     {"select '\x95\\'; delete from t; --'"},
		"deeply nested": {"select " + strings.Repeat("1+", 20_000) + "lo_create(0)::int"},
	} {
		for _, sql := range statements {
			if e := wantError(t, conn, sql, "25006", reason); !strings.HasPrefix(e.Message, refused) || len(e.Message) > 600 {
				t.Errorf("%.80s: message %q", sql, e.Message)
			}
		}
	}
	wantError(t, conn, "select 1;\n/* {\"app\": \"dbt\"} */ delete\n\tfrom t", "25006", "may run: delete from t")
	// With the role's own setting, the server would see a call where the gateway sees a string.
	wantRow(t, conn, `select '\', ' , lo_create(0) --'`, `\`, " , lo_create(0) --")

	_, err := conn.ExecParams(t.Context(), "delete from t", nil, nil, nil, nil).Close()
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || !strings.HasPrefix(e.Message, refused+"the extended") {
		t.Errorf("extended protocol: %v", err)
	}
	conn.Frontend().Send(&pgproto3.FunctionCall{Function: 715, Arguments: [][]byte{[]byte("0")}}) // lo_create
	if err := conn.Frontend().Flush(); err != nil {
		t.Fatal(err)
	}
	m, err := conn.ReceiveMessage(t.Context())
	if e, ok := m.(*pgproto3.ErrorResponse); !ok || !strings.HasPrefix(e.Message, refused+"function-call") {
		t.Errorf("function call: %v, %v", m, err)
	}
	if _, err := conn.ReceiveMessage(t.Context()); err != nil {
		t.Fatal(err)
	}

	wantRow(t, conn, "select count(*) from t", "2")
	wantFault(t, g, nil)
	if diff := cmp.Diff(before, db.Dump(t)); diff != "" {
		t.Errorf("the database changed:\n%s", diff)
	}
}

func TestWhatGetsPastTheCheckIsRolledBack(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, schema+`
		create view creates as select lo_create(0) > 0 as ok;
		create view counts as select nextval('s');
		create view resets as select set_config('standard_conforming_strings', 'off', false);`)
	before := db.Dump(t)
	conn := open(t, gateway(t, owner(db), pggate.Policy{}))
	_, _ = run(conn, "begin; select * from creates; commit") // newer servers refuse it themselves
	wantError(t, conn, "select * from counts", "25006", "read-only transaction")
	wantRow(t, conn, "select * from resets; commit; show standard_conforming_strings", "on")
	if diff := cmp.Diff(before, db.Dump(t)); diff != "" {
		t.Errorf("the database changed:\n%s", diff)
	}
}

func TestFunctionsThatRunUnnamedAreRefusedUntilAllowed(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, `create type mood as enum ('ok'); create table m (a mood, n int); insert into m values ('ok', 1);
		create function same(mood, int) returns bool language sql as 'select true';
		create operator = (leftarg = mood, rightarg = int, function = same);
		create operator >= (leftarg = mood, rightarg = int, function = same)`)
	conn := open(t, gateway(t, owner(db), pggate.Policy{}))
	for _, sql := range []string{
		"select a in (1) from m", "select a in (select 1) from m", "select case a when 1 then 1 end from m", "select nullif(a, 1) from m",
		"select from m join (select 1 a) x using (a)", "select from m natural join (select 1 a) x", "select a between 1 and a from m",
	} {
		wantError(t, conn, sql, "25006", "public.same is volatile")
	}
	db.Exec(t, `create function score(mood) returns int language sql as 'select 7'; create cast (mood as int) with function score as implicit`)
	wantError(t, open(t, gateway(t, owner(db), pggate.Policy{})), "select a + n from m", "25006", "postgres.allow_functions")
	conn = open(t, gateway(t, owner(db), pggate.Policy{AllowFunctions: []string{"score", "public.same"}}))
	wantRow(t, conn, "select a + n from m where a = 1", "8")
}

// postgis has the shapes that PostGIS 3.3 gives the catalogue. The real one would double the test image.
const postgis = `
	create extension tablefunc;
	create schema topology;
	grant usage on schema topology to public;
	create type geometry as (x int);
	create type topology.topogeometry as (id int);
	create function topology.geometry(t topology.topogeometry) returns geometry language plpgsql as 'begin return row(t.id)::geometry; end';
	create cast (topology.topogeometry as geometry) with function topology.geometry as implicit;
	create function st_srid(geometry) returns int immutable language sql as 'select $1.x';
	create function topology.st_srid(topology.topogeometry) returns int language sql as 'select 1';
	create function topology.droptopology(text) returns int language sql as 'select 1';
	alter extension tablefunc add function topology.geometry;
	alter extension tablefunc add function topology.st_srid;
	alter extension tablefunc add function topology.droptopology;
	create table places as select row(4)::geometry as geometry, row(7)::topology.topogeometry as topo;
	grant select on places to public;`

func TestAnExtensionsHarmlessFunctionsStopNoQuery(t *testing.T) {
	db := pgtest.New(t)
	db.Admin(t, postgis+"alter database "+db.Name+" set search_path = public, topology")
	wantError(t, open(t, gateway(t, owner(db), pggate.Policy{})), "select 1", "25006", "implicit cast") // a namesake of another's
	db.Admin(t, "update pg_extension set extname = 'postgis_topology' where extname = 'tablefunc'")
	conn := open(t, gateway(t, owner(db), pggate.Policy{}))
	wantRow(t, conn, "select 1, st_srid(p.geometry), st_srid(topo::geometry) from places p", "1", "4", "7")
	if e := wantError(t, conn, "select droptopology('t')", "25006", "postgres.allow_functions"); strings.Contains(e.Message, "STABLE") {
		t.Errorf("the advice is to alter an extension: %s", e.Message)
	}
}

func TestAnExtensionsAggregateMayKeepItsStateInVolatileCode(t *testing.T) {
	db := pgtest.New(t)
	db.Admin(t, `create extension tablefunc;
		create function gather(internal, anynonarray) returns internal language internal as 'array_agg_transfn';
		create function finish(internal, anynonarray) returns anyarray language internal as 'array_agg_finalfn';
		create aggregate st_collect(anynonarray) (sfunc = gather, stype = internal, finalfunc = finish, finalfunc_extra)`)
	wantError(t, open(t, gateway(t, owner(db), pggate.Policy{})), "select st_collect(1)", "25006", "is volatile")
	db.Admin(t, "alter extension tablefunc add function gather; alter extension tablefunc add function finish")
	wantRow(t, open(t, gateway(t, owner(db), pggate.Policy{})), "select st_collect(1)", "{1}")
}

func TestCrosstabNamesTheSettingThatLetsItRun(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, "create extension tablefunc")
	const sql = "select * from crosstab('select 1, 2, 3') x(a int, b int)"
	wantError(t, open(t, gateway(t, owner(db), pggate.Policy{})), sql, "25006", "postgres.allow_functions, and the SQL that it is given then runs unchecked")
	wantRow(t, open(t, gateway(t, owner(db), pggate.Policy{AllowFunctions: []string{"crosstab"}})), sql, "1", "3")
}

func TestReadingGivesTheServersOwnAnswers(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, schema+"drop function public.random(text)")
	conn := open(t, gateway(t, owner(db), pggate.Policy{}))
	for _, sql := range []string{
		"table t", "values (1, null), (2, 'é😀')", "show server_version", "explain (costs off) select * from t", "select from t", "", "-- nothing", ";",
		`select t."delete", t.system, 'drop table t; --', $$; commit$$ as update /* insert into t */ from t -- ; delete from t`,
		"select a, sum(a) over (order by a rows 1 preceding), rank() over w from t window w as (order by a desc)",
		"with recursive r(n) as (select 1 union all select n + 1 from r where n < 5) cycle n set c using p select n from r",
		"select random() < 2, clock_timestamp() >= now(), length(gen_random_uuid()::text), pg_relation_size('t'), lower('A'), twice(2)",
		"select a, grouping(a), count(*) filter (where a between 1 and 2) from t group by rollup (a) order by 1 nulls last",
		"select distinct on (a) a::numeric(5, 2), (array[a, 2])[1:2], row(a), greatest(a, 1.5), b'01', true is true, a is null from t",
		"select extract(year from date '2020-01-02'), trim(both 'x' from 'xa'), 'a' similar to 'a', 'a' collate \"C\", make_interval(days => 1)",
		"select x.* from t, lateral generate_series(1, a) with ordinality x join t u tablesample system (100) on exists (select 1)",
		"select * from json_to_record('{\"a\": 1}') r(a int), xmltable('/r' passing '<r/>' columns n for ordinality)",
		"select percentile_cont(0.5) within group (order by a), current_user, xmlserialize(content xmlelement(name a) as text) from t",
		"select column_name, data_type from information_schema.columns where table_name = 't' order by 1",
		"select 1; select repeat('x', 200000)",
		"select 1" + strings.Repeat(" union all select 1", 500),
	} {
		got, err := run(conn, sql)
		if diff := cmp.Diff(db.Exec(t, sql), got); err != nil || diff != "" {
			t.Errorf("%.200s: %v\n%.400s", sql, err, diff)
		}
	}
}

func TestOrdinaryErrorsStayOrdinary(t *testing.T) {
	g := gateway(t, owner(pgtest.New(t)), pggate.Policy{})
	conn := open(t, g)
	if e := wantError(t, conn, "select 'é' from from", "42601", `syntax error at or near "from"`); e.Position != 17 {
		t.Errorf("position %d, want 17", e.Position)
	}
	if e := wantError(t, conn, "select 'é'; select nope", "42703", "nope"); e.Position != 20 {
		t.Errorf("position %d, want 20", e.Position)
	}
	if e := wantError(t, conn, "select repeat('é', 1000000)::int", "22P02", "invalid input"); len(e.Message) > 16<<10 {
		t.Errorf("an error of %d bytes was passed on", len(e.Message))
	}
	wantError(t, conn, "select 1 / (3 - n) from generate_series(1, 5) n", "22012", "division by zero")
	wantRow(t, conn, "select 1", "1")
	wantFault(t, g, nil)
}

func TestTransactionControlIsAnsweredWithoutTheServer(t *testing.T) {
	db := pgtest.New(t)
	conn := open(t, gateway(t, owner(db), pggate.Policy{}))
	for _, step := range []struct {
		sql    string
		status byte
	}{{"BEGIN", 'T'}, {"savepoint a; select 1; rollback to a; release a", 'T'}, {"commit and chain", 'T'}, {"end", 'I'}, {"start transaction; abort", 'I'}} {
		if _, err := run(conn, step.sql); err != nil || conn.TxStatus() != step.status {
			t.Errorf("%s: status %c, %v", step.sql, conn.TxStatus(), err)
		}
		if states := db.Admin(t, "select state "+ours); states[0][0] != "idle" {
			t.Errorf("%s: the server is %s", step.sql, states)
		}
	}
}

func TestRowLimitLeavesTheRestUncomputed(t *testing.T) {
	g := gateway(t, owner(pgtest.New(t)), pggate.Policy{MaxRows: 3})
	conn := open(t, g)
	const failsAtFour = "select 1 / (4 - n) from generate_series(1, 9) n"
	results, err := conn.Exec(t.Context(), "SET dbtbox.row_limit = 3; "+failsAtFour).ReadAll()
	if err != nil || len(pgtest.Rows(results)) != 3 || results[1].CommandTag.String() != "SELECT 3" {
		t.Fatal(pgtest.Rows(results), err)
	}
	wantRow(t, conn, "select 1", "1")
	wantError(t, open(t, g), failsAtFour, "22012", "")
	for _, off := range []string{"set dbtbox.row_limit = 0", "reset dbtbox.row_limit"} {
		wantError(t, conn, "set dbtbox.row_limit to 1; "+off+"; "+failsAtFour, "22012", "")
	}
	for _, value := range []string{"-1", "'x'", "1.5", "1, 2", "99999999999"} {
		wantError(t, conn, "set dbtbox.row_limit = "+value, "25006", "whole number")
	}
	wantFault(t, g, nil)
}

// script is a client that sends fixed bytes, and hangs up once the gateway has nothing left to answer.
type script struct {
	net.Conn
	io.Reader
	answers bytes.Buffer
	ended   context.Context
}

func (s *script) Write(b []byte) (int, error) { return s.answers.Write(b) }
func (s *script) Close() error                { return nil }
func (s *script) Read(b []byte) (int, error) {
	n, err := s.Reader.Read(b)
	if err != nil {
		<-s.ended.Done()
	}
	return n, err
}

func FuzzClientMessages(f *testing.F) {
	for _, messages := range [][]pgproto3.FrontendMessage{
		{&pgproto3.Query{String: "begin; select * from t; commit"}, &pgproto3.Query{String: "delete from t"}},
		{&pgproto3.Query{String: "select 1\x00; delete from t"}, &pgproto3.CopyData{Data: []byte("1")}},
		{&pgproto3.Parse{Query: "delete from t"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Query{}, &pgproto3.Sync{}},
		{&pgproto3.FunctionCall{Function: 715}, &pgproto3.PasswordMessage{}},
	} {
		b, _ := (&pgproto3.SSLRequest{}).Encode(nil)
		b, _ = (&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30}).Encode(b)
		for _, m := range append(messages, &pgproto3.Terminate{}) {
			b, _ = m.Encode(b)
		}
		f.Add(b)
	}
	db := pgtest.New(f)
	db.Exec(f, "create table t as select 1 a")
	g := gateway(f, owner(db), pggate.Policy{})
	witness, err := dial(f.Context(), gateway(f, owner(db), pggate.Policy{Write: true}))
	if err != nil {
		f.Fatal(err)
	}
	pggate.Warm()
	f.Fuzz(func(t *testing.T, input []byte) {
		ended, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond) // for inputs that stop mid-message
		defer cancel()
		conn := &script{Reader: bytes.NewReader(input), ended: ended}
		_ = g.Serve(t.Context(), conn)
		answers := bytes.TrimLeft(conn.answers.Bytes(), "N")
		if bytes.Contains(answers, []byte(db.Password)) {
			t.Error("the password was sent")
		}
		for front := pgproto3.NewFrontend(bytes.NewReader(answers), nil); ; {
			if _, err := front.Receive(); errors.Is(err, io.ErrUnexpectedEOF) {
				break
			} else if err != nil {
				t.Fatalf("a malformed answer: %v", err)
			}
		}
		wantRow(t, witness, "select * from t", "1")
	})
}
