package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/config"
)

// enterProject moves into a new project, beside which is a config.yaml with this content.
func enterProject(t *testing.T, settings string) (root string) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.Mkdir(root+"/shop", 0o755)
	}
	for name, content := range map[string]string{"shop/dbt_project.yml": "name: shop", "config.yaml": settings, "values.env": "A=b"} {
		if err == nil {
			err = os.WriteFile(filepath.Join(root, name), []byte(content), 0o644)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", root)
	t.Chdir(root + "/shop")
	return root
}

func loadWithFlags(t *testing.T, args ...string) (*config.Config, *pflag.FlagSet, error) {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(flags)
	return cfg, flags, err
}

func TestSavedImageSettingsLoadAsTheyWere(t *testing.T) {
	want := config.Image{
		DBTVersion: "1.10", Packages: []string{"pyarrow>=17, <20", "a[b,c]"}, DuckDBExtensions: []string{"spatial"},
		Base: "localhost:5000/python:3.12", CABundle: `/absent/"café": #1\.pem`, WheelDir: "/absent/wheels",
	}
	enterProject(t, want.YAML())
	cfg, _, err := loadWithFlags(t, "--config", "../config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, cfg.Image); diff != "" {
		t.Error(diff)
	}
}

func TestABadImageSettingIsNamed(t *testing.T) {
	for settings, want := range map[string]string{
		"image: {dbt_version: 1.10}":      "put it in quotes",
		"image: {dbt_version: 1.7}":       "not supported",
		"image: {packages: [--pre]}":      `package "--pre"`,
		"image: {wheel_dir: shop/wheels}": "inside the project",
		"image: {ca_bundle: shop/ca.pem}": "inside the project",
	} {
		enterProject(t, settings)
		if _, _, err := loadWithFlags(t, "--config", "../config.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestAnInvocationGivesTheSameConfigurationElsewhere(t *testing.T) {
	enterProject(t, "read_target: reader")
	given := map[string]string{
		"DBTBOX_CONFIG": "../config.yaml", "DBTBOX_ENV_ALLOW": "A,B", "DBTBOX_IMAGE_DBT_VERSION": "1.10", "DBTBOX_DATA_DIRS": "../data",
		"DBTBOX_TARGET": "beaten", "XDG_STATE_HOME": t.TempDir(),
	}
	for name, value := range given {
		t.Setenv(name, value)
	}
	want, flags, err := loadWithFlags(t, "--target", "prod", "--env-file", "../values.env", "--timeout", "90", "--connect")
	if err != nil {
		t.Fatal(err)
	}
	const token = "a-token-that-is-long-enough-to-pass"
	t.Setenv("DBTBOX_TOKEN", token)
	t.Setenv("DBTBOX_HTTP_TOKENS", token)
	invocation, err := want.StdioInvocation(flags)
	if err != nil {
		t.Fatal(err)
	}

	t.Chdir("/")
	t.Setenv("DBTBOX_TOKEN", "")
	t.Setenv("DBTBOX_HTTP_TOKENS", "")
	for name := range given {
		t.Setenv(name, "")
	}
	for name, value := range invocation.Env {
		if t.Setenv(name, value); value == token {
			t.Errorf("%s was passed on", name)
		}
	}
	got, _, err := loadWithFlags(t, invocation.Flags...)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(config.Config{})); diff != "" {
		t.Error(diff)
	}
}
