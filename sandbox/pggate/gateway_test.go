package pggate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

// ours selects the gateway's connections to the test's database.
const ours = "from pg_stat_activity where datname = current_database() and application_name = 'dbt'"

var modes = map[string]pggate.Policy{"read-only": {}, "writing": {Write: true}}

func owner(db *pgtest.DB) pggate.Login {
	return pggate.Login{Host: db.Host, Port: db.Port, User: db.User, Password: db.Password, Database: db.Name, SSLMode: "disable"}
}

func gateway(t testing.TB, login pggate.Login, policy pggate.Policy) *pggate.Gateway {
	t.Helper()
	g, err := pggate.New(login, policy)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

// dial connects over a pipe, asking for a user, a database and options that must all be ignored.
func dial(ctx context.Context, g *pggate.Gateway) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig("host=127.0.0.1 user=postgres password=dummy dbname=template1 sslmode=disable " +
		"options='-c standard_conforming_strings=off -c search_path=planted' client_encoding=SJIS")
	if err != nil {
		return nil, err
	}
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() { _ = g.Serve(ctx, far) }()
		return near, nil
	}
	return pgconn.ConnectConfig(ctx, config)
}

func open(t testing.TB, g *pggate.Gateway) *pgconn.PgConn {
	t.Helper()
	conn, err := dial(t.Context(), g)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// listen serves g on a loopback port.
func listen(t testing.TB, g *pggate.Gateway) (port int) {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() { _ = g.Serve(t.Context(), conn) }()
		}
	}()
	return l.Addr().(*net.TCPAddr).Port
}

func run(conn *pgconn.PgConn, sql string) ([][]string, error) {
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	return pgtest.Rows(results), err
}

func wantRow(t testing.TB, conn *pgconn.PgConn, sql string, want ...string) {
	t.Helper()
	rows, err := run(conn, sql)
	if err != nil {
		t.Errorf("%s: %v", sql, err)
	} else if diff := cmp.Diff([][]string{want}, rows); diff != "" {
		t.Errorf("%s (-want +got):\n%s", sql, diff)
	}
}

func wantError(t testing.TB, conn *pgconn.PgConn, sql, code, text string) pgconn.PgError {
	t.Helper()
	_, err := run(conn, sql)
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.Code != code || !strings.Contains(e.Message, text) {
		t.Errorf("%.200s: got %.400v, want %s with %q", sql, err, code, text)
		return pgconn.PgError{}
	}
	return *e
}

func wantFault(t testing.TB, g *pggate.Gateway, want error) {
	t.Helper()
	if got := g.Fault(); !errors.Is(got, want) {
		t.Errorf("Fault() = %v, want %v", got, want)
	}
}

func TestLimitsStopAStatementAndSpareTheSession(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, `
		create function noisy() returns int stable language plpgsql as $$ begin loop raise notice 'x'; end loop; end $$;
		create function stubborn() returns int stable language plpgsql as $$ begin
			loop begin perform pg_sleep(600); exception when query_canceled then null; end; end loop; end $$`)
	const endless = "with recursive r(n) as (select 1 union all select n + 1 from r) select n from r"
	brief := pggate.Policy{StatementTimeout: 200 * time.Millisecond}
	for name, tc := range map[string]struct {
		policy          pggate.Policy
		sql, code, text string
		fault           error
	}{
		"one row too many": {pggate.Policy{MaxRows: 1}, "values (1), (2)", "54000", "postgres.max_rows", pggate.ErrLimit},
		"endless rows":     {pggate.Policy{MaxRows: 100}, endless, "54000", "postgres.max_rows", pggate.ErrLimit},
		"endless bytes":    {pggate.Policy{MaxBytes: 5000}, endless, "54000", "postgres.max_bytes", pggate.ErrLimit},
		"one huge row":     {pggate.Policy{MaxBytes: 5000}, "select repeat('x', 10000000)", "54000", "postgres.max_bytes", pggate.ErrLimit},
		"endless notices":  {pggate.Policy{MaxBytes: 5000}, "select noisy()", "54000", "postgres.max_bytes", pggate.ErrLimit},
		"long SQL":         {pggate.Policy{}, "select 1" + strings.Repeat(" ", 3<<20), "54000", "longer than", pggate.ErrLimit},
		"timeout":          {brief, "select pg_sleep(600)", "57014", "200ms", pggate.ErrTimeout},
		"trapped timeout":  {brief, "select stubborn()", "57014", "200ms", pggate.ErrTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			g := gateway(t, owner(db), tc.policy)
			conn := open(t, g)
			wantError(t, conn, tc.sql, tc.code, tc.text)
			wantFault(t, g, tc.fault)
			db.Await(t, "not exists (select "+ours+" and state <> 'idle')")
			wantRow(t, conn, "select 1", "1")
		})
	}
}

func TestTheServerEnforcesTheTimeoutToo(t *testing.T) {
	conn := open(t, gateway(t, owner(pgtest.New(t)), pggate.Policy{StatementTimeout: time.Minute}))
	wantRow(t, conn, "select current_setting('statement_timeout'), current_setting('transaction_read_only')", "1min", "on")
}

