// Package omitted words, and finds again, the one warning of a snapshot that must stop a build: that
// it lacks files which plain dbt would parse.
package omitted

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/fault"
)

const opening = "A build is refused, since plain dbt would read what is left out: "

// Warning names the first of some paths in a project. There is at least one.
func Warning(paths []string) string {
	named := fmt.Sprintf("%.200q", slices.Min(paths))
	if len(paths) > 1 {
		named += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	return opening + named + "."
}

// Check returns the fault of a build on a snapshot with these warnings, or nil.
func Check(warnings []string) error {
	if len(warnings) == 0 || !strings.HasPrefix(warnings[0], opening) {
		return nil
	}
	return fault.New(fault.Denied, "%s", warnings[0]).
		WithHint("The warnings say why. Move or rename it, or list it in .dbtignore if dbt should not read it.")
}
