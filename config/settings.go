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

	shorthand string
	typ       reflect.Type
	path      bool
}

// Variable returns the environment variable that sets s.
func (s Setting) Variable() string {
	name := s.Key
	if s.Flag != "" {
		name = s.Flag
	}
	return "DBTBOX_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}

// settingFlags has the settings that are also flags of every command.
var settingFlags = map[string]struct{ name, shorthand string }{
	"project_dir":  {name: "project-dir"},
	"profiles_dir": {name: "profiles-dir"},
	"profile":      {name: "profile"},
	"target":       {name: "target", shorthand: "t"},
	"connect":      {name: "connect"},
	"defer_target": {name: "defer-target"},
	"state_dir":    {name: "state-dir"},
	"env.allow":    {name: "env"},
	"env_file":     {name: "env-file"},
	"timeout":      {name: "timeout"},
	"log_level":    {name: "log-level"},
	"format":       {name: "format"},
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
				Key: key, Default: field.Tag.Get("default"), Help: field.Tag.Get("help"), Flag: settingFlags[key].name,
				shorthand: settingFlags[key].shorthand, typ: field.Type, path: field.Tag.Get("is") == "path",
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
			flags.StringArrayP(s.Flag, s.shorthand, nil, s.Help) // not StringSlice: a path may hold commas
		case s.typ.Kind() == reflect.Bool:
			flags.BoolP(s.Flag, s.shorthand, false, s.Help)
		default:
			flags.StringP(s.Flag, s.shorthand, s.Default, s.Help)
		}
	}
}
