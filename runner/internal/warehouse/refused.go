package warehouse

import (
	"context"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

// A refused warehouse is one whose target can't be used. Its jobs parse with placeholders, and
// fail only if they connect.
type refused struct{ target *profile.Target }

func (r refused) Setup() protocol.WarehouseSetup {
	return protocol.WarehouseSetup{Kind: "remote", Profile: r.target.Public}
}

func (refused) Warm() {}

func (refused) Enforcement() string {
	return "The target is refused, so the container has no database, no network and no credentials."
}

func (r refused) Open(context.Context, Job) (Access, error) {
	return nil, fault.Wrap(fault.Unavailable, r.target.Refusal)
}
