// Package access explains to a person how agents can be let into a cloud warehouse.
package access

import (
	"fmt"
	"slices"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/internal/adapters"
)

// Explain returns a line for what agents get on a target, and one for the other choice. Both are
// empty if there is no choice left to make.
func Explain(cfg *config.Config, target *profile.Target) (now, other string) {
	const reader = "read_target to a target whose role can't write"
	switch {
	case target.Remote == nil || cfg.ReadTarget != "":
		return "", ""
	case !adapters.HasConnector(target.Type):
		return "Agents can't query this " + target.Type + " target, so they get only the tools that need no warehouse.",
			"Set " + reader + ". Their jobs will hold that login."
	case cfg.Connect:
		return "Agents query " + target.Type + " with your own login. dbtbox holds it and sends only reads, which cost money.",
			"To have the warehouse's grants stop a write too, set " + reader + "."
	}
	return "Agents can't query " + target.Type + " yet, so they get only the tools that need no warehouse.",
		"Add --connect to lend them your own login for guarded reads, which cost money; or set " + reader + "."
}

// MissingReader says so if the read_target is none of the targets that jobs would use.
func MissingReader(cfg *config.Config, targets []*profile.Target) string {
	if cfg.ReadTarget == "" || slices.ContainsFunc(targets, func(t *profile.Target) bool { return t.Name == cfg.ReadTarget }) {
		return ""
	}
	return fmt.Sprintf("The profile has no usable read_target %q, so agents can't query a cloud warehouse.", cfg.ReadTarget)
}
