package pggate

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
)

//go:embed audit.sql
var auditSQL string

// Report is what [Audit] found.
type Report struct {
	ServerVersion string
	// Warnings name the ways in which the login can act where no rollback reaches.
	Warnings []string
	// LeastPrivilegeSQL creates a login that can read what this one's schemas hold, and no more.
	LeastPrivilegeSQL string
}

// Audit logs in and reports what the login could do if a statement got past the
// gateway. A failure to connect wraps [ErrUnavailable] and may name the real host.
func Audit(ctx context.Context, login Login) (Report, error) {
	if err := login.validate(); err != nil {
		return Report{}, err
	}
	s, err := connect(ctx, login)
	if err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer s.close()
	found, err := s.inspect(ctx, login, auditSQL,
		`SELECT quote_ident(current_database()), quote_ident(current_user)`,
		`SELECT quote_ident(nspname) FROM pg_namespace
		 WHERE nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(oid, 'USAGE') ORDER BY nspname`)
	if err != nil {
		return Report{}, fmt.Errorf("read the login's privileges: %w", err)
	}
	warnings, names, schemas := found.rows[0], found.rows[1][0], found.rows[2]
	report := Report{
		ServerVersion:     s.pg.ParameterStatus("server_version"),
		LeastPrivilegeSQL: leastPrivilegeSQL(names[0], names[1], schemas),
	}
	for _, row := range warnings {
		report.Warnings = append(report.Warnings, row[0])
	}
	return report, nil
}

// leastPrivilegeSQL takes names that the server has quoted.
func leastPrivilegeSQL(database, builder string, schemas [][]string) string {
	var sql strings.Builder
	fmt.Fprintf(&sql, `CREATE ROLE dbtbox_reader LOGIN; -- then, in psql: \password dbtbox_reader
ALTER ROLE dbtbox_reader SET default_transaction_read_only = on;
GRANT CONNECT ON DATABASE %s TO dbtbox_reader;
`, database)
	for _, row := range schemas {
		fmt.Fprintf(&sql, `GRANT USAGE ON SCHEMA %[1]s TO dbtbox_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA %[1]s TO dbtbox_reader;
ALTER DEFAULT PRIVILEGES FOR ROLE %[2]s IN SCHEMA %[1]s GRANT SELECT ON TABLES TO dbtbox_reader;
`, row[0], builder)
	}
	return sql.String()
}
