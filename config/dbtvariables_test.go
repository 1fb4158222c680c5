package config_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/config"
)

func TestDBTsVariablesChooseWhatNoSettingDoes(t *testing.T) {
	for name, setting := range map[string]func(*config.Config) string{
		"TARGET":      func(c *config.Config) string { return c.Target },
		"PROFILE":     func(c *config.Config) string { return c.Profile },
		"PROJECT_DIR": func(c *config.Config) string { return c.ProjectDirs[0] },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			want := func(value string) {
				t.Helper()
				if got := setting(h.load()); got != h.home+value {
					t.Errorf("got %q, want %q", got, h.home+value)
				}
			}
			t.Setenv("DBT_"+name, h.home+"/plain")
			t.Setenv("DBT_ENGINE_"+name, "")
			want("/plain")
			t.Setenv("DBT_ENGINE_"+name, h.home+"/engine")
			want("/engine")
			h.write(usualFile, name+": "+h.home+"/file")
			want("/file")
			t.Setenv("DBTBOX_"+name, h.home+"/own")
			want("/own")
		})
	}
}

func TestTheTargetFlagHasDBTsShorthand(t *testing.T) {
	h := newHost(t)
	t.Setenv("DBT_TARGET", "dev")
	if got := h.load("-t", "ci").Target; got != "ci" {
		t.Errorf("got %q", got)
	}
}

func TestAnEnvFileInAProjectChoosesOnlyWhatAnAgentMay(t *testing.T) {
	h := newHost(t)
	const choices = "DBT_ENGINE_TARGET=prod\nDBT_PROFILE=payroll\n"
	outside, inside := h.write("a.env", choices), h.write("shop/.env", choices)
	if err := os.Symlink(outside, h.project+"/link.env"); err != nil {
		t.Fatal(err)
	}
	want := func(file, profile, target string) {
		t.Helper()
		if c := h.load("--env-file", file); c.Profile != profile || c.Target != target {
			t.Errorf("%s chose %q and %q", file, c.Profile, c.Target)
		}
	}
	want(outside, "payroll", "prod")
	want(inside, "", "")
	if c, err := h.try("--env-file", "link.env"); err == nil && c.Profile+c.Target != "" {
		t.Errorf("a link chose %q and %q", c.Profile, c.Target)
	}
	t.Setenv("DBT_TARGET", "dev")
	want(inside, "", "dev")
	t.Setenv("DBTBOX_TARGETS", "prod")
	want(inside, "", "prod")

	for dir, allowed := range map[string]bool{".": true, "ci": true, "~/.dbt": true, "..": false, h.home + "/payroll": false} {
		h.write("shop/.env", "DBT_PROFILES_DIR="+dir)
		if _, err := h.try("--env-file", inside); (err == nil) != allowed || err != nil && !strings.Contains(err.Error(), "--profiles-dir") {
			t.Errorf("%s: got %v", dir, err)
		}
		h.load("--env-file", inside, "--profiles-dir", h.home)
		h.load("--env-file", h.write("a.env", "DBT_PROFILES_DIR="+dir))
	}
}

func TestARegisteredServerFollowsTheSameVariables(t *testing.T) {
	h := newHost(t)
	h.write("other/dbt_project.yml", "")
	t.Setenv("DBT_PROJECT_DIR", "../other")
	names := []string{"DBT_TARGET", "DBT_ENGINE_TARGET", "DBT_PROFILE", "DBT_ENGINE_PROFILE", "DBT_PROFILES_DIR", "DBT_ENGINE_PROFILES_DIR"}
	for _, name := range names {
		t.Setenv(name, "/"+name)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	inv, err := h.load().StdioInvocation(flags)
	if err != nil || !slices.Equal(inv.Flags, []string{"--project-dir", h.home + "/other"}) {
		t.Fatalf("got %v, %v", inv, err)
	}
	for _, name := range names {
		if inv.Env[name] != "/"+name {
			t.Errorf("%s is %q", name, inv.Env[name])
		}
	}
}
