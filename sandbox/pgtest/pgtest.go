// Package pgtest gives tests a real PostgreSQL on loopback: one container for
// each test binary, which ends with it, and a fresh database for each test.
// Only tests may import it.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// DB is a database, and the login that owns it. The owner is no superuser.
type DB struct {
	Host      string // 127.0.0.1, the only name in the server's certificate
	Port      int
	SocketDir string // in its folder "pgbouncer", a PgBouncer in transaction mode has the same Port
	RootCert  string // the file of the authority behind the server's certificate
	Name      string
	User      string // start the names of further roles with it: they are the whole server's
	Password  string

	server *server
}

// testName matches the names that New gives out.
var testName = regexp.MustCompile(`test_[a-z2-7]{12}`)

// New creates a database that is dropped when the test ends. With no container engine, the test fails.
func New(t testing.TB) *DB {
	t.Helper()
	s, err := sharedServer()
	if err != nil {
		t.Fatalf("start PostgreSQL in a container: %v", err)
	}
	name := "test_" + strings.ToLower(rand.Text()[:12])
	db := &DB{
		Host: "127.0.0.1", Port: s.port, SocketDir: filepath.Join(s.dir, "socket"), RootCert: filepath.Join(s.dir, "ca.crt"),
		Name: name, User: name, Password: rand.Text(), server: s,
	}
	db.query(t, "postgres", s.password, "postgres",
		fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, db.Password),
		fmt.Sprintf("CREATE DATABASE %[1]s OWNER %[1]s", name))
	t.Cleanup(func() { db.query(t, "postgres", s.password, "postgres", "DROP DATABASE "+name+" WITH (FORCE)") })
	return db
}

// Exec runs statements as the owner, and returns the last one's rows as text.
func (db *DB) Exec(t testing.TB, sql string) [][]string {
	t.Helper()
	return db.query(t, db.User, db.Password, db.Name, sql)
}

// Admin is Exec as the superuser.
func (db *DB) Admin(t testing.TB, sql string) [][]string {
	t.Helper()
	return db.query(t, "postgres", db.server.password, db.Name, sql)
}

// Await returns once condition, a boolean SQL expression, holds for the superuser.
// It is for states of which the server gives no signal, such as those in pg_stat_activity.
func (db *DB) Await(t testing.TB, condition string) {
	t.Helper()
	db.Admin(t, `SET statement_timeout = '30s'; DO $await$ BEGIN
		WHILE (`+condition+`) IS NOT TRUE LOOP PERFORM pg_sleep(0.005), pg_stat_clear_snapshot(); END LOOP;
	END $await$`)
}

func (db *DB) query(t testing.TB, user, password, database string, requests ...string) (rows [][]string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // t's own has ended by clean-up
	defer cancel()
	conn, err := pgconn.Connect(ctx, fmt.Sprintf("host=%s port=%d user=%s password=%s dbname=%s sslmode=prefer application_name=pgtest",
		db.Host, db.Port, user, password, database))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	var results []*pgconn.Result
	for _, sql := range requests {
		if results, err = conn.Exec(ctx, sql).ReadAll(); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
	}
	return Rows(results)
}

// Rows returns the last result's rows as text. NULL is the empty string.
func Rows(results []*pgconn.Result) (rows [][]string) {
	if len(results) == 0 {
		return nil
	}
	for _, values := range results[len(results)-1].Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		rows = append(rows, row)
	}
	return rows
}

// Dump returns the database as SQL, with its data, sequences, large objects and
// settings, and the server's roles less those of other tests. Equal states give equal dumps.
func (db *DB) Dump(t testing.TB) string {
	t.Helper()
	// The roles come without headings and blank lines, which other tests' roles bring with them.
	const script = `roles=$(pg_dumpall --roles-only) && printf '%s\n' "$roles" | grep -v -e '^--' -e '^$' && pg_dump --create --blobs "$0"`
	text, err := db.server.run(t.Context(), "sh", "-c", script, db.Name)
	if err != nil {
		t.Fatal(err)
	}
	var dump strings.Builder
	for line := range strings.Lines(text) {
		name := testName.FindString(line)
		random := strings.HasPrefix(line, `\restrict `) || strings.HasPrefix(line, `\unrestrict `)
		if !random && (name == "" || name == db.Name) {
			dump.WriteString(line)
		}
	}
	return dump.String()
}

// RequireTLS makes the server turn the owner away on TCP without TLS.
func (db *DB) RequireTLS(t testing.TB) {
	t.Helper()
	db.Admin(t, "GRANT tls_only TO "+db.User)
}

// RequireClientCert makes a certificate the owner's only way in on TCP, and
// returns its files. Exec stops working; Admin does not.
func (db *DB) RequireClientCert(t testing.TB) (certFile, keyFile string) {
	t.Helper()
	certFile, keyFile, err := db.server.authority.issue(db.User)
	if err != nil {
		t.Fatal(err)
	}
	db.Admin(t, "GRANT cert_only TO "+db.User)
	return certFile, keyFile
}

// Stop shuts the server down until Start or the end of the test. The server is
// the whole binary's, so the test must not be parallel.
func (db *DB) Stop(t testing.TB) {
	t.Helper()
	t.Cleanup(func() { db.Start(t) })
	if _, err := db.server.run(t.Context(), "pg_ctl", "stop", "--wait", "--mode=fast"); err != nil {
		t.Fatal(err)
	}
}

// Start starts a stopped server on the same port, with its data.
func (db *DB) Start(t testing.TB) {
	t.Helper()
	if err := db.server.start(context.WithoutCancel(t.Context())); err != nil {
		t.Fatal(err)
	}
}
