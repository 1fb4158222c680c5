package warehouse

import (
	"context"
	"errors"
	"net"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/sandbox/pggate"
)

const (
	postgresService = "postgres"
	postgresPort    = 5432
)

// An Auditor is a Warehouse whose login may be able to do more than its jobs may.
type Auditor interface {
	Audit(ctx context.Context) (pggate.Report, error)
}

type postgres struct {
	setup  protocol.WarehouseSetup
	login  pggate.Login
	policy pggate.Policy
}

func newPostgres(target *profile.Target, opts Options) *postgres {
	limits := opts.Config.Postgres
	return &postgres{
		login: pggate.Login(*target.Postgres),
		policy: pggate.Policy{
			Write:            opts.Write,
			AllowFunctions:   limits.AllowFunctions,
			StatementTimeout: opts.Timeout,
			MaxRows:          limits.MaxRows,
			MaxBytes:         int64(limits.MaxBytes),
		},
		setup: protocol.WarehouseSetup{
			Kind:  "postgres",
			Write: opts.Write,
			Ports: map[string]int{postgresService: postgresPort},
			Profile: with(target.Public, map[string]any{
				"host": "127.0.0.1", "port": postgresPort, "sslmode": "disable",
				"password": "held-by-dbtbox",
				"retries":  0, // the gateway's answer would be the same
			}),
		},
	}
}

func (p *postgres) Setup() protocol.WarehouseSetup { return p.setup }

func (p *postgres) Warm() { pggate.Warm() }

func (p *postgres) Enforcement() string {
	return "dbtbox's gateway holds the login, lets only queries through, and runs each in a read-only " +
		"transaction that it rolls back. The container has no network and no credentials."
}

// Audit asks the server what the login could do if a statement got past the gateway.
func (p *postgres) Audit(ctx context.Context) (pggate.Report, error) {
	report, err := pggate.Audit(ctx, p.login)
	if err != nil {
		return report, fault.New(fault.Unavailable, "The login's privileges could not be read.").Because(err)
	}
	return report, nil
}

func (p *postgres) Open(ctx context.Context, _ Job) (Access, error) {
	gateway, err := pggate.New(p.login, p.policy)
	if err != nil {
		return nil, fault.Wrap(fault.Unavailable, err)
	}
	if !p.policy.Write {
		go gateway.Prepare(ctx) // while dbt compiles; Close ends it
	}
	return postgresAccess{gateway}, nil
}

type postgresAccess struct{ gateway *pggate.Gateway }

func (a postgresAccess) Serve(ctx context.Context, service string, conn net.Conn) {
	if service == postgresService {
		_ = a.gateway.Serve(ctx, conn) // the client was told, and Fault has what we need
	}
}

func (a postgresAccess) Fault() error { return postgresFault(a.gateway.Fault()) }
func (postgresAccess) Commit() error  { return nil }

func (a postgresAccess) Close() error {
	a.gateway.Close()
	return nil
}

func postgresFault(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pggate.ErrUnavailable):
		return fault.New(fault.Unavailable, "Postgres can't be reached, refused the login, or dropped the connection.").
			WithHint("Try again; if it lasts, the operator's log has the cause.").Because(err)
	}
	return fault.Wrap(fault.LimitExceeded, err)
}
