package runner

import (
	"os"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// LoadProfile reads a project's profile as a job would, for a command that runs no job.
func LoadProfile(cfg *config.Config, projectDir string) (*profile.Profile, error) {
	dir, err := os.MkdirTemp("", "dbtbox-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	store, err := snapshot.NewStore(dir)
	if err != nil {
		return nil, err
	}
	return newProject(&Runner{Options: Options{Config: cfg}}, store, projectDir).loadProfile()
}
