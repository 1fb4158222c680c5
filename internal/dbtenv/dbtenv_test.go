package dbtenv_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/internal/dbtenv"
)

// marker is in every value that no finding may show.
const marker = "marker"

const profiles = `
shop:
  target: "{{ env_var('STAGE', 'prod') }}"
  outputs:
    prod: {type: duckdb, schema: "{{ env_var('SCH', 'analytics') }}", path: "{{ env_var('FILE', 'a.duckdb') }}"}
    dev: {type: duckdb}
    pg: {type: postgres, host: "{{ env_var('DBT_HOST', 'db') }}", port: 1, user: u, password: "{{ env_var('PW', '') }}", dbname: d, schema: s}
    snow: {type: snowflake, account: a, user: u, password: "{{ env_var('PW', 'x') }}", database: d, schema: s}
    needy: {type: duckdb, schema: "{{ env_var('SCH') }}"}
other: {outputs: {default: {type: duckdb}}}
`

// A host is a home folder with the project repo/shop in it, which is the working directory.
type host struct {
	testing.TB
	home, project string
}

func newHost(tb testing.TB) *host {
	home, err := filepath.EvalSymlinks(tb.TempDir())
	h := &host{tb, home, home + "/repo/shop"}
	h.must(err)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DBT") || strings.HasPrefix(name, "XDG_") || name == "PYTHON_DOTENV_DISABLED" {
			tb.Setenv(name, "")
			h.must(os.Unsetenv(name))
		}
	}
	tb.Setenv("HOME", home)
	h.write("dbt_project.yml", "")
	h.write("../../.dbt/profiles.yml", profiles)
	tb.Chdir(h.project)
	return h
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) write(name, text string) {
	path := filepath.Join(h.project, name)
	h.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func (h *host) load(args ...string) (*config.Config, profile.Lookup, *profile.Profile) {
	h.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	h.must(flags.Parse(args))
	cfg, err := config.Load(flags)
	h.must(err)
	lookup := profile.Lookup{
		ProjectDir: h.project, ProfilesDir: cfg.ProfilesDir, Name: "shop", Home: h.home,
		Env: cfg.HostEnv, JobEnv: cfg.JobEnv, Pins: profile.OpenPins(cfg.StateDir),
	}
	if cfg.Profile != "" {
		lookup.Name = cfg.Profile
	}
	prof, err := profile.Load(lookup)
	h.must(err)
	return cfg, lookup, prof
}

// verdict is "", or "warns: " or "refuses: " and the warnings.
func (h *host) verdict(asked string, args ...string) string {
	h.Helper()
	cfg, lookup, prof := h.load(args...)
	found := dbtenv.Check(cfg, lookup, prof, asked)
	text := strings.Join(found.Warnings, " ")
	if strings.Contains(text, marker) || strings.Contains(text, h.home) {
		h.Errorf("a value or a host path is shown: %s", text)
	}
	switch {
	case found.Refusal != nil:
		if !strings.Contains(text, found.Refusal.Error()) {
			h.Errorf("a read is not told %q", found.Refusal)
		}
		return "refuses: " + text
	case text != "":
		return "warns: " + text
	}
	return ""
}

// want checks that a verdict has the pieces between the asterisks of pattern.
func (h *host) want(got, pattern string) {
	h.Helper()
	for piece := range strings.SplitSeq(pattern, "*") {
		if !strings.Contains(got, piece) || pattern == "" && got != "" {
			h.Errorf("got %q, want %q", got, pattern)
		}
	}
}

func TestFindings(t *testing.T) {
	const changes = "refuses: *--env-file .env*"
	for name, c := range map[string]struct {
		dotenv, env, args, asked string
		inProject                bool // the profile
		want                     string
	}{
		"nothing set":               {},
		"a schema":                  {dotenv: "SCH=marker", want: changes + "SCH"},
		"an empty schema":           {dotenv: "SCH=", want: changes},
		"a path":                    {dotenv: "FILE=marker.duckdb", want: changes + "FILE"},
		"the default target":        {dotenv: "STAGE=dev", want: changes + "STAGE"},
		"a password":                {dotenv: "PW=marker", args: "-t pg", want: changes + "PW"},
		"a remote's password":       {dotenv: "PW=marker", asked: "snow", want: changes + "PW"},
		"a remote's same password":  {dotenv: "PW=x", asked: "snow"},
		"a variable with no other":  {dotenv: "SCH=marker", asked: "needy", want: changes + "SCH"},
		"a computed value":          {dotenv: "SCH=${X:-marker}", want: changes},
		"the same value":            {dotenv: "SCH=analytics\nSTAGE=prod"},
		"another target's variable": {dotenv: "PW=marker$1#2"},
		"a default that is unused":  {dotenv: "STAGE=${X}", args: "-t prod"},
		"a variable that is set":    {dotenv: "SCH=marker", env: "SCH=mine"},
		"one that is set and empty": {dotenv: "SCH=marker", env: "SCH="},
		"the file is named":         {dotenv: "SCH=marker", args: "--env-file .env"},
		"the file is switched off":  {dotenv: "SCH=marker", env: "PYTHON_DOTENV_DISABLED=True"},
		"the read_target":           {dotenv: "PW=marker", env: "DBTBOX_READ_TARGET=snow", want: "warns: *read_target*PW"},
		"a bad line":                {dotenv: "A=1\n\nB marker", want: "refuses: *line 3*--env-file"},
		"UTF-16":                    {dotenv: "\xff\xfeA\x00=\x001\x00", want: "refuses: *UTF-8"},
		"a large file":              {dotenv: strings.Repeat("#\n", 1<<17+1), want: "refuses: *limit"},

		"an unpinned profile":          {inProject: true, dotenv: "SCH=analytics", want: "refuses: *SCH*--env-file*dbtbox trust"},
		"unpinned, with the file":      {inProject: true, dotenv: "SCH=marker", args: "--env-file .env", want: "refuses: *SCH*--env"},
		"unpinned, and a host's value": {inProject: true, env: "SCH=marker", want: "refuses: *SCH"},
		"unpinned, and allowed":        {inProject: true, dotenv: "SCH=marker", args: "--env SCH", want: changes},
		"unpinned, with both":          {inProject: true, dotenv: "SCH=marker", args: "--env SCH --env-file .env"},

		"DBT_TARGET":                 {env: "DBT_TARGET=dev"},
		"DBT_TARGET under a setting": {env: "DBT_TARGET=dev DBTBOX_TARGET=prod", want: "warns: *DBT_TARGET"},
		"DBT_TARGET in the file":     {dotenv: "DBT_TARGET=marker", want: "refuses: *DBT_TARGET in .env*--target*--env-file"},
		"the file's other spelling":  {dotenv: "DBT_ENGINE_TARGET=dev", env: "DBT_TARGET=prod", want: "refuses: *DBT_ENGINE_TARGET"},
		"the file's target is ours":  {dotenv: "DBT_TARGET=prod"},
		"the file's target, a flag":  {dotenv: "DBT_TARGET=dev", args: "-t prod", want: "warns: *DBT_TARGET"},
		"the file's target, a call":  {dotenv: "DBT_TARGET=dev", asked: "prod"},
		"the named file's target":    {dotenv: "DBT_TARGET=dev", args: "--env-file .env", want: "refuses: *DBT_TARGET*--target"},
		"the same, and allowed":      {dotenv: "DBT_TARGET=dev", args: "--env-file .env", env: "DBTBOX_TARGETS=dev"},
		"DBT_PROFILE":                {env: "DBT_PROFILE=other"},
		"DBT_PROFILE in the file":    {dotenv: "DBT_PROFILE=other", want: "refuses: *DBT_PROFILE in .env"},
		"the named file's profile":   {dotenv: "DBT_PROFILE=other", args: "--env-file .env", want: "refuses: *DBT_PROFILE"},
		"the file's profiles":        {dotenv: "DBT_PROFILES_DIR=marker", want: "refuses: *--profiles-dir"},
		"the file's usual profiles":  {dotenv: "DBT_PROFILES_DIR=~/.dbt"},
		"the project's own folders":  {inProject: true, dotenv: "DBT_PROFILES_DIR=.\nDBT_PROJECT_DIR=./"},
		"relative folders":           {env: "DBT_PROFILES_DIR=../../.dbt DBT_PROJECT_DIR=../shop"},

		"a narrower build":       {env: "DBT_ENGINE_EMPTY=1", want: "refuses: *DBT_ENGINE_EMPTY*--empty"},
		"a switch that is off":   {env: "DBT_DEFER=true DBT_ENGINE_DEFER=False"},
		"narrower, by the file":  {dotenv: "DBT_SAMPLE=marker", want: "refuses: *--env DBT_SAMPLE"},
		"narrower, and given":    {env: "DBT_RESOURCE_TYPES=seed", args: "--env DBT_RESOURCE_TYPES", want: "warns: *DBT_RESOURCE_TYPES"},
		"the rest, all together": {env: "DBT_QUIET=1 DBT_FULL_REFRESH=1 DBT_ENV_CUSTOM_ENV_A=1", want: "warns: *: DBT_FULL_REFRESH, DBT_QUIET, DBT_ENV_CUSTOM_ENV_A."},
		"the profile's DBT_HOST": {env: "DBT_HOST=db"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.write(".env", c.dotenv)
			if c.inProject {
				h.write("profiles.yml", profiles)
			}
			for entry := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			h.want(h.verdict(c.asked, strings.Fields(c.args)...), c.want)
		})
	}
}

