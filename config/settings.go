package config

import (
	"reflect"
	"strings"

	"github.com/spf13/pflag"
)

// A Setting describes one key of the configuration.
type Setting struct {
	Key     string // as in the file, with dots between levels
	Default string
	Help    string
	Flag    string // "" if it has none

	typ  reflect.Type
	path bool
}

// Variable returns the environment variable that sets s.
func (s Setting) Variable() string {
	name := s.Key
	if s.Flag != "" {
		name = s.Flag
	}
	return "DBTBOX_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}

// flagNames has the settings that are also flags of every command.
var flagNames = map[string]string{
	"project_dir": "project-dir", "profiles_dir": "profiles-dir", "target": "target", "state_dir": "state-dir",
	"env.allow": "env", "env_file": "env-file", "timeout": "timeout", "log_level": "log-level", "format": "format",
}

// Settings lists every setting, in the order of Config's fields.
func Settings() []Setting { return settingsOf(reflect.TypeFor[Config](), "") }

func settingsOf(t reflect.Type, prefix string) (all []Setting) {
	for field := range t.Fields() {
		switch key := field.Tag.Get("key"); {
		case key == "" || key == "-":
		case field.Type.Kind() == reflect.Struct:
			all = append(all, settingsOf(field.Type, prefix+key+".")...)
		default:
			key = prefix + key
			all = append(all, Setting{
				Key: key, Default: field.Tag.Get("default"), Help: field.Tag.Get("help"), Flag: flagNames[key],
				typ: field.Type, path: field.Tag.Get("is") == "path",
			})
		}
	}
	return all
}

// AddFlags declares the flags that Load reads.
func AddFlags(flags *pflag.FlagSet) {
	flags.String("config", "", "Configuration file (default: ~/.config/dbtbox/config.yaml).")
	for _, s := range Settings() {
		switch {
		case s.Flag == "":
		case s.typ.Kind() == reflect.Slice:
			flags.StringArray(s.Flag, nil, s.Help) // not StringSlice: a path may hold commas
		case s.Key == "target":
			flags.StringP(s.Flag, "t", s.Default, s.Help) // as in dbt
		default:
			flags.String(s.Flag, s.Default, s.Help)
		}
	}
}
