package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/config"
)

// A host is a home folder with a project in it, which is the working directory.
type host struct {
	t             *testing.T
	home, project string
}

const usualFile = ".config/dbtbox/config.yaml"

func newHost(t *testing.T) *host {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DBT") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home)
	h := &host{t, home, filepath.Join(home, "shop")}
	h.write("shop/dbt_project.yml", "name: shop")
	t.Chdir(h.project)
	return h
}

func (h *host) write(name, content string) string {
	h.t.Helper()
	path := filepath.Join(h.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		h.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		h.t.Fatal(err)
	}
	return path
}

func (h *host) try(args ...string) (*config.Config, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return config.Load(flags)
}

func (h *host) load(args ...string) *config.Config {
	h.t.Helper()
	c, err := h.try(args...)
	if err != nil {
		h.t.Fatal(err)
	}
	return c
}

func TestTheDefaultsAreThePublishedOnes(t *testing.T) {
	h := newHost(t)
	c := h.load()
	if !slices.Equal(c.ProjectDirs, []string{h.project}) || c.StateDir != h.home+"/.local/state/dbtbox" || c.File != "" {
		t.Errorf("got %+v", c)
	}
	if l := c.Limits; l.SQLBytes != 1<<20 || l.DefaultRows != 20 || l.MaxRows != 1000 || l.ResultBytes != 48<<10 || l.Memory != 2<<30 ||
		l.Queue != 64 || l.SnapshotFiles != 100_000 || l.SnapshotBytes != 1<<30 {
		t.Errorf("got %+v", l)
	}
}

func TestAFlagWinsOverTheEnvironmentAndThatOverTheFile(t *testing.T) {
	h := newHost(t)
	want := func(c *config.Config, timeout time.Duration, rows int, env ...string) {
		t.Helper()
		if c.Timeout != timeout || c.Limits.MaxRows != rows || !slices.Equal(c.Env.Allow, env) || c.Limits.Jobs != 7 {
			t.Errorf("got %v, %+v and %v", c.Timeout, c.Limits, c.Env.Allow)
		}
	}
	h.write(usualFile, "timeout: 10\nlimits: {max_rows: 1, jobs: 7}\nenv: {allow: [FILE]}")
	want(h.load(), 10*time.Second, 1, "FILE")

	t.Setenv("DBTBOX_TIMEOUT", "2m")
	t.Setenv("DBTBOX_LIMITS_MAX_ROWS", "2")
	t.Setenv("DBTBOX_ENV_ALLOW", "A, B")
	want(h.load(), 2*time.Minute, 2, "A", "B")
	want(h.load("--timeout", "1.5", "--env", "C,D", "--env", "E"), 1500*time.Millisecond, 2, "C", "D", "E")
}

