package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// checkFolders refuses a folder that would give jobs a project or one of the operator's own files.
func (c *Config) checkFolders(served hostpath.Projects) error {
	private := c.privatePaths(served)
	for _, dir := range c.DataDirs {
		if served.Hold(dir) {
			continue // it goes through the snapshot's filter
		}
		if held := firstWithin(dir, private); held != "" {
			return fmt.Errorf("data_dirs has %s, which holds %s: jobs could read every file there, so name a folder that holds only data", dir, held)
		}
	}
	ours := []string{c.StateDir}
	if c.Image.WheelDir != "" {
		ours = append(ours, hostpath.Follow(c.Image.WheelDir))
	}
	private = slices.Concat(private, ours, []string{c.BaseManifest, c.HTTP.TLSCert})
	for _, dir := range c.OutputDirs {
		around := func(outer string) bool { return hostpath.Within(outer, dir) }
		if held := firstWithin(dir, private); held != "" {
			return fmt.Errorf("output_dirs has %s, which holds %s: a build could change that, so name a folder that holds only data", dir, held)
		}
		if i := slices.IndexFunc(ours, around); i >= 0 {
			return fmt.Errorf("output_dirs has %s, which is inside %s: dbtbox trusts the files there, so name another folder", dir, ours[i])
		}
		// A data folder is mounted read-only, so no place to mount this one can be made in it.
		if _, err := os.Lstat(dir); err != nil && !served.Hold(dir) && slices.ContainsFunc(c.DataDirs, around) {
			return fmt.Errorf("output_dirs has %s, which is in one of data_dirs and does not exist: create it", dir)
		}
	}
	return nil
}

func firstWithin(dir string, paths []string) string {
	for _, path := range paths {
		if hostpath.Within(dir, path) {
			return path
		}
	}
	return ""
}

// privatePaths lists the projects, and what holds the operator's settings and secrets.
func (c *Config) privatePaths(served hostpath.Projects) []string {
	private := slices.Concat(c.ProjectDirs, []string{c.StateDir, c.File, c.EnvFile, c.HTTP.TLSKey})
	profilesDirs := []string{c.ProfilesDir, "~/.dbt"}
	for _, name := range profilesVariables {
		dir, _ := c.HostEnv(name)
		profilesDirs = append(profilesDirs, dir)
	}
	for _, dir := range profilesDirs {
		if file, err := resolve(served, filepath.Join(dir, "profiles.yml")); dir != "" && err == nil {
			if _, err := os.Lstat(file); err == nil {
				private = append(private, file)
			}
		}
	}
	return private
}
