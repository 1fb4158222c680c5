package parsecache

import (
	"path"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// Paths lists every file that has changed.
func Paths(c snapshot.Changes) []string { return slices.Concat(c.Added, c.Modified, c.Removed) }

// CanParsePartly reports whether these changes may be offered to dbt's partial parser. It doesn't
// follow every use of a macro, and it ignores some of the files in the project's root. The worker
// knows what each file holds, and declines more.
func CanParsePartly(project snapshot.Project, changes snapshot.Changes) bool {
	whole := slices.Concat(project.MacroPaths, project.OSIPaths, []string{project.PackagesPath})
	for _, tests := range project.TestPaths {
		whole = append(whole, path.Join(tests, "generic"), path.Join(tests, "fixtures"))
	}
	for _, file := range Paths(changes) {
		inWhole := func(dir string) bool { return dir == "." || strings.HasPrefix(file, dir+"/") }
		if !strings.Contains(file, "/") || slices.ContainsFunc(whole, inWhole) {
			return false
		}
	}
	return true
}

// OnlySQLEdited reports whether a failed partial parse can be believed. dbt's partial parser has
// faults of its own, mostly when files come and go or YAML changes.
func OnlySQLEdited(changes snapshot.Changes) bool {
	return len(changes.Added)+len(changes.Removed) == 0 &&
		!slices.ContainsFunc(changes.Modified, func(file string) bool { return path.Ext(file) != ".sql" })
}
