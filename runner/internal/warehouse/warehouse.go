// Package warehouse is how a job reaches each kind of warehouse, and so what enforces READ_ONLY
// there. It turns a profile's target into a profile for the container, and opens the way when dbt
// first connects. The grant has decided what the job may do. It knows nothing of tools or of the
// container engine.
package warehouse

import (
	"context"
	"maps"
	"net"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/internal/adapters"
	"github.com/dbtbox/dbtbox/runner/duckfile"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/connector"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/identity"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

// A Warehouse is one target, under one grant.
type Warehouse interface {
	// Setup is what the container is told. It is the same from one job to the next.
	Setup() protocol.WarehouseSetup
	// Enforcement says, for a person, what keeps a READ_ONLY job from writing.
	Enforcement() string
	// Warm readies the host's side for a job that is expected. It makes no connection.
	Warm()
	// Open gives one job access. Its errors are faults.
	Open(ctx context.Context, job Job) (Access, error)
}

// A Job is what a warehouse may need of the job that it serves.
type Job interface {
	connector.Holder
	// ID names the job in results and records.
	ID() string
	// Connector returns the connector of the job's target, once that has logged in.
	Connector(ctx context.Context, login connector.Login) (*connector.Connector, error)
	// Folders returns the host's side of the container's mounts.
	Folders() (box.Folders, error)
	// Identities has the logins that a person has made in this process.
	Identities() *identity.Keeper
}

// Access is one job's way to a warehouse.
type Access interface {
	// Serve answers a connection that the container opened. Calls may be concurrent.
	Serve(ctx context.Context, service string, conn net.Conn)
	// Fault is what went wrong as the host saw it, which beats the container's account.
	Fault() error
	// Commit keeps what an EXECUTION job wrote. The container is gone by then.
	Commit() error
	// Close ends the access, and releases its locks and connections.
	Close() error
}

// Options are what a Warehouse needs besides its target.
type Options struct {
	grant.Grant
	Config *config.Config
	Lender *duckfile.Lender
	Files  Files
}

// New returns the Warehouse of a target.
func New(target *profile.Target, opts Options) Warehouse {
	switch {
	case target.Refusal != nil:
		return refused{target}
	case target.DuckDB != nil || target.Remote != nil && target.Remote.Local != nil:
		return newDuckDB(target, opts)
	case target.Postgres != nil:
		return newPostgres(target, opts)
	case opts.Connect && adapters.HasConnector(target.Type):
		return &connected{remote{target: target, opts: opts}}
	}
	return &remote{target: target, opts: opts}
}

// with returns a copy of fields with overrides applied.
func with(fields, overrides map[string]any) map[string]any {
	merged := make(map[string]any, len(fields)+len(overrides))
	maps.Copy(merged, fields)
	maps.Copy(merged, overrides)
	return merged
}
