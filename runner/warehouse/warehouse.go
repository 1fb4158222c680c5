// Package warehouse decides how a job reaches its warehouse, and so what enforces READ_ONLY there.
// It turns a profile's target into a profile for the container, and opens the way when dbt first
// connects. It knows nothing of tools or of the container engine.
package warehouse

import (
	"context"
	"maps"
	"net"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/duckfile"
)

// Where a container has the folders of Folders.
const (
	ReadOnlyDir = "/box"
	WritableDir = "/out"
)

// Folders are the host's side of one container's mounts.
type Folders struct {
	ReadOnly string
	Writable string // "" for a READ_ONLY job
}

// A Warehouse is one target, for jobs of one class.
type Warehouse interface {
	// Setup is what the container is told. It is the same from one job to the next.
	Setup() Setup
	// Enforcement says, for a person, what keeps a READ_ONLY job from writing.
	Enforcement() string
	// Warm readies the host's side for a job that is expected. It makes no connection.
	Warm()
	// Open grants one container access. Its errors are faults.
	Open(ctx context.Context, folders Folders) (Access, error)
}

// Setup is the worker's view of a warehouse.
type Setup struct {
	Kind    string         `json:"kind"` // "duckdb", "postgres" or "remote"
	Write   bool           `json:"write"`
	Profile map[string]any `json:"profile"`
	// Ports has the loopback port in the container for each service that Access serves.
	Ports map[string]int `json:"ports,omitempty"`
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
	Config  *config.Config
	Lender  *duckfile.Lender
	Write   bool
	Memory  int64 // the container's limit
	Timeout time.Duration
}

// New returns the Warehouse of a target.
func New(target *profile.Target, opts Options) Warehouse {
	switch {
	case target.DuckDB != nil:
		return newDuckDB(target, opts)
	case target.Postgres != nil:
		return newPostgres(target, opts)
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