func TestAQueryStopsOnTheServerWithItsJob(t *testing.T) {
	db := pgtest.New(t)
	for mode, policy := range modes {
		for _, how := range []string{"cancel", "close", "hang up"} {
			t.Run(mode+"/"+how, func(t *testing.T) {
				g := gateway(t, owner(db), policy)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				conn, err := dial(ctx, g)
				if err != nil {
					t.Fatal(err)
				}
				wantRow(t, conn, "show client_connection_check_interval", "1s")
				sql := "select pg_sleep(600)"
				if policy.Write { // leaves only the cancel request to stop it
					sql = "set client_connection_check_interval = 0; " + sql
				}
				failed := make(chan error)
				go func() { _, err := run(conn, sql); failed <- err }()
				db.Await(t, "exists (select "+ours+" and wait_event = 'PgSleep')")
				map[string]func(){"cancel": cancel, "close": g.Close, "hang up": func() { _ = conn.Conn().Close() }}[how]()
				if <-failed == nil {
					t.Error("the query succeeded")
				}
				db.Await(t, "not exists (select "+ours+")")
				wantFault(t, g, nil)
			})
		}
	}
}

func TestAServerThatGoesAwayIsUnavailableUntilItIsBack(t *testing.T) {
	db := pgtest.New(t)
	reader, writer := gateway(t, owner(db), pggate.Policy{}), gateway(t, owner(db), pggate.Policy{Write: true})
	reading, writing := open(t, reader), open(t, writer)
	wantRow(t, reading, "select 1", "1")
	db.Stop(t)

	wantError(t, reading, "select 1", "08006", "lost its connection")
	wantFault(t, reader, pggate.ErrUnavailable)
	_, _ = io.Copy(io.Discard, writing.Conn())
	wantFault(t, writer, pggate.ErrUnavailable)
	late := gateway(t, owner(db), pggate.Policy{})
	if _, err := dial(t.Context(), late); err == nil {
		t.Error("connected to a stopped server")
	}
	wantFault(t, late, pggate.ErrUnavailable)

	db.Start(t)
	wantRow(t, open(t, gateway(t, owner(db), pggate.Policy{})), "select 1", "1")
}

func TestClientsShareAFewServerConnections(t *testing.T) {
	db := pgtest.New(t)
	g := gateway(t, owner(db), pggate.Policy{})
	var clients sync.WaitGroup
	var pids sync.Map
	for range 80 {
		conn := open(t, g)
		clients.Go(func() {
			if rows, err := run(conn, "select pg_backend_pid(), pg_sleep(0.02)"); err != nil {
				t.Error(err)
			} else {
				pids.Store(rows[0][0], true)
			}
		})
	}
	clients.Wait()
	count := 0
	for range pids.Range {
		count++
	}
	if count > 8 {
		t.Errorf("%d server connections, want at most 8", count)
	}
	if _, err := dial(t.Context(), g); !strings.Contains(fmt.Sprint(err), "more than 80 connections") {
		t.Errorf("one client too many: %v", err)
	}
	g.Close()
	db.Await(t, "not exists (select "+ours+")")
	if _, err := dial(t.Context(), g); err == nil {
		t.Error("a closed gateway took a client")
	}
}

func TestAWritingJobPassesThrough(t *testing.T) {
	db := pgtest.New(t)
	g := gateway(t, owner(db), pggate.Policy{Write: true, MaxRows: 1})
	conn := open(t, g)
	wantRow(t, conn, "create table t (a int); select current_user", db.User)
	if _, err := conn.CopyFrom(t.Context(), strings.NewReader(strings.Repeat("1\n", 100_000)), "copy t from stdin"); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.ExecParams(t.Context(), "insert into t values ($1)", [][]byte{[]byte("2")}, nil, nil, nil).Close(); err != nil {
		t.Fatal(err)
	}
	if got := db.Exec(t, "select sum(a) from t")[0][0]; got != "100002" {
		t.Errorf("sum = %s", got)
	}
	// This is how dbt cancels a model, and no fault.
	wantRow(t, open(t, g), fmt.Sprintf("select pg_terminate_backend(%d)", conn.PID()), "t")
	_, _ = io.Copy(io.Discard, conn.Conn())
	wantFault(t, g, nil)
}

func BenchmarkThousandRows(b *testing.B) {
	db := pgtest.New(b)
	db.Exec(b, "create table t as select n, md5(n::text) a, now() b, n * 1.5 c from generate_series(1, 1000) n")
	port := listen(b, gateway(b, owner(db), pggate.Policy{}))
	for name, port := range map[string]int{"direct": db.Port, "gateway": port} {
		b.Run(name, func(b *testing.B) {
			conn, err := pgconn.Connect(b.Context(), fmt.Sprintf("host=127.0.0.1 port=%d user=%s password=%s sslmode=disable", port, db.User, db.Password))
			if err != nil {
				b.Fatal(err)
			}
			defer func() { _ = conn.Close(b.Context()) }()
			wantRow(b, conn, "select 1", "1")
			for b.Loop() {
				if rows, err := run(conn, "select * from t limit 1000"); err != nil || len(rows) != 1000 {
					b.Fatal(len(rows), err)
				}
			}
		})
	}
}

// BenchmarkFirstAnswer is what each job pays once: the login and the function catalogue.
func BenchmarkFirstAnswer(b *testing.B) {
	db := pgtest.New(b)
	pggate.Warm()
	for b.Loop() {
		g := gateway(b, owner(db), pggate.Policy{})
		wantRow(b, open(b, g), "select 1", "1")
		g.Close()
	}
}
