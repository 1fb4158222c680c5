package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func TestAnAgentGetsOnlyTheProjectsAndTargetsThatTheOperatorChose(t *testing.T) {
	cfg := runnertest.Config(t)
	shop, finance, unserved := cfg.ProjectDirs[0], runnertest.Project(t, "finance"), runnertest.Project(t, "unserved")
	cfg.ProjectDirs = append(cfg.ProjectDirs, finance)
	rig := relaying(t, cfg, sandboxtest.Answer(`{}`))
	for _, tc := range []struct {
		project, target string
		status          runner.Status
		ranOn           string
	}{
		{"finance", "", runner.Succeeded, finance},
		{shop + "/", "dev", runner.Succeeded, shop},
		{"", "", runner.Failed, ""},
		{"nance", "", runner.Denied, ""},
		{unserved, "", runner.Denied, ""},
		{shop + "/..", "", runner.Denied, ""},
		{"shop", "prod", runner.Denied, shop},
	} {
		result := rig.AsAgent("dbt_relay", fmt.Sprintf(`{"project_dir": %q, "target": %q}`, tc.project, tc.target))
		if r := rig.Record(result.JobID); result.Status != tc.status || r.Project != tc.ranOn {
			t.Errorf("%+v: %s on %q, %v", tc, result.Status, r.Project, result.Error)
		}
	}
	if n := len(rig.Fake.Boxes()); n != 2 {
		t.Errorf("%d containers were started for two jobs", n)
	}
}

func TestAnEditCannotReachAnotherProfile(t *testing.T) {
	rig := relaying(t, nil, sandboxtest.Answer(`{}`))
	if e := rig.AsAgent("dbt_relay", `{}`).Error; e != nil {
		t.Fatal(e)
	}
	runnertest.Write(t, rig.Config.ProjectDirs[0], "dbt_project.yml", "name: shop\nprofile: payroll\n")
	if result := rig.AsAgent("dbt_relay", `{}`); result.Status != runner.Denied {
		t.Errorf("got %s, %v", result.Status, result.Error)
	}
}

func TestAJobGetsOnlyAllowedVariablesAndSaysWhichWereWithheld(t *testing.T) {
	t.Setenv("SHOP_ALLOWED", "yes")
	t.Setenv("SHOP_WITHHELD", "marker")
	cfg := runnertest.Config(t)
	cfg.Env.Allow = []string{"SHOP_ALLOWED"}
	rig := relaying(t, cfg, func(*sandboxtest.Call) any {
		return sandboxtest.Reply{MissingEnv: []string{"SHOP_WITHHELD", "SHOP_NEVER_SET"}}
	})
	if w := rig.AsAgent("dbt_relay", `{}`).Warnings; len(w) != 1 || !strings.Contains(w[0], "`--env SHOP_WITHHELD`") {
		t.Errorf("the warnings are %q", w)
	}
	if args := rig.Fake.Calls("load")[0].Args; fmt.Sprint(args["env"]) != "map[SHOP_ALLOWED:yes]" || strings.Contains(fmt.Sprint(args), "marker") {
		t.Errorf("the container was given %v", args)
	}
}

func TestVarsReachTheCallerButNoLogOrRecord(t *testing.T) {
	const line = `Catalog Error: Table with name hidden_marker does not exist!`
	for _, vars := range []string{`{"a": {"b": ["hidden_marker"]}}`, `"a: hidden_marker"`} {
		rig := relaying(t, nil, func(c *sandboxtest.Call) any {
			c.Log(line)
			return sandboxtest.Reply{Error: fault.New(fault.DBTError, line)}
		})
		result := rig.AsAgent("dbt_relay", `{"vars": `+vars+`}`)
		if result.Error.Message != line || !strings.Contains(rig.Record(result.JobID).ErrorMessage, "Catalog Error") {
			t.Errorf("the caller is told %q, and the record has %q", result.Error, rig.Record(result.JobID).ErrorMessage)
		}
		kept := rig.Logged()
		files, _ := filepath.Glob(filepath.Join(rig.Config.StateDir, "jobs.db*"))
		for _, file := range files {
			data, _ := os.ReadFile(file)
			kept += string(data)
		}
		if !strings.Contains(kept, "Catalog Error") || strings.Contains(kept, "hidden_marker") {
			t.Errorf("with the vars %s, the log or the records have the marker, or lack the error", vars)
		}
	}
}

func TestAContainersWarningsAndErrorAreBounded(t *testing.T) {
	huge := strings.Repeat("\x01é<", 10_000)
	var warnings []string
	for i := range 100 {
		warnings = append(warnings, fmt.Sprint(i, huge))
	}
	cfg := runnertest.Config(t)
	cfg.Limits.ResultBytes = 4 << 10
	result := relaying(t, cfg, func(*sandboxtest.Call) any {
		return sandboxtest.Reply{Warnings: warnings, Error: fault.Error{Code: fault.DBTError, Message: huge, Hint: huge, File: huge}}
	}).AsAgent("dbt_relay", `{}`)
	last := result.Warnings[len(result.Warnings)-1]
	if size := runner.SizeOf(result); size > 4<<10 || !strings.HasSuffix(result.Error.Message, "[cut]") || !strings.HasSuffix(last, "were left out.") {
		t.Errorf("it takes %d bytes, with the message %q and the last warning %q", size, result.Error.Message, last)
	}
}
