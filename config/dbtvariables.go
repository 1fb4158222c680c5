package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// dbtVariable reads one of dbt's variables as dbt does: DBT_ENGINE_name wins over DBT_name, and an
// empty one is not set.
func dbtVariable(env func(string) (string, bool), name string) string {
	engine, _ := env("DBT_ENGINE_" + name)
	plain, _ := env("DBT_" + name)
	return cmp.Or(engine, plain)
}

// followDBT lets dbt's variables choose the profile and the target where no setting does. Package
// profile follows DBT_PROFILES_DIR, and package dbtenv reports each variable that is not followed.
//
// An env file that an agent can edit chooses only what an agent could ask for anyway.
func (c *Config) followDBT(envFile string) error {
	profile, target := dbtVariable(c.HostEnv, "PROFILE"), dbtVariable(c.HostEnv, "TARGET")
	if envFile != "" && c.entersProject(envFile) {
		profile = dbtVariable(os.LookupEnv, "PROFILE")
		if !slices.Contains(c.Targets, target) {
			target = dbtVariable(os.LookupEnv, "TARGET")
		}
		if dir := dbtVariable(c.HostEnv, "PROFILES_DIR"); c.ProfilesDir == "" && dir != dbtVariable(os.LookupEnv, "PROFILES_DIR") {
			if usual, _ := absolute(dir); usual != filepath.Join(Home(), ".dbt") && !c.entersProject(dir) {
				return fmt.Errorf("env_file: %s is inside a project, where an agent can edit it, so its DBT_PROFILES_DIR "+
					"can't lead out of the project: name the folder with --profiles-dir, or move the file outside", envFile)
			}
		}
	}
	c.Profile, c.Target = cmp.Or(c.Profile, profile), cmp.Or(c.Target, target)
	return nil
}

// entersProject reports whether an agent may have a say in what is at path.
func (c *Config) entersProject(path string) bool {
	// A working directory that is no project, such as the home folder, is not an agent's.
	dirs := slices.DeleteFunc(slices.Clone(c.ProjectDirs), func(dir string) bool {
		_, missing := os.Lstat(filepath.Join(dir, "dbt_project.yml"))
		return missing != nil
	})
	path, _ = absolute(path) // Classify refuses what is left by an error
	classed, _ := hostpath.NewProjects(dirs...).Classify(path)
	_, operators := classed.(hostpath.Operator)
	return !operators
}
