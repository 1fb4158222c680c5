package config

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// Home returns the operator's home folder. MCP clients often start servers without HOME.
func Home() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if u, err := user.Current(); err == nil {
		return u.HomeDir
	}
	return "/"
}

// Within reports whether path is dir or lies below it. Both are absolute and clean.
func Within(dir, path string) bool { return hostpath.Within(filepath.Clean(dir), filepath.Clean(path)) }

func absolute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(Home(), rest)
	}
	return filepath.Abs(path)
}

// resolve makes path absolute, and resolves the links in as much of it as exists.
func resolve(projects hostpath.Projects, path string) (string, error) {
	path, err := absolute(path)
	if err != nil {
		return "", err
	}
	resolved, _, err := projects.Resolve(path)
	if errors.Is(err, hostpath.ErrLeaves) {
		return "", fmt.Errorf("%s: %w, and an agent could have made it: give the real path", path, err)
	}
	return resolved, err
}

func classify(projects hostpath.Projects, path string) (hostpath.Path, error) {
	path, err := absolute(path)
	if err != nil {
		return nil, err
	}
	return projects.Classify(path)
}

// dbtProjects leaves out a working directory that is no project, such as the home folder.
func (c *Config) dbtProjects() hostpath.Projects {
	return hostpath.NewProjects(slices.DeleteFunc(slices.Clone(c.ProjectDirs), func(dir string) bool { return !hostpath.IsProject(dir) })...)
}

// completePaths makes every path absolute, and follows its links as far as no agent has a say in them.
func (c *Config) completePaths() (err error) {
	if err := c.resolveProjects(); err != nil {
		return err
	}
	served := hostpath.NewProjects(c.ProjectDirs...)
	for _, list := range [][]string{c.AllowDirs, c.DataDirs, c.OutputDirs} {
		for i, dir := range list {
			classed, err := classify(served, dir)
			if err != nil {
				return err
			}
			list[i] = classed.String()
		}
	}
	for _, own := range []struct {
		what string
		path *string
	}{
		{"the configuration file", &c.File}, {"the state folder", &c.StateDir},
		{"the cache folder (XDG_CACHE_HOME)", &c.CacheDir}, {"base_manifest", &c.BaseManifest},
		{"the TLS file", &c.HTTP.TLSCert}, {"the TLS file", &c.HTTP.TLSKey},
	} {
		if *own.path, err = c.operatorsOwn(own.what, *own.path); err != nil {
			return err
		}
	}
	// The links on the way to this are left for package profile to judge.
	if c.ProfilesDir != "" {
		if c.ProfilesDir, err = absolute(c.ProfilesDir); err != nil {
			return err
		}
	}
	if err := c.loadEnvFile(); err != nil {
		return err
	}
	return c.checkFolders(served)
}

// resolveProjects takes two passes, since one project may lie in another.
func (c *Config) resolveProjects() (err error) {
	named := slices.Clone(c.ProjectDirs)
	var projects hostpath.Projects
	for range 2 {
		for i, dir := range named {
			if c.ProjectDirs[i], err = resolve(projects, dir); err != nil {
				return fmt.Errorf("project_dir: %w", err)
			}
		}
		projects = hostpath.NewProjects(c.ProjectDirs...)
	}
	for i, dir := range named {
		dir, _ = absolute(dir) // it has just been resolved
		link, ok := projects.LastLink(dir)
		if !ok || slices.Contains(c.Links, link) {
			continue
		}
		if !hostpath.Within(link.Target, c.ProjectDirs[i]) {
			return fmt.Errorf("project_dir: the link %s has just changed: try again", link.Path)
		}
		c.Links = append(c.Links, link)
	}
	return nil
}

// operatorsOwn resolves a path, or refuses one that an agent could write or redirect by editing a project.
func (c *Config) operatorsOwn(what, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	classed, err := classify(c.dbtProjects(), path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", what, err)
	}
	if in, ok := classed.(hostpath.InProject); ok {
		return "", fmt.Errorf("%s %s is inside the project %s, where an agent could change it: move it outside", what, in, in.Project())
	}
	return classed.String(), nil
}

var profilesVariables = []string{"DBT_ENGINE_PROFILES_DIR", "DBT_PROFILES_DIR"}

// loadEnvFile reads env_file. One in a project can neither be a link out of it, nor choose among the
// operator's profiles.
func (c *Config) loadEnvFile() error {
	if c.EnvFile == "" {
		return nil
	}
	named, err := absolute(c.EnvFile)
	if err != nil {
		return err
	}
	projects := c.dbtProjects()
	classed, err := projects.Classify(named)
	if err == nil {
		c.EnvFile, err = resolve(projects, named)
	}
	if err != nil {
		return fmt.Errorf("env_file: %w", err)
	}
	if _, own := classed.(hostpath.Operator); own {
		c.fileEnv, err = readEnvFile(named) // it may be a pipe, which has no other name
		return err
	}
	if c.fileEnv, err = readProjectEnvFile(classed); err != nil || c.ProfilesDir != "" {
		return err
	}
	for _, name := range profilesVariables {
		if _, set := os.LookupEnv(name); set || c.fileEnv[name] == "" {
			continue
		}
		if dir, err := absolute(c.fileEnv[name]); err != nil || !projects.Hold(dir) && dir != filepath.Join(Home(), ".dbt") {
			return fmt.Errorf("env_file %s is inside a project, where an agent could change it, so its %s can't name a folder outside: use --profiles-dir", c.EnvFile, name)
		}
	}
	return nil
}

// readProjectEnvFile reads the very file that it opened, whatever its name leads to by then.
func readProjectEnvFile(file hostpath.Path) (map[string]string, error) {
	f, err := hostpath.Open(file)
	if err != nil {
		return nil, fmt.Errorf("env_file: %w", err)
	}
	defer f.Close()
	opened := fmt.Sprint("/dev/fd/", f.Fd())
	env, err := readEnvFile(opened)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), opened, file.String()))
	}
	return env, nil
}
