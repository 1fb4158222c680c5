package handoff_test

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/handoff"
	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

const profiles = `shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: dev.duckdb, schema: "{{ env_var('SCHEMA', 'main') }}"}
    prod: {type: duckdb, path: prod.duckdb, schema: "{{ env_var('PROD_SCHEMA', 'prod') }}"}
`

var oneRow = sandboxtest.Answer(`{"columns": [{"name": "a", "type": "TEXT"}], "rows": [["<b>"]]}`)

func serve(t *testing.T, cfg *config.Config, show sandboxtest.Handler) (_ *runnertest.Rig, stop func()) {
	t.Helper()
	runnertest.Write(t, cfg.ProjectDirs[0], "profiles.yml", profiles)
	rig := runnertest.New(t, &sandboxtest.Engine{Ops: map[string]sandboxtest.Handler{"show": show}}, runner.Options{Config: cfg, Tools: tools.All()})
	stop, err := handoff.Serve(t.Context(), rig.Runner)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return rig, stop
}

func try(ctx context.Context, cfg *config.Config, tool, args string) *handoff.Answer {
	return handoff.Try(ctx, cfg, runner.Request{Tool: tool, Args: json.RawMessage(args), Progress: func(runner.Event) {}}, 0)
}

func TestAServerAnswersAsTheCommandWould(t *testing.T) {
	cfg := runnertest.Config(t)
	cfg.StateDir = filepath.Join(cfg.StateDir, strings.Repeat("long", 30))
	rig, _ := serve(t, cfg, func(c *sandboxtest.Call) any {
		c.Log("working")
		return oneRow(c)
	})
	var progress string
	answer := handoff.Try(t.Context(), cfg, runner.Request{
		Tool: "dbt_show", Args: json.RawMessage(`{"sql": "select 1"}`), Progress: func(e runner.Event) { progress += e.Text },
	}, 0)
	if answer == nil {
		t.Fatal(rig.Logged())
	}
	result, err := answer.Result()
	if err != nil || !strings.Contains(string(answer.JSON), `"rows":[["<b>"]]`) || !strings.Contains(answer.Text, "<b>") || !strings.Contains(progress, "working") {
		t.Fatalf("%s\n%s\n%s\n%v", answer.JSON, answer.Text, progress, err)
	}
	if record := rig.Record(result.JobID); record.Caller != runner.OperatorName || record.Class != "READ_ONLY" {
		t.Errorf("%+v", record)
	}
	sockets, _ := filepath.Glob(cfg.StateDir + "/owners/*/commands")
	if folder, err := os.Stat(filepath.Dir(sockets[0])); err != nil || folder.Mode().Perm() != 0o700 {
		t.Errorf("others can reach the socket: %v, %v", folder, err)
	}
}

