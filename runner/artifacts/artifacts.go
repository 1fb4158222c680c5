// Package artifacts carries dbt's artifacts across the sandbox's wall: out of an EXECUTION job for
// a person to keep, and into one as its --state. It knows a project by its dbt_project.yml alone.
package artifacts

import (
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/artifacts"
)

// Save copies a finished job's artifacts from its untrusted folder to dst, or to the state folder
// if dst is empty. It returns the folder that they went to.
func Save(from, dst, stateDir, jobID string) (string, error) {
	return artifacts.Save(hostpath.Projects{}, from, dst, stateDir, jobID)
}

// CopyState copies the files that --state reads.
func CopyState(from, dst string) error { return artifacts.CopyState(hostpath.Projects{}, from, dst) }
