package doctor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/docker"
	"github.com/dbtbox/dbtbox/sandbox/probe"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

type fakeEngine struct {
	err      error
	memory   int64
	hasImage bool
}

func (fakeEngine) Endpoint() docker.Endpoint { return docker.Endpoint{Host: "unix:///fake"} }

func (e fakeEngine) HasImage(context.Context, string) (bool, error) { return e.hasImage, e.err }

func (e fakeEngine) Describe(context.Context) (docker.Description, error) {
	return docker.Description{Name: "Fake", Memory: e.memory, Runtimes: []string{"runc"}}, e.err
}

func TestEachProblemHasItsCheckAndItsFix(t *testing.T) {
	write := func(name, content string) func(*testing.T, *config.Config) {
		return func(t *testing.T, cfg *config.Config) { runnertest.Write(t, cfg.ProjectDirs[0], name, content) }
	}
	working := fakeEngine{memory: 8 << 30}
	for name, tc := range map[string]struct {
		engine  fakeEngine
		arrange func(*testing.T, *config.Config)
		check   string
		status  Status
		fix     string
		skips   string
	}{
		"no engine":      {fakeEngine{err: sandbox.ErrUnavailable}, nil, "engine", Failed, "Start Docker", "image"},
		"no right to it": {fakeEngine{err: os.ErrPermission}, nil, "engine", Failed, "Join the group", "sandbox"},
		"a small engine": {fakeEngine{memory: 1 << 30}, nil, "engine", Warning, "limits.memory", "parse"},
		"no such runtime": {
			working, func(_ *testing.T, cfg *config.Config) { cfg.Engine.Runtime = "runsc" }, "engine", Failed, "engine.runtime", "image",
		},
		"no project": {
			working, func(_ *testing.T, cfg *config.Config) {
				os.Remove(filepath.Join(cfg.ProjectDirs[0], "dbt_project.yml"))
			}, "project", Failed, "--project-dir", "profile",
		},
		"a broken project":     {working, write("dbt_project.yml", "name: [\n"), "project", Failed, "dbt_project.yml", "packages"},
		"no such profile":      {working, write("profiles.yml", "other: {}"), "profile", Failed, "--profiles-dir", "connection"},
		"an untrusted profile": {working, write("profiles.yml", "shop: {outputs: {default: {type: postgres}}}"), "profile", Failed, "dbtbox trust", "parse"},
		"missing packages":     {working, write("packages.yml", "packages: [{package: a/b}]"), "packages", Failed, "dbtbox deps", "parse"},
		"no image":             {working, nil, "image", Failed, "dbtbox image build", "sandbox"},
		"no container starts":  {fakeEngine{memory: 8 << 30, hasImage: true}, nil, "sandbox", Failed, "state_dir", "connection"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := runnertest.Config(t)
			if tc.arrange != nil {
				tc.arrange(t, cfg)
			}
			rig := runnertest.New(t, &sandboxtest.Engine{StartErr: func() error { return errors.New("no") }}, runner.Options{Config: cfg})
			checks := map[string]Check{}
			Examine(t.Context(), rig.Runner, tc.engine, func(c Check) { checks[c.Name] = c })
			if got := checks[tc.check]; got.Status != tc.status || !strings.Contains(got.Fix, tc.fix) {
				t.Errorf("got %+v, want %s with the fix %q", got, tc.status, tc.fix)
			}
			if got := checks[tc.skips]; got.Status != Skipped {
				t.Errorf("got %+v, want it skipped", got)
			}
		})
	}
}

func TestAMissingWallFailsAndAMissingLimitWarns(t *testing.T) {
	for want, found := range map[Status]probe.Findings{
		OK:      {probe.Network: new(true), probe.CPUs: nil},
		Warning: {probe.Network: new(true), probe.Memory: new(false)},
		Failed:  {probe.Network: new(false), probe.Memory: new(false)},
	} {
		got := judge(containerWalls, found)
		if got.Status != want || (got.Fix == "") != (want == OK) || !strings.Contains(got.Detail, "Can't be seen from inside") {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
