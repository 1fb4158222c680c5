package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// Load reads each setting from flags (declared by AddFlags), else the environment, else the
// configuration file, else dbt's variable for it, and validates the whole.
func Load(flags *pflag.FlagSet) (*Config, error) {
	v := viper.New()
	settings := Settings()
	var variables []string
	for _, s := range settings {
		if s.Default != "" {
			v.SetDefault(s.Key, s.Default)
		}
		if s.Key == "version" { // the file's own; install scripts use DBTBOX_VERSION for the release
			continue
		}
		names := []string{s.Variable(), "DBTBOX_" + strings.ToUpper(strings.ReplaceAll(s.Key, ".", "_"))}
		variables = append(variables, names...)
		// These fail only for a missing argument.
		_ = v.BindEnv(append([]string{s.Key}, names...)...)
		if f := flags.Lookup(s.Flag); f != nil && f.Changed {
			_ = v.BindPFlag(s.Key, f)
		}
	}
	if err := checkSpelling(variables); err != nil {
		return nil, err
	}

	named, _ := flags.GetString("config")
	named = cmp.Or(named, os.Getenv("DBTBOX_CONFIG"))
	file, err := absolute(cmp.Or(named, DefaultFile()))
	if err != nil {
		return nil, err
	}
	switch err := mergeFile(v, file, settings); {
	case named == "" && errors.Is(err, fs.ErrNotExist):
		file = ""
	case err != nil:
		return nil, fmt.Errorf("the configuration file %s: %w", file, err)
	}

	c := &Config{File: file}
	err = v.Unmarshal(c, func(d *mapstructure.DecoderConfig) {
		d.TagName, d.ErrorUnused = "key", true
		d.DecodeHook = mapstructure.ComposeDecodeHookFunc(decodeDuration, mapstructure.TextUnmarshallerHookFunc())
	})
	if err != nil {
		return nil, fmt.Errorf("a setting is not valid: %w", cmp.Or(errors.Unwrap(err), err))
	}
	if dir := dbtVariable(os.LookupEnv, "PROJECT_DIR"); dir != "" && len(c.ProjectDirs) == 0 {
		c.ProjectDirs = []string{dir}
	}
	envFile := c.EnvFile // before its links are resolved
	followDBT := func() error { return c.followDBT(envFile) }
	for _, step := range []func() error{c.complete, followDBT, c.validate, c.checkImage, c.checkEgress, c.checkHTTP} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// checkSpelling refuses a variable that is nearly a setting's, since a mistyped limit would not hold.
func checkSpelling(variables []string) error {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "DBTBOX_") || slices.Contains(variables, name) {
			continue
		}
		for _, near := range variables {
			if levenshtein.ComputeDistance(strings.ToUpper(name), near) <= 1 {
				return fmt.Errorf("the variable %q is not a setting; did you mean %s?", name, near)
			}
		}
	}
	return nil
}

// DefaultFile is the configuration file that is read if none is named.
func DefaultFile() string { return filepath.Join(userDir("XDG_CONFIG_HOME", ".config"), "config.yaml") }

func mergeFile(v *viper.Viper, file string, settings []Setting) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var tree, more map[string]any
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for _, document := range []*map[string]any{&tree, &more} {
		if err := decoder.Decode(document); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	if len(more) > 0 {
		return errors.New("it has more than one YAML document: remove the --- between them")
	}
	from := viper.New()
	if err := from.MergeConfigMap(tree); err != nil {
		return err
	}
	clean := viper.New()
	for _, written := range from.AllKeys() {
		value := from.Get(written)
		key := strings.ReplaceAll(written, "-", "_")
		if key == "env" { // as the flag spells it
			key = "env.allow"
		}
		switch i := slices.IndexFunc(settings, func(s Setting) bool { return s.Key == key }); {
		case value == nil:
			continue
		case i < 0:
			return fmt.Errorf("%q is not a setting; docs/configuration.md lists them", written)
		case settings[i].path:
			value = relativeTo(filepath.Dir(file), value)
		}
		clean.Set(key, value)
	}
	return v.MergeConfigMap(clean.AllSettings())
}

func relativeTo(dir string, value any) any {
	switch value := value.(type) {
	case string:
		if value != "" && !filepath.IsAbs(value) && !strings.HasPrefix(value, "~/") {
			return filepath.Join(dir, value)
		}
	case []any:
		for i := range value {
			value[i] = relativeTo(dir, value[i])
		}
	}
	return value
}

// decodeDuration reads "90s" and "5m", and takes a bare number as seconds.
func decodeDuration(_, to reflect.Type, value any) (any, error) {
	if to != reflect.TypeFor[time.Duration]() {
		return value, nil
	}
	text := fmt.Sprint(value)
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a duration such as 90s or 5m", text)
	}
	return d, nil
}

// userDir returns dbtbox's folder under an XDG base folder.
func userDir(variable, underHome string) string {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "dbtbox")
	}
	return filepath.Join(Home(), underHome, "dbtbox")
}
