package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestSettingsKeepTheirKeysVariablesAndDefaults(t *testing.T) {
	p := unplug(newShop(t))
	file := filepath.Join(p.Root, "config.yaml")
	p.Write(file, p.Read(harness.InRepository("test/compat/testdata/config.yaml")))
	p.Write(filepath.Join(p.Root, "shop.env"), "REGION=north\n")
	written := viper.New()
	written.SetConfigFile(file)
	p.Must(written.ReadInConfig())

	p.MustRun(p.Command("jobs", "list", "--config", file))

	var f facts
	bySetting, byKey := map[string]string{}, map[string]string{}
	for _, s := range config.Settings() {
		f.add("%s is set by %s", s.Key, s.Variable())
		if *recording && !written.IsSet(s.Key) {
			t.Errorf("add %s to testdata/config.yaml", s.Key)
		}
		if written.IsSet(s.Key) && s.Key != "http.tokens" {
			value := strings.Join(written.GetStringSlice(s.Key), ",")
			bySetting[s.Variable()] = value
			byKey["DBTBOX_"+strings.ToUpper(strings.ReplaceAll(s.Key, ".", "_"))] = value
		}
	}
	for source, env := range map[string]map[string]string{
		"default":                  nil,
		"file":                     {"DBTBOX_CONFIG": file, "DBTBOX_TOKEN": "a-token"},
		"variables":                bySetting,
		"variables named for keys": byKey,
	} {
		t.Run(source, func(t *testing.T) {
			t.Chdir(p.Root)
			cfg := loadConfig(t, p, env)
			tokens, _ := cfg.Tokens() // there may be none
			loaded := toJSON(t, map[string]any{"Config": cfg, "Tokens": tokens, "JobEnviron": cfg.JobEnviron()})
			f.addJSON(t, source, strings.ReplaceAll(loaded, p.Root, rootMark))
		})
	}
	f.mustInclude(t, "settings.txt")
}

// loadConfig loads the settings of the project's operator, with these variables and no others.
func loadConfig(t *testing.T, p *harness.Project, env map[string]string) *config.Config {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "DBT") || strings.HasPrefix(name, "XDG_") || name == "REGION" {
			t.Setenv(name, "") // so that it is put back
			harness.Must(t, os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", p.Home)
	for name, value := range env {
		t.Setenv(name, value)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	cfg, err := config.Load(flags)
	harness.Must(t, err)
	return cfg
}
