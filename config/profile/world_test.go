package profile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/config/profile"
)

const (
	secret     = "hunter2marker"
	duckHeader = "checksumDUCK and the rest"
	keyFile    = `{"project_id": "shop", "private_key": "pem-` + secret + `"}`
)

// A world is a folder with project/, other/ (both served), home/ and state/.
type world struct {
	testing.TB
	root      string
	env, jobs map[string]string
	hostReads []string
	lookup    profile.Lookup
}

func newWorld(tb testing.TB) *world {
	root, err := filepath.EvalSymlinks(tb.TempDir())
	w := &world{TB: tb, root: root, env: map[string]string{"PASSWORD": secret}, jobs: map[string]string{}}
	w.must(err)
	w.write("project/dbt_project.yml", "")
	w.write("other/dbt_project.yml", "")
	w.write("home/key.json", keyFile)
	w.write("home/host.duckdb", duckHeader)
	w.lookup = profile.Lookup{
		ProjectDir: w.path("project"), Name: "shop", Home: w.path("home"),
		Pins: profile.OpenPins(w.path("state")), Served: []string{w.path("other")},
		Env: func(name string) (string, bool) {
			if !strings.HasSuffix(name, "_PROFILES_DIR") {
				w.hostReads = append(w.hostReads, name)
			}
			v, ok := w.env[name]
			return v, ok
		},
		JobEnv: func(name string) (string, bool) {
			v, ok := w.jobs[name]
			return v, ok
		},
	}
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

func (w *world) write(name, text string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.WriteFile(w.path(name), []byte(text), 0o600))
}

func (w *world) link(name, target string) { w.must(os.Symlink(target, w.path(name))) }

// sample puts testdata's profile in dir.
func (w *world) sample(dir string) {
	data, err := os.ReadFile("testdata/profiles.yml")
	w.must(err)
	w.write(dir+"/profiles.yml", string(data))
}

// single puts a profile with one target in dir.
func (w *world) single(dir, fields string) {
	w.write(dir+"/profiles.yml", "shop:\n  target: dev\n  outputs:\n    dev: {"+fields+"}\n")
}

func (w *world) load() *profile.Profile {
	w.Helper()
	p, err := profile.Load(w.lookup)
	w.must(err)
	return p
}

func (w *world) target(name string) *profile.Target {
	w.Helper()
	target, err := w.load().Target(name)
	w.must(err)
	return target
}

func (w *world) targetError() error {
	p, err := profile.Load(w.lookup)
	if err == nil {
		_, err = p.Target("")
	}
	return err
}

func (w *world) wantError(err error, want string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
		w.Errorf("error %v, want one with %q and no secret", err, want)
	}
}

func (w *world) equal(want, got any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("-want +got:\n%s", diff)
	}
}

func (w *world) wantNoSecret(values ...any) {
	w.Helper()
	for _, v := range values {
		if text := fmt.Sprintf("%v %+v %#v %s", v, v, v, v); strings.Contains(text, secret) {
			w.Errorf("a %T prints the secret: %s", v, text)
		}
	}
}
