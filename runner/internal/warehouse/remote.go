package warehouse

import (
	"context"
	"fmt"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/internal/adapters"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/identity"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

// A remote is a warehouse with no gateway. Its jobs parse with placeholders for credentials.
type remote struct {
	target *profile.Target
	opts   Options
	// fit, if set, turns the login's profile entry into the container's.
	fit func(entry map[string]any) map[string]any
}

func (r *remote) Setup() protocol.WarehouseSetup {
	return protocol.WarehouseSetup{Kind: "remote", Write: r.opts.Write, Profile: r.target.Public}
}

func (r *remote) Warm() {}

func (r *remote) Enforcement() string {
	if !r.opts.Login {
		return "The container has no network and no credentials, so only tools that need no warehouse run."
	}
	return fmt.Sprintf("Only the grants of the target %q keep a job from writing. A job that connects holds that login "+
		"and can reveal it. It reaches the warehouse's hosts and no others.", r.target.Name)
}

func (r *remote) Open(ctx context.Context, job Job) (Access, error) {
	if !r.opts.Login {
		return nil, r.noLogin()
	}
	kind := identity.Reader
	if r.opts.Write {
		kind = identity.Build
	}
	l, err := r.logIn(job.Identities(), kind)
	if err == nil {
		err = l.Ready(ctx)
	}
	if err != nil {
		return nil, err
	}
	return l.tunnel(job), nil
}

func (r *remote) noLogin() error {
	e := fault.New(fault.Unavailable, "This needs a connection to %s, and a READ_ONLY job gets no login for the target %q.", r.target.Type, r.target.Name)
	if r.opts.Lacks != "" {
		return e.WithHint("The operator can add the read_target %q to this project's profile, or correct its name.", r.opts.Lacks)
	}
	if adapters.HasConnector(r.target.Type) {
		return e.WithHint("The operator can give --connect, which guards each statement and keeps the login from jobs. %s", r.readTargetHint())
	}
	if r.opts.Connect {
		return e.WithHint("--connect does not serve this adapter. %s", r.readTargetHint())
	}
	return e.WithHint("%s", r.readTargetHint())
}

func (r *remote) readTargetHint() string {
	if name := r.opts.Config.ReadTarget; name != "" {
		return fmt.Sprintf("Only the read_target %q has one. Leave `target` out.", name)
	}
	return "The operator can set read_target to a target whose role can't write. ls, parse, search, lineage, impact, describe and most of compile work without one."
}
