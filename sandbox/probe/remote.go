package probe

import (
	"context"

	"github.com/dbtbox/dbtbox/internal/remote"
	"github.com/dbtbox/dbtbox/sandbox"
)

// runRemote is Run for boxes that have a network, and no folder of this machine's. One box's keeper
// listens, and the others try to reach it.
func runRemote(ctx context.Context, engine sandbox.Engine, afar remote.Engine, spec sandbox.Spec) (Findings, error) {
	spec.Limits, spec.Mounts = limits, []sandbox.Mount{{Target: mountedAt}}
	idle := spec
	idle.Program = []string{python, "-I", "-c", "import sys; sys.stdin.read()"}
	var pair [2]remote.Box
	for i := range pair {
		box, err := afar.StartRemote(ctx, idle)
		if err != nil {
			return nil, err
		}
		defer box.Close()
		defer context.AfterFunc(ctx, func() { box.Close() })()
		pair[i] = box
	}
	address, err := pair[0].Keeper().Listen(pair[0].Address())
	if err != nil {
		return nil, err
	}
	open, err := pair[1].Keeper().Reaches(address)
	if err != nil {
		return nil, err
	}
	pair[1].Close()
	return tryAll(ctx, engine, spec, Findings{remote.Policy: new(!open)}, trial{Network, address}, trial{remote.Token, ""})
}
