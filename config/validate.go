package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// complete fills in the defaults that depend on the machine, and resolves paths.
func (c *Config) complete() error {
	if len(c.ProjectDirs) == 0 {
		c.ProjectDirs = []string{"."}
	}
	c.StateDir = cmp.Or(c.StateDir, userDir("XDG_STATE_HOME", ".local/state"))
	c.CacheDir = userDir("XDG_CACHE_HOME", ".cache")
	c.Format, c.Engine.Kind = strings.ToLower(c.Format), strings.ToLower(c.Engine.Kind)
	for _, names := range []*[]string{&c.Env.Allow, &c.Targets, &c.Postgres.AllowFunctions} {
		*names = strings.FieldsFunc(strings.Join(*names, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}
	return c.completePaths()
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
	if err := c.validateEngine(); err != nil {
		return err
	}
	for i, dir := range c.ProjectDirs {
		if slices.Contains(c.ProjectDirs[:i], dir) {
			return fmt.Errorf("the project %s is named twice", dir)
		}
	}
	return nil
}

// namespaceName is a label of RFC 1123, which is what Kubernetes allows.
var namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

func (c *Config) validateEngine() error {
	switch e := c.Engine; {
	case e.Kind == "docker":
	case e.Kind != "kubernetes":
		return fmt.Errorf("engine.kind is %q: it must be docker or kubernetes", e.Kind)
	case e.Namespace != "" && !namespaceName.MatchString(e.Namespace):
		return fmt.Errorf("engine.namespace is %q: it must be at most 63 lower-case letters, digits and hyphens", e.Namespace)
	case !(e.RequestCPUs > 0) || e.RequestMemory <= 0 || e.ScheduleTimeout <= 0:
		return errors.New("engine.request_cpus, engine.request_memory and engine.schedule_timeout must be more than 0")
	case len(c.DataDirs)+len(c.OutputDirs) > 0:
		return errors.New("data_dirs and output_dirs are folders of this machine, which a pod can't see: unset them, or set engine.kind to docker")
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
	case c.Pool.Size < 0 || c.Pool.MaxSize < 0 || c.Pool.Memory < 0 || c.Pool.Idle <= 0:
		return fmt.Errorf("pool.size, pool.max_size and pool.memory must not be negative, and pool.idle must be more than 0")
	case c.Postgres.MaxRows <= 0 || c.Postgres.MaxBytes <= 0:
		return fmt.Errorf("postgres.max_rows and postgres.max_bytes must be more than 0")
	case l.ResultBytes < 4<<10:
		return fmt.Errorf("limits.result_bytes is %v: an error alone can need 4KiB", l.ResultBytes)
	}
	return nil
}
