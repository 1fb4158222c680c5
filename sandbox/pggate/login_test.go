package pggate_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dbtbox/dbtbox/sandbox/pggate"
	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

const usesTLS = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"

func TestEachSSLModeAndASocketDirectory(t *testing.T) {
	db := pgtest.New(t)
	login := owner(db)
	login.SSLRootCert = db.RootCert
	for mode, want := range map[string]string{"disable": "f", "allow": "f", "prefer": "t", "": "t", "require": "t", "verify-ca": "t", "verify-full": "t"} {
		login.SSLMode = mode
		wantRow(t, open(t, gateway(t, login, pggate.Policy{})), usesTLS, want)
	}
	db.RequireTLS(t)
	login.SSLMode = "allow"
	wantRow(t, open(t, gateway(t, login, pggate.Policy{})), usesTLS, "t")
	login.Host = db.SocketDir
	wantRow(t, open(t, gateway(t, login, pggate.Policy{})), "select inet_client_addr() is null", "t")
}

func TestClientCertificate(t *testing.T) {
	db := pgtest.New(t)
	login := owner(db)
	login.Password, login.SSLMode, login.SSLRootCert = "", "verify-full", db.RootCert
	login.SSLCert, login.SSLKey = db.RequireClientCert(t)
	wantRow(t, open(t, gateway(t, login, pggate.Policy{})), "select current_user", db.User)
}

func TestOnlyTheLoginDecidesTheSession(t *testing.T) {
	db := pgtest.New(t)
	db.Admin(t, fmt.Sprintf(`create role %[1]s_plain role %[1]s; create role "%[1]s ""Odd""" role %[1]s;
		alter role %[1]s password ' it''s \ é'`, db.User))
	login := owner(db)
	login.Password, login.SearchPath, login.ApplicationName = ` it's \ é`, `a, "B c"`, "nightly"
	for role, want := range map[string]string{db.User + "_PLAIN": db.User + "_plain", `"` + db.User + ` ""Odd"""`: db.User + ` "Odd"`} {
		login.Role = role
		for _, policy := range modes {
			wantRow(t, open(t, gateway(t, login, policy)),
				`select session_user, current_user, current_database(), current_setting('search_path'),
				current_setting('application_name'), current_setting('client_encoding')`,
				db.User, want, db.Name, `a, "B c"`, "nightly", "UTF8")
		}
	}
}

func TestTheHostsEnvironmentIsIgnored(t *testing.T) {
	db := pgtest.New(t)
	passfile := filepath.Join(t.TempDir(), "pgpass")
	if err := os.WriteFile(passfile, []byte("*:*:*:*:"+db.Password), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PGPASSFILE", passfile)
	t.Setenv("PGPASSWORD", db.Password)
	for name := range strings.FieldsSeq(`PGPORT PGDATABASE PGUSER PGCONNECT_TIMEOUT PGSSLMODE PGSSLKEY PGSSLCERT PGSSLCERTMODE PGSSLROOTCERT
		PGSSLNEGOTIATION PGTARGETSESSIONATTRS PGSERVICE PGSERVICEFILE PGTZ PGOPTIONS PGMINPROTOCOLVERSION PGMAXPROTOCOLVERSION PGCHANNELBINDING PGREQUIREAUTH`) {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "nonsense")
			login := owner(db)
			login.SSLMode = ""
			if _, err := pggate.Audit(t.Context(), login); err != nil {
				t.Error(err)
			}
		})
	}
	login := owner(db)
	login.Password = ""
	if _, err := pggate.Audit(t.Context(), login); !errors.Is(err, pggate.ErrUnavailable) {
		t.Errorf("with no password: %v", err)
	}
}

func TestAFailedLoginTellsTheClientNoSecret(t *testing.T) {
	db := pgtest.New(t)
	for name, tc := range map[string]struct {
		change func(*pggate.Login)
		cause  string
	}{
		"password":   {func(l *pggate.Login) { l.Password += "x" }, "password authentication failed"},
		"role":       {func(l *pggate.Login) { l.Role = "none; select 1" }, "does not exist"},
		"socket":     {func(l *pggate.Login) { l.Host = db.SocketDir + "/gone" }, "no such file"},
		"root file":  {func(l *pggate.Login) { l.SSLMode, l.SSLRootCert = "verify-ca", db.RootCert+".gone" }, "no such file"},
		"unknown CA": {func(l *pggate.Login) { l.SSLMode = "verify-full" }, "certificate"},
		"host name":  {func(l *pggate.Login) { l.Host, l.SSLMode, l.SSLRootCert = "localhost", "verify-full", db.RootCert }, "certificate"},
	} {
		for mode, policy := range modes {
			t.Run(name+"/"+mode, func(t *testing.T) {
				login := owner(db)
				tc.change(&login)
				g := gateway(t, login, policy)
				_, err := dial(t.Context(), g)
				told, ok := errors.AsType[*pgconn.PgError](err)
				if !ok || told.Code != "08006" {
					t.Fatalf("the client got %v", err)
				}
				for _, secret := range []string{db.Password, login.Host, filepath.Dir(db.RootCert)} {
					if strings.Contains(fmt.Sprintf("%#v", told), secret) {
						t.Errorf("the client was told %q", secret)
					}
				}
				wantFault(t, g, pggate.ErrUnavailable)
				if fault := fmt.Sprint(g.Fault()); !strings.Contains(fault, tc.cause) || strings.Contains(fault, db.Password) {
					t.Errorf("Fault() = %s", fault)
				}
			})
		}
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, login := range map[string]pggate.Login{
		"host":        {User: "u"},
		"user":        {Host: "h"},
		"port":        {Host: "h", User: "u", Port: 70000},
		"sslmode":     {Host: "h", User: "u", SSLMode: "on"},
		"sslrootcert": {Host: "h", User: "u", SSLMode: "verify-ca"},
		"search_path": {Host: "h", User: "u", SearchPath: "a b"},
		"NUL":         {Host: "h", User: "u", SearchPath: "a\x00options\x00x"},
	} {
		if _, err := pggate.New(login, pggate.Policy{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about the %s", err, want)
		}
	}
}
