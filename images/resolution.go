package images

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/pins"
)

// A resolution is what the build's resolver is asked for. layers/installers.sh says what each list
// means. The zero value asks for nothing.
type resolution struct{ required, optional, constraints, overrides []string }

// files returns the lists that are not empty, as files of a folder.
func (res resolution) files(folder string) []file {
	return slices.DeleteFunc([]file{
		{folder + "/required.in", lines(res.required)},
		{folder + "/optional.in", lines(res.optional)},
		{folder + "/constraints.in", lines(res.constraints)},
		{folder + "/overrides.in", lines(res.overrides)},
	}, func(f file) bool { return len(f.data) == 0 })
}

// dbtLayer returns the resolution of dbt and its adapters, which no further package changes. It is
// empty when the lock will do.
func (r Recipe) dbtLayer() resolution {
	var constraints []string
	for _, pin := range r.allPins() {
		if pin.OfDBT() && pin.Versions != "" {
			pin.Extras = ""
			constraints = append(constraints, pin.String())
		}
	}
	if constraints == nil && len(r.otherAdapters()) == 0 && r.acceptsLockedDBT() {
		return resolution{}
	}
	return r.resolve(nil, constraints)
}

// wholeImage returns the resolution with the further packages. It is empty when there are none.
func (r Recipe) wholeImage() resolution {
	packages := slices.Concat(lowerSet(r.Packages), set(r.Pins))
	if r.dbt2() != nil {
		packages = append(packages, dbt2Needs...)
	}
	if len(packages) == 0 {
		return resolution{}
	}
	return r.resolve(packages, r.Constraints)
}

func (r Recipe) resolve(packages, constraints []string) resolution {
	res := resolution{constraints: set(constraints)}
	// Adapters go first: the resolver then takes their newest releases and fits dbt-core to them.
	for _, a := range r.otherAdapters() {
		res.required = append(res.required, "dbt-"+a)
	}
	pinned := len(r.Pins) > 0
	for _, a := range bundledAdapters {
		// The bound stops the resolver from ending a conflict with a release from before dbt-adapters.
		adapter := "dbt-" + a + ">=1.8"
		if len(r.otherAdapters()) > 0 || pinned && !slices.Contains(lowerSet(r.Adapters), a) {
			res.optional = append(res.optional, adapter)
		} else {
			res.required = append(res.required, adapter)
		}
	}
	res.required = slices.Concat(res.required, packages, []string{r.dbtRequirement(), "sqlglot"})
	if pinned { // A project's other tools often hold sqlglot back, and the worker's answers rest on it.
		res.overrides = []string{"sqlglot==" + locked("sqlglot")}
	}
	return res
}

// otherAdapters are those that the lock lacks.
func (r Recipe) otherAdapters() []string {
	return slices.DeleteFunc(lowerSet(r.Adapters), func(a string) bool { return slices.Contains(bundledAdapters, a) })
}

// decisiveAdapters are those that have a say in the tag.
func (r Recipe) decisiveAdapters() []string {
	if len(r.Pins) > 0 {
		return lowerSet(r.Adapters)
	}
	return r.otherAdapters()
}

// allPins returns Pins and Constraints, less what Validate refuses.
func (r Recipe) allPins() (all []pins.Requirement) {
	for _, line := range slices.Concat(r.Pins, r.Constraints) {
		if pin, ok := pins.Parse(line); ok {
			all = append(all, pin)
		}
	}
	return all
}

func (r Recipe) acceptsLockedDBT() bool {
	return r.dbtCore() == "" || strings.HasPrefix(lockedDBT()+".", r.dbtCore()+".")
}

func (r Recipe) dbtRequirement() string {
	switch dots := strings.Count(r.dbtCore(), "."); {
	case dots == 1:
		return "dbt-core==" + r.dbtCore() + ".*"
	case dots > 1:
		return "dbt-core==" + r.dbtCore()
	case slices.ContainsFunc(r.allPins(), pins.Requirement.SetsDBT):
		return fmt.Sprintf("dbt-core>=1.%d,<2", pins.OldestDBT)
	default: // Some adapters lag dbt-core, so the locked version is only a preference.
		return fmt.Sprintf("dbt-core>=1.%d,<=%s", pins.OldestDBT, lockedDBT())
	}
}