func TestAServerTakesOnlyWhatItWouldAnswerAlike(t *testing.T) {
	const query = `{"sql": "select 1"}`
	setenv := func(name string) func(*testing.T, *config.Config) {
		return func(t *testing.T, _ *config.Config) { t.Setenv(name, "other") }
	}
	elsewhere := func(t *testing.T, _ *config.Config) { t.Chdir(t.TempDir()) }
	for name, tc := range map[string]struct {
		change     func(*testing.T, *config.Config) // the command's
		tool, args string
		taken      bool
	}{
		"another format":             {change: func(_ *testing.T, c *config.Config) { c.Format = "json" }, taken: true},
		"a shell's variable":         {change: setenv("PS1"), taken: true},
		"another cloud's variable":   {change: setenv("AWS_PROFILE"), taken: true},
		"another folder":             {change: elsewhere, args: `{"sql": "select 1", "output_as": "json"}`, taken: true},
		"dbt's name for the project": {change: func(t *testing.T, c *config.Config) { t.Setenv("DBT_PROJECT_DIR", c.ProjectDirs[0]) }, taken: true},
		"one that was overruled":     {change: setenv("DBT_PROJECT_DIR")},
		"another limit":              {change: func(_ *testing.T, c *config.Config) { c.Limits.MaxRows++ }},
		"another target":             {change: func(_ *testing.T, c *config.Config) { c.Target = "prod" }},
		"the profile's variable":     {change: setenv("SCHEMA")},
		"another target's variable":  {change: setenv("PROD_SCHEMA")},
		"an allowed variable":        {change: setenv("ALLOWED")},
		"a variable of dbt's":        {change: setenv("DBT_FULL_REFRESH")},
		"another engine":             {change: setenv("DOCKER_CONTEXT")},
		"an edited env_file":         {change: func(t *testing.T, c *config.Config) { runnertest.Write(t, "/", c.EnvFile, "A=2") }},
		"another profile": {change: func(t *testing.T, c *config.Config) {
			runnertest.Write(t, c.ProjectDirs[0], "dbt_project.yml", "name: shop\nprofile: other")
		}},
		"a path from another place": {change: elsewhere, args: `{"sql": "select 1", "state": "old"}`},
		"vars":                      {args: `{"sql": "select 1", "vars": "a: 1"}`},
		"a build":                   {tool: "dbt_build", args: `{}`},
		"a test that writes":        {tool: "dbt_test", args: `{"store_failures": true}`},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := runnertest.Config(t)
			cfg.Env.Allow, cfg.EnvFile = []string{"ALLOWED"}, filepath.Join(t.TempDir(), "env")
			runnertest.Write(t, "/", cfg.EnvFile, "A=1")
			rig, _ := serve(t, cfg, oneRow)
			if _, err := rig.Surveys()[0].Profile(); err != nil { // as a server's pool has
				t.Fatal(err)
			}
			own := *cfg
			if tc.change != nil {
				tc.change(t, &own)
			}
			answer := try(t.Context(), &own, cmp.Or(tc.tool, "dbt_show"), cmp.Or(tc.args, query))
			if declined := strings.Contains(rig.Logged(), "a command runs by itself"); (answer != nil) != tc.taken || declined == tc.taken {
				t.Errorf("answered: %v\n%s", answer != nil, rig.Logged())
			}
		})
	}
}

func TestCtrlCCancelsTheServersJob(t *testing.T) {
	cfg := runnertest.Config(t)
	ctx, cancel := context.WithCancel(t.Context())
	rig, _ := serve(t, cfg, func(*sandboxtest.Call) any {
		cancel()
		return nil
	})
	answer := try(ctx, cfg, "dbt_show", `{"sql": "select 1"}`)
	<-rig.Fake.Boxes()[0].Ended()
	if answer != nil && !strings.Contains(string(answer.JSON), `"cancelled"`) { // on a slow machine, the command doesn't wait for it
		t.Errorf("%s", answer.JSON)
	}
}

func TestAJobThatTheServerCantFinishGoesBackToTheCommand(t *testing.T) {
	cfg := runnertest.Config(t)
	var stop func()
	_, stop = serve(t, cfg, func(c *sandboxtest.Call) any {
		if c.Args["sql"] == "unavailable" {
			return sandboxtest.Reply{Error: fault.New(fault.Unavailable, "no login yet")}
		}
		go stop()
		return nil
	})
	for _, sql := range []string{"unavailable", "stopping", "stopped"} {
		if answer := try(t.Context(), cfg, "dbt_show", `{"sql": "`+sql+`"}`); answer != nil {
			t.Errorf("%s: %s", sql, answer.JSON)
		}
	}
}

func TestAServerWithNoFreeSlotDeclines(t *testing.T) {
	cfg, began := runnertest.Config(t), make(chan struct{})
	cfg.Limits.Jobs = 1
	serve(t, cfg, func(*sandboxtest.Call) any {
		close(began)
		return nil
	})
	go try(t.Context(), cfg, "dbt_show", `{"sql": "select 'slow'"}`)
	<-began
	if answer := try(t.Context(), cfg, "dbt_show", `{"sql": "select 1"}`); answer != nil {
		t.Errorf("%s", answer.JSON)
	}
}
