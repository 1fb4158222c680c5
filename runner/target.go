package runner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dbtbox/dbtbox/config/profile"
)

// target returns the target that a job of a class runs on; asked may be empty. The operator's
// read_target stands in for the default one in READ_ONLY jobs.
func (r *Runner) target(prof *profile.Profile, class Class, asked string) (*profile.Target, error) {
	cfg := r.Config
	named, err := prof.Target(cmp.Or(asked, cfg.Target))
	isDefault := asked == "" || asked == cmp.Or(cfg.Target, prof.DefaultTarget)
	if class != ReadOnly || !isDefault || !slices.Contains(prof.Targets(), cfg.ReadTarget) {
		return named, err
	}
	read, readErr := prof.Target(cfg.ReadTarget)
	switch {
	case readErr != nil:
		return nil, fmt.Errorf("read_target: %w", readErr)
	case err == nil && place(read) != place(named):
		// A default target that doesn't render is no matter: a server may lack its variables.
		read.Warnings = append(read.Warnings, fmt.Sprintf(
			"This answer is for the read_target %q (%s), and the target %q builds elsewhere (%s).", read.Name, place(read), named.Name, place(named)))
	}
	return read, nil
}

func place(t *profile.Target) string {
	name := t.Type
	for _, key := range []string{"database", "schema"} {
		if value, ok := t.Public[key]; ok {
			name += fmt.Sprintf(", %s %v", key, value)
		}
	}
	return name
}
