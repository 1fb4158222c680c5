package profile

import (
	"cmp"
	"time"
)

// Postgres is the real login, for the gateway alone.
type Postgres struct {
	Host     string // a name, an address, or the absolute path of a socket folder
	Port     int
	User     string
	Password string `json:"-"`
	Database string
	SSLMode  string // "" if the profile has none
	// The files are absolute host paths with links resolved. SSLRootCert may
	// also be libpq's word "system".
	SSLCert, SSLKey, SSLRootCert string

	Role, SearchPath, ApplicationName string
	ConnectTimeout                    time.Duration // 0 waits for ever
}

// String leaves out the login: any part of it may come from a secret variable.
func (Postgres) String() string { return "Postgres login" }

// GoString leaves out the login.
func (p Postgres) GoString() string { return p.String() }

// The keys of dbt-postgres's PostgresCredentials.
var (
	postgresAliases = map[string]string{"dbname": "database", "pass": "password"}
	postgres        = warehouse{
		aliases:      postgresAliases,
		required:     keys("host port user database schema"),
		public:       keys("user role search_path application_name connect_timeout keepalives_idle autocommit retries"),
		private:      keys("host port password sslmode sslcert sslkey sslrootcert"),
		placeholders: map[string]any{"host": placeholder + ".invalid", "port": 5432, "user": placeholder, "password": placeholder},
	}
	sslModes = keys("disable allow prefer require verify-ca verify-full")
)

func (p *Profile) postgres(t *Target, e *entry) {
	e.rename(postgresAliases)
	e.require(postgres.required...)
	t.Postgres = &Postgres{
		Host:            e.text("host"),
		Port:            e.port(0),
		User:            e.text("user"),
		Password:        e.text("password"),
		Database:        e.text("database"),
		SSLMode:         e.text("sslmode"),
		SSLCert:         p.hostFile(e, "sslcert"),
		SSLKey:          p.hostFile(e, "sslkey"),
		SSLRootCert:     e.text("sslrootcert"),
		Role:            e.text("role"),
		SearchPath:      e.text("search_path"),
		ApplicationName: cmp.Or(e.text("application_name"), "dbt"),
		ConnectTimeout:  time.Duration(e.integer("connect_timeout", 10)) * time.Second,
	}
	if t.Postgres.SSLRootCert != "system" {
		t.Postgres.SSLRootCert = p.hostFile(e, "sslrootcert")
	}
	if mode := t.Postgres.SSLMode; mode != "" && !sslModes.has(mode) {
		e.failf("`sslmode` must be one of %q", sslModes)
	}
	t.publish(e, postgres.public)
	t.fill(map[string]any{"user": placeholder})
}