func TestTheFileIsFoundByFlagThenVariableThenConvention(t *testing.T) {
	h := newHost(t)
	h.write("shop/config.yaml", "target: project")
	h.write(usualFile, "target: usual")
	h.write("xdg/dbtbox/config.yaml", "target: xdg")
	got := []string{h.load().Target}
	t.Setenv("XDG_CONFIG_HOME", h.home+"/xdg")
	got = append(got, h.load().Target)
	t.Setenv("DBTBOX_CONFIG", h.write("variable.yaml", "target: variable"))
	got = append(got, h.load().Target, h.load("--config", h.write("flag.yaml", "target: flag")).Target)
	// An MCP client passes its arguments with no shell to expand them.
	got = append(got, h.load("--config", "~/flag.yaml").Target)
	if want := []string{"usual", "xdg", "variable", "flag", "flag"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := h.try("--config", "missing.yaml"); err == nil || !strings.Contains(err.Error(), "missing.yaml") {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	for name, content := range map[string]string{
		"plain":           "env:\n  allow: [A]\nlimits:\n  result_bytes: 8192\n",
		"BOM and CRLF":    "\ufeffenv:\r\n  allow:\r\n    - A\r\nlimits:\r\n  result_bytes: 8KiB\r\n",
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split("env: A\nlimits.result_bytes: 8k", ""), "\x00") + "\x00",
		"comments":        "---\n# ours\nenv: [A] # why\npool:\nlimits:\n  result_bytes: '8 KB'\n...\n",
		"flags' spelling": "ENV: A\nLimits:\n  Result-Bytes: 8kib",
		"JSON":            `{"env": {"allow": ["A"]}, "limits": {"result_bytes": "8KiB"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.write(usualFile, content)
			if c := h.load(); c.Limits.ResultBytes != 8<<10 || !slices.Equal(c.Env.Allow, []string{"A"}) {
				t.Errorf("got %v and %v", c.Limits.ResultBytes, c.Env.Allow)
			}
		})
	}
}

func TestPathsStartAtTheFileThatNamesThem(t *testing.T) {
	h := newHost(t)
	c := h.load("--config", h.write("etc/dbtbox.yaml", "state_dir: state\ndata_dirs: [../data, ~/exports]\nallow_dirs: 'a, é'"), "--project-dir", "../a, é")
	got := slices.Concat([]string{c.StateDir}, c.DataDirs, c.AllowDirs, c.ProjectDirs)
	for i, want := range []string{"etc/state", "data", "exports", "etc/a, é", "a, é"} {
		if got[i] != filepath.Join(h.home, want) {
			t.Errorf("got %s, want %s", got[i], want)
		}
	}
}

func TestABadSettingIsRefusedByName(t *testing.T) {
	h := newHost(t)
	h.write("lake/a.csv", "")
	for content, says := range map[string]string{
		"timeuot: 5m":                                     `"timeuot" is not a setting`,
		"limits: {rows: 5}":                               `"limits.rows" is not a setting`,
		"limits: 5":                                       `"limits" is not a setting`,
		"target: a\ntarget: b":                            "line 2",
		"target: a\n\ttimeout: 1":                         "line 2",
		"target: a\n---\ntimeout: 1":                      "more than one YAML document",
		"version: 2":                                      "upgrade dbtbox",
		"engine: {kind: nomad}":                           "docker or kubernetes",
		"engine: {kind: kubernetes, namespace: ../x}":     "engine.namespace",
		"engine: {kind: kubernetes, request_cpus: 0}":     "must be more than 0",
		"engine: {kind: kubernetes}\ndata_dirs: [~/lake]": "a pod can't see",
		"timeout: soon":                                   "not a duration",
		"timeout: -1":                                     "must not be negative",
		"format: xml":                                     "text or json",
		"log_level: loud":                                 "log_level",
		"limits: {memory: lots}":                          "not a size",
		"limits: {max_rows: many}":                        "limits.max_rows",
		"limits: {jobs: 0}":                               "limits.jobs must be more than 0",
		"limits: {cpus: .nan}":                            "limits.cpus must be more than 0",
		"limits: {result_bytes: 1KiB}":                    "4KiB",
		"pool: {size: -1}":                                "pool.size",
		"env: [TOKEN=marker]":                             `"TOKEN"`,
		"env: ['DBT_*']":                                  "without a value or a pattern",
		"env: [DBT_ENV_SECRET_KEY]":                       "would show a secret",
		"env: [DBTBOX_TOKEN]":                             "would show a secret",
		"project_dir: [~/a, ~/b/../a]":                    "named twice",
		"env_file: ~/missing.env":                         "missing.env",
	} {
		h.write(usualFile, content)
		if _, err := h.try(); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%q: got %v, want %q", content, err, says)
		}
	}
}

func TestNothingThatAnAgentCouldEditIsTrusted(t *testing.T) {
	h := newHost(t)
	inside, outside := h.write("shop/conf/dbtbox.yaml", ""), h.write("etc/dbtbox.yaml", "")
	for link, target := range map[string]string{"in.yaml": inside, "shop/out.yaml": outside, "shop/etc": filepath.Dir(outside), "alias": h.project} {
		if err := os.Symlink(target, filepath.Join(h.home, link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, args := range [][]string{
		{"--config", "conf/dbtbox.yaml"},
		{"--config", "../in.yaml"},
		{"--config", "out.yaml"},
		{"--config", "etc/dbtbox.yaml"},
		{"--config", "../alias/out.yaml"},
		{"--config", inside, "--project-dir", "../alias"},
		{"--state-dir", "not/yet/made"},
		{"--state-dir", "etc/state"},
		{"--config", h.write("base.yaml", "base_manifest: shop/target/manifest.json")},
	} {
		if _, err := h.try(args...); err == nil || !strings.Contains(err.Error(), "inside the project") {
			t.Errorf("%v: got %v", args, err)
		}
	}
	h.load("--config", outside, "--project-dir", h.home) // which is no project
}

func TestTheEnvFileFillsInButJobsSeeOnlyWhatIsAllowed(t *testing.T) {
	h := newHost(t)
	t.Setenv("BOTH", "process")
	c := h.load("--env", "BOTH,DAY,UNSET", "--env-file", h.write("a.env", "BOTH=file\nDAY=monday\nPASSWORD=marker\n"))
	if env := c.JobEnviron(); len(env) != 2 || env["BOTH"] != "process" || env["DAY"] != "monday" {
		t.Errorf("jobs see %v", env)
	}
	if value, _ := c.HostEnv("PASSWORD"); value != "marker" {
		t.Errorf("a profile sees %q", value)
	}
	if _, ok := c.JobEnv("PASSWORD"); ok {
		t.Error("jobs see a variable that is not allowed")
	}
}

func TestAnEnvFileIsReadHoweverItWasSaved(t *testing.T) {
	h := newHost(t)
	for content, want := range map[string]string{
		"\ufeffPW=é\r\nB=2\r\n":               "é",
		"\xff\xfeP\x00W\x00=\x00\xe9\x00":     "é",
		"# ours\n\nexport PW = a b  # why\n":  "a b",
		"PW=\"a#b\" # $HOME":                  "a#b",
		"PW= # none":                          "",
		"PW=a=b":                              "a=b",
		"PW='a #b $C'":                        "a #b $C",
		"PW=\"a\" # the \"usual\" one":        "a",
		"PW=\"line 1\r\nline 2\"\r\nB=2\r\n":  "line 1\nline 2",
		"HOST_NAME=db\nPW=${HOST_NAME}.local": "db.local",
		"PW=":                                 "",
	} {
		c, err := h.try("--env-file", h.write("a.env", content))
		if err != nil {
			t.Errorf("%q: %v", content, err)
		} else if got, ok := c.HostEnv("PW"); got != want || !ok {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
	for content, says := range map[string]string{
		"PW marker\n": "NAME=value", "PW='marker\n": "not closed",
		"A=1\r\nPW=marker#1": "line 2", "PW=#marker": "line 1", "\n\nPW=marker$1": "line 3", `PW="$Amarker"`: "single quotes",
	} {
		if _, err := h.try("--env-file", h.write("a.env", content)); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestANearlyRightVariableIsRefusedAndOthersAreIgnored(t *testing.T) {
	h := newHost(t)
	t.Setenv("DBTBOX_VERSION", "1.2.3")
	t.Setenv("DBTBOX_PORT", "tcp://dbtbox:8580")
	if _, err := h.try(); err != nil {
		t.Error(err)
	}
	t.Setenv("DBTBOX_LIMITS_MAXROWS", "3")
	if _, err := h.try(); err == nil || !strings.Contains(err.Error(), "DBTBOX_LIMITS_MAX_ROWS") {
		t.Errorf("got %v", err)
	}
}