func TestTheNearestFileUpwardCounts(t *testing.T) {
	h := newHost(t)
	h.write("../.env", "SCH=marker")
	h.want(h.verdict(""), "refuses: *--env-file ../.env")
	h.write(".env/pyvenv.cfg", "")
	h.want(h.verdict(""), "refuses: *--env-file ../.env")
	h.must(os.RemoveAll(".env"))
	h.write(".env", "")
	h.want(h.verdict(""), "")
}

func TestOnlyARegularFileInTheProjectIsRead(t *testing.T) {
	h := newHost(t)
	h.write("../private", "UNREAD=1")
	for _, target := range []string{"../private", "../missing", h.home + "/repo/private"} {
		h.must(os.Symlink(target, ".env"))
		h.want(h.verdict(""), "refuses: *leads out of the project")
		h.must(os.Remove(".env"))
	}
	h.must(os.Symlink("../private", ".env"))
	h.want(h.verdict("", "--env-file", "../private"), "")

	h.write("dev.env", "SCH=marker")
	h.must(errors.Join(os.Remove(".env"), os.Symlink("dev.env", ".env")))
	h.want(h.verdict(""), "refuses: *SCH")
	h.must(errors.Join(os.Remove(".env"), syscall.Mkfifo(".env", 0o600)))
	h.want(h.verdict(""), "refuses: *not a regular file")
}

