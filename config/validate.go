package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// complete fills in the defaults that depend on the machine, and resolves paths.
func (c *Config) complete() (err error) {
	if len(c.ProjectDirs) == 0 {
		c.ProjectDirs = []string{"."}
	}
	c.StateDir = cmp.Or(c.StateDir, userDir("XDG_STATE_HOME", ".local/state"))
	c.CacheDir = userDir("XDG_CACHE_HOME", ".cache")
	c.Format = strings.ToLower(c.Format)
	for _, names := range []*[]string{&c.Env.Allow, &c.Targets, &c.Postgres.AllowFunctions} {
		*names = strings.FieldsFunc(strings.Join(*names, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}

	for i, dir := range c.ProjectDirs {
		if c.ProjectDirs[i], err = resolve(dir); err != nil {
			return err
		}
	}
	projects := hostpath.NewProjects(c.ProjectDirs...)
	for _, list := range [][]string{c.AllowDirs, c.DataDirs} {
		for i, dir := range list {
			if dir, err = absolute(dir); err != nil {
				return err
			}
			classed, err := projects.Classify(dir)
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
	} {
		if *own.path == "" {
			continue
		}
		if err := c.outsideProjects(own.what, *own.path); err != nil {
			return err
		}
		if *own.path, err = resolve(*own.path); err != nil {
			return err
		}
	}
	// The links on the way to this are left for package profile to judge.
	if c.ProfilesDir != "" {
		if c.ProfilesDir, err = absolute(c.ProfilesDir); err != nil {
			return err
		}
	}
	if c.EnvFile != "" {
		if c.EnvFile, err = resolve(c.EnvFile); err == nil {
			c.fileEnv, err = readEnvFile(c.EnvFile)
		}
	}
	return err
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (c *Config) validate() error {
	if c.Version != Version {
		return fmt.Errorf("the configuration has version %d, and this dbtbox reads version %d: upgrade dbtbox", c.Version, Version)
	}
	if c.Format != "text" && c.Format != "json" {
		return fmt.Errorf("format is %q: it must be text or json", c.Format)
	}
	for _, name := range c.Env.Allow {
		if !variableName.MatchString(name) {
			name, _, _ = strings.Cut(name, "=")
			return fmt.Errorf("--env (env.allow) takes the name of a variable, without a value or a pattern: %q", name)
		}
		if strings.HasPrefix(name, "DBT_ENV_SECRET") || strings.HasPrefix(name, "DBTBOX_TOKEN") {
			return fmt.Errorf("--env %s would show a secret to jobs, and so to agents; a profile can read it without being allowed", name)
		}
	}
	if err := c.validateNumbers(); err != nil {
		return err
	}
	for i, dir := range c.ProjectDirs {
		if slices.Contains(c.ProjectDirs[:i], dir) {
			return fmt.Errorf("the project %s is named twice", dir)
		}
	}
	return nil
}

func (c *Config) validateNumbers() error {
	for field, value := range reflect.ValueOf(c.Limits).Fields() {
		if value.CanInt() && value.Int() <= 0 || value.CanFloat() && !(value.Float() > 0) {
			return fmt.Errorf("limits.%s must be more than 0", field.Tag.Get("key"))
		}
	}
	switch l := c.Limits; {
	case c.Timeout < 0:
		return fmt.Errorf("timeout is %v: it must not be negative", c.Timeout)
	case c.Pool.Size < 0 || c.Pool.Memory < 0 || c.Pool.Idle <= 0:
		return fmt.Errorf("pool.size and pool.memory must not be negative, and pool.idle must be more than 0")
	case c.Postgres.MaxRows <= 0 || c.Postgres.MaxBytes <= 0:
		return fmt.Errorf("postgres.max_rows and postgres.max_bytes must be more than 0")
	case l.ResultBytes < 4<<10:
		return fmt.Errorf("limits.result_bytes is %v: an error alone can need 4KiB", l.ResultBytes)
	}
	return nil
}

// outsideProjects refuses a path that an agent could write by editing a project. Each folder on the
// way counts, since an agent could make one a link to anywhere.
func (c *Config) outsideProjects(what, path string) error {
	if path == "" {
		return nil
	}
	path, err := absolute(path)
	for step := path; err == nil && step != filepath.Dir(step); step = filepath.Dir(step) {
		var resolved string
		resolved, err = resolve(step)
		for _, dir := range c.ProjectDirs {
			// A working directory that is no project, such as the home folder, is no reason to stop.
			if _, missing := os.Lstat(filepath.Join(dir, "dbt_project.yml")); missing == nil && Within(dir, resolved) {
				return fmt.Errorf("%s %s is inside the project %s, where an agent could change it: move it outside", what, path, dir)
			}
		}
	}
	return err
}
