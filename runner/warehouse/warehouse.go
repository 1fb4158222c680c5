// Package warehouse says how a job reaches its warehouse. dbtbox's own code is in
// runner/internal/warehouse; these are forwards to it, for programs that were written against them.
package warehouse

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/duckfile"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/connector"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/identity"
	"github.com/dbtbox/dbtbox/runner/internal/lend"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	inner "github.com/dbtbox/dbtbox/runner/internal/warehouse"
	"github.com/dbtbox/dbtbox/sandbox/pggate"
)

// Where a container has the folders of Folders.
const (
	ReadOnlyDir = box.ReadOnlyDir
	WritableDir = box.WritableDir
)

// Folders are the host's side of one container's mounts.
type Folders box.Folders

// Setup is the worker's view of a warehouse.
type Setup protocol.WarehouseSetup

// A Warehouse is one target, for jobs of one class.
type Warehouse interface {
	// Setup is what the container is told.
	Setup() Setup
	// Enforcement says, for a person, what keeps a READ_ONLY job from writing.
	Enforcement() string
	// Warm readies the host's side for a job that is expected.
	Warm()
	// Open grants one container access. Its errors are faults.
	Open(ctx context.Context, folders Folders) (Access, error)
}

// Access is one job's way to a warehouse.
type Access interface {
	// Serve answers a connection that the container opened. Calls may be concurrent.
	Serve(ctx context.Context, service string, conn net.Conn)
	// Fault is what went wrong as the host saw it.
	Fault() error
	// Commit keeps what an EXECUTION job wrote. The container is gone by then.
	Commit() error
	// Close ends the access, and releases its locks and connections.
	Close() error
}

// An Auditor is a Warehouse whose login may be able to do more than its jobs may.
type Auditor interface {
	Audit(ctx context.Context) (pggate.Report, error)
}

// A Tunnel is an Access whose job holds a login and makes its own connections.
type Tunnel interface {
	// Refused lists the hosts that the job asked for in vain.
	Refused() []string
	// Scrub hides credentials that a driver let slip.
	Scrub(text string) string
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
	cfg := *opts.Config
	cfg.Target = target.Name // it has been chosen
	request := grant.Request{Config: &cfg}
	if opts.Write {
		request.Purpose = grant.Build
	}
	g, _ := grant.For(request) // only a target that is asked for can be refused
	g.Box.Limits.Memory, g.Timeout = opts.Memory, opts.Timeout
	g.Connect = false // a connector needs a runner

	files := inner.Files{Mirror: &lend.Mirror{Dir: filepath.Join(cfg.StateDir, "modules"), Now: time.Now}}
	w := inner.New(target, inner.Options{Grant: g, Config: opts.Config, Lender: opts.Lender, Files: files})
	if auditor, ok := w.(Auditor); ok {
		return struct {
			forward
			Auditor
		}{forward{w, opts.Config}, auditor}
	}
	return forward{w, opts.Config}
}

type forward struct {
	inner.Warehouse
	config *config.Config
}

func (f forward) Setup() Setup { return Setup(f.Warehouse.Setup()) }

func (f forward) Open(ctx context.Context, folders Folders) (Access, error) {
	j := &job{folders: folders, identities: identity.NewKeeper(ctx, f.config, slog.Default())}
	access, err := f.Warehouse.Open(ctx, j)
	if tunnel, ok := access.(inner.Tunnel); ok {
		return struct {
			Access
			inner.Tunnel
			*job
		}{access, tunnel, j}, err
	}
	return access, err
}

type job struct {
	untrusted.Screen
	folders    Folders
	identities *identity.Keeper
}

func (j *job) Connector(context.Context, connector.Login) (*connector.Connector, error) {
	return nil, errors.ErrUnsupported
}

func (j *job) Folders() (box.Folders, error) { return box.Folders(j.folders), nil }
func (j *job) Identities() *identity.Keeper  { return j.identities }
func (j *job) ID() string                    { return "" }
func (j *job) Abort(error)                   {}
func (j *job) Scrub(text string) string      { return j.Text(untrusted.Operator, untrusted.FromJob(text)) }