func TestAnAgentsProfileLearnsNothingOfAValue(t *testing.T) {
	h := newHost(t)
	h.write("../.env", "IN_FILE=marker")
	t.Setenv("ON_HOST", marker)
	for _, name := range []string{"IN_FILE", "ON_HOST"} {
		guess := func(value string) string {
			h.write("profiles.yml", fmt.Sprintf(`shop: {outputs: {default: {type: duckdb, schema: "{{ env_var('%s', '%s') }}"}}}`, name, value))
			return h.verdict("")
		}
		if right, wrong := guess(marker), guess("wrong"); right != wrong {
			t.Errorf("a right guess gives %q, and a wrong one %q", right, wrong)
		}
	}
}

func TestAVariableThatTheProjectMissedIsExplained(t *testing.T) {
	h := newHost(t)
	h.write(".env", "DAY=marker\nDBT_ENV_SECRET_A=marker\nBOTH=marker")
	t.Setenv("BOTH", marker)
	t.Setenv("DBT_ENV_SECRET_B", marker)
	cfg, _, _ := h.load()
	for name, want := range map[string]string{
		"DAY": "`--env-file .env --env DAY`", "BOTH": "on the host*`--env BOTH`", "UNSET": "",
		"DBT_ENV_SECRET_A": "--env-file*egress.package_secrets", "DBT_ENV_SECRET_B": "withheld*egress.package_secrets",
	} {
		h.want(strings.Join(dbtenv.Missing(cfg, h.project, []string{name}), ""), want)
	}
}

func BenchmarkCheck(b *testing.B) {
	for name, text := range map[string]string{"no variables": "", "a changed target": "A=1\nB='2'\nSCH=mine\n"} {
		b.Run(name, func(b *testing.B) {
			h := newHost(b)
			h.write(".env", text)
			cfg, lookup, prof := h.load()
			for b.Loop() {
				dbtenv.Check(cfg, lookup, prof, "")
			}
		})
	}
}
