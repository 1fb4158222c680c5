package warehouse

import (
	"context"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/fault"
)

// A remote is a warehouse with no gateway. Its jobs get placeholders for credentials.
type remote struct {
	target *profile.Target
	write  bool
}

func (r *remote) Setup() Setup {
	return Setup{Kind: "remote", Write: r.write, Profile: r.target.Public}
}

func (r *remote) Warm() {}

func (r *remote) Enforcement() string {
	return "The container has no network and no credentials, so only tools that need no warehouse run."
}

func (r *remote) Open(context.Context, Folders) (Access, error) {
	return nil, fault.New(fault.Unavailable, "This needs a connection to %s, and the job has no credentials for it.", r.target.Type)
}
