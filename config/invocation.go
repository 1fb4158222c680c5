package config

import (
	"cmp"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/pflag"
)

// An Invocation is a command's flags, and its variables by name.
type Invocation struct {
	Flags []string
	Env   map[string]string
}

// StdioInvocation returns how a stdio server comes to this configuration when it is started in
// another folder and without our environment. flags are those that c was loaded from.
func (c *Config) StdioInvocation(flags *pflag.FlagSet) (Invocation, error) {
	inv := Invocation{Env: map[string]string{}}
	for _, dir := range c.ProjectDirs {
		inv.Flags = append(inv.Flags, "--project-dir", dir)
	}
	if flags.Changed("config") || os.Getenv("DBTBOX_CONFIG") != "" {
		inv.Flags = append(inv.Flags, "--config", c.File)
	}
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "DBT_ENGINE_PROFILES_DIR", "DBT_PROFILES_DIR"} {
		if value := os.Getenv(name); value != "" {
			path, err := absolute(value)
			if err != nil {
				return Invocation{}, err
			}
			inv.Env[name] = path
		}
	}
	// As variables, not flags, so that the configuration file still wins over them.
	for _, name := range []string{"DBT_ENGINE_PROFILE", "DBT_PROFILE", "DBT_ENGINE_TARGET", "DBT_TARGET"} {
		if value := os.Getenv(name); value != "" {
			inv.Env[name] = value
		}
	}
	for _, s := range Settings() {
		// A stdio server has no use for the HTTP settings, which may hold tokens.
		if s.Key == "project_dir" || s.Key == "format" || strings.HasPrefix(s.Key, "http.") {
			continue
		}
		for _, value := range s.given(flags) {
			if s.path && value != "" {
				var err error
				if value, err = absolute(value); err != nil {
					return Invocation{}, err
				}
			}
			switch {
			case s.Flag == "":
				inv.Env[s.Variable()] = value
			case s.typ.Kind() == reflect.Bool: // such a flag takes no second word
				inv.Flags = append(inv.Flags, "--"+s.Flag+"="+value)
			default:
				inv.Flags = append(inv.Flags, "--"+s.Flag, value)
			}
		}
	}
	return inv, nil
}

// given returns the values that a flag, or else a variable, gives the setting.
func (s Setting) given(flags *pflag.FlagSet) []string {
	if f := flags.Lookup(s.Flag); f != nil && f.Changed {
		if list, ok := f.Value.(pflag.SliceValue); ok {
			return list.GetSlice()
		}
		return []string{f.Value.String()}
	}
	byKey := Setting{Key: s.Key}
	if value := cmp.Or(os.Getenv(s.Variable()), os.Getenv(byKey.Variable())); value != "" {
		return []string{value}
	}
	return nil
}
