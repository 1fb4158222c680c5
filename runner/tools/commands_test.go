package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/internal/targetdir"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func rendered(result *runner.Result) string {
	var w text.Writer
	result.RenderOutput(&w)
	result.RenderProblems(&w)
	return w.String()
}

func TestOnlyAPersonPassesOptionsAndOnlyTheListedOnes(t *testing.T) {
	rig := newRig(t, map[string]sandboxtest.Handler{"test": sandboxtest.Answer(`{}`)})
	if r := rig.AsAgent("dbt_test", `{"dbt_options": "--warn-error"}`); r.Status != runner.Denied {
		t.Errorf("an agent's: %s", rendered(r))
	}
	for _, option := range []string{"--store-failures", "--project-dir=/", "--threads", "--warn-error=1", "warn-error"} {
		if r := rig.AsOperator("dbt_test", fmt.Sprintf(`{"dbt_options": %q}`, option)); r.Error == nil || r.Error.Code != fault.InvalidParams {
			t.Errorf("%s: %s", option, rendered(r))
		}
	}
	rig.AsOperator("dbt_test", `{"dbt_options": "--warn-error"}`)
	if loads := rig.Fake.Calls("load"); len(loads) != 1 || fmt.Sprint(loads[0].Args["options"]) != "[--warn-error]" {
		t.Errorf("the loads were %v", loads)
	}
}

func TestCleanRemovesItsTargetsOrNothing(t *testing.T) {
	rig := newRig(t, nil)
	dir := rig.Config.ProjectDirs[0]
	latest := targetdir.Of(rig.Config.StateDir, dir)
	kept := []string{"../outside/a", ".git/HEAD", "models/marts/a.sql", "notes"}
	for _, name := range append(kept, "target/a", "dbt_packages/a/b") {
		runnertest.Write(t, dir, name, "")
	}
	runnertest.Write(t, latest, "manifest.json", "")
	for link, to := range map[string]string{"link": "../outside", "inner": "models", "target/link": "../../outside"} {
		if err := os.Symlink(to, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	clean := func(targets string) *runner.Result {
		runnertest.Write(t, dir, "dbt_project.yml", "name: shop\nprofile: shop\ndocs-paths: [docs]\nclean-targets: "+targets)
		return rig.AsOperator("dbt_clean", `{}`)
	}
	for _, bad := range []string{"../outside", "/", ".", "target/..", ".git", "models", "Models/", "models/marts", "docs", "link", "inner/marts", "'{{ nope() }}'"} {
		if r := clean("[target, " + bad + "]"); r.Error == nil {
			t.Errorf("%s: %s", bad, rendered(r))
		}
	}
	if got := rendered(clean("[target/, dbt_packages, logs, notes]")); got != "Removed: target, dbt_packages.\n" {
		t.Error(got)
	}
	for _, name := range kept {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
	for _, gone := range []string{filepath.Join(dir, "target"), latest} {
		if _, err := os.Stat(gone); err == nil {
			t.Errorf("%s is still there", gone)
		}
	}
}

func runResults(args string) string {
	return `{"metadata": {"generated_at": "2026-03-14T02:00:10Z"}, "elapsed_time": 10, "args": {"which": "build"` + args + `}, "results": [
		{"unique_id": "model.shop.fine", "status": "success"},
		{"unique_id": "model.shop.orders", "status": "error", "message": "Binder Error: Referenced column \"hush_hush\" not found\nCould not convert 'a row'"}]}`
}

func TestRetryTakesTheVarsOfARunAndNeverItsTarget(t *testing.T) {
	rig := newRig(t, map[string]sandboxtest.Handler{"execute": sandboxtest.Answer(`{"success": true}`)})
	latest := targetdir.Of(rig.Config.StateDir, rig.Config.ProjectDirs[0])
	if got := rendered(rig.AsOperator("dbt_retry", `{}`)); !strings.Contains(got, "--state target") {
		t.Error(got)
	}
	for args, want := range map[string]string{`, "target": "prod"`: "--target", `, "profile": "other"`: "--profile", `, "defer": true`: "--defer-state"} {
		runnertest.Write(t, latest, "run_results.json", runResults(args))
		if got := rendered(rig.AsOperator("dbt_retry", `{}`)); !strings.Contains(got, want) || len(rig.Fake.Calls("execute")) > 0 {
			t.Errorf("%s: %s", args, got)
		}
	}
	runnertest.Write(t, latest, "run_results.json", runResults(`, "target": "dev", "vars": {"day": 3}`))
	result := rig.AsOperator("dbt_retry", `{}`)
	if loads := rig.Fake.Calls("load"); result.Error != nil || loads[len(loads)-1].Args["vars"] != `{"day": 3}` {
		t.Errorf("%s after %v", rendered(result), loads)
	}
}

func TestJobsHasPlainDBTsLastRunAndFilters(t *testing.T) {
	rig := newRig(t, map[string]sandboxtest.Handler{"test": sandboxtest.Answer(`{}`)})
	dir := rig.Config.ProjectDirs[0]
	runnertest.Write(t, dir, "target/run_results.json", runResults(`, "vars": {"column": "hush_hush"}`))
	tested := rig.AsAgent("dbt_test", `{}`).JobID
	for args, want := range map[string][]string{
		`{}`: {tested, "dbt"}, `{"limit": 1}`: {tested}, `{"status": "failed"}`: {"dbt"}, `{"tool": "test"}`: {tested},
		`{"tool": "dbt_build", "status": "FAILED"}`: {"dbt"}, `{"tool": "build", "status": "succeeded"}`: nil,
	} {
		var got []string
		for _, job := range rig.AsAgent("dbt_jobs", args).Output.(*JobList).Jobs {
			got = append(got, job.JobID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", args, got, want)
		}
	}
	for _, args := range []string{`{"status": "broken"}`, `{"tool": "bild"}`} {
		if got := rendered(rig.AsAgent("dbt_jobs", args)); !strings.Contains(got, "must be one of") {
			t.Errorf("%s: %s", args, got)
		}
	}
	got := rendered(rig.AsAgent("dbt_jobs", `{"job_id": "dbt"}`))
	if !strings.Contains(got, `model.shop.orders: Binder Error: Referenced column "***" not found`) || strings.Contains(got, "a row") {
		t.Errorf("want the cause, with no row and no var:\n%s", got)
	}

	if os.Rename(filepath.Join(dir, "target"), filepath.Join(dir, "../other")) != nil || os.Symlink("../other", filepath.Join(dir, "target")) != nil {
		t.Fatal("no link was made")
	}
	if r := rig.AsAgent("dbt_jobs", `{}`); len(r.Output.(*JobList).Jobs) != 1 || !strings.Contains(rendered(r), "can't be read") {
		t.Errorf("through a link: %s", rendered(r))
	}
}

func TestABuildEndsWithItsTimesAndThenItsFailures(t *testing.T) {
	results := `{"unique_id": "test.shop.t", "status": "fail", "failures": 2, "seconds": 9, "message": "Got 2 results"}`
	for i := range 2000 { // more than fit in a result
		results += fmt.Sprintf(`, {"unique_id": "model.shop.m%d", "status": "success", "seconds": %v}`, i, float64(i)/1000)
	}
	rig := newRig(t, map[string]sandboxtest.Handler{"execute": sandboxtest.Answer(`{"results": [` + results + `]}`)})
	lines := strings.Split(rendered(rig.AsOperator("dbt_build", `{}`)), "\n")
	for i, want := range []string{
		"success\t2.00s\tmodel.shop.m1999", "fail\t9.00s\ttest.shop.t\t2 failure(s)", "Slowest: t 9.00s, m1999 2.00s, m1998 2.00s.",
		"Total: 1 fail, 2000 success, in ", "Artifacts: ", "Compiled SQL: ", "", "test.shop.t: Got 2 results", "Error (tests_failed)",
	} {
		if len(lines) <= 1999+i || !strings.HasPrefix(lines[1999+i], want) {
			t.Fatalf("want %q at %d of:\n%s", want, i, strings.Join(lines[max(0, len(lines)-12):], "\n"))
		}
	}
}

func TestOnlyAPersonsCompiledSQLIsKeptAndOnlyInItsFolder(t *testing.T) {
	files := `{"shop/models/a.sql": "select 1", "x.sh": ""}`
	rig := newRig(t, map[string]sandboxtest.Handler{"compile": func(c *sandboxtest.Call) any {
		return sandboxtest.Answer(`{"nodes": [], "files": ` + files + `}`)(c)
	}})
	latest := targetdir.Of(rig.Config.StateDir, rig.Config.ProjectDirs[0])
	rig.AsAgent("dbt_compile", `{}`)
	if _, err := os.Stat(latest); err == nil {
		t.Error("an agent's was kept")
	}
	rig.AsOperator("dbt_compile", `{}`)
	files = `{"../out.sql": ""}`
	if got := rendered(rig.AsOperator("dbt_compile", `{}`)); !strings.Contains(got, "not all saved") {
		t.Error(got)
	}
	for name, want := range map[string]bool{"compiled/shop/models/a.sql": true, "compiled/x.sh": false, "out.sql": false} {
		if _, err := os.Stat(filepath.Join(latest, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAWideRowIsCutAndMarked(t *testing.T) {
	for _, value := range []string{`1`, `"` + strings.Repeat("é", 100) + `"`} {
		for _, n := range []int{300, 1500, 20000} {
			columns := strings.Repeat(`,{"name": "a_long_column", "type": "VARCHAR"}`, n)[1:]
			row := "[12345" + strings.Repeat(","+value, n-1) + "]"
			rig := newRig(t, map[string]sandboxtest.Handler{"show": sandboxtest.Answer(`{"columns": [` + columns + `], "rows": [` + row + `]}`)})
			result := rig.AsAgent("dbt_show", `{"sql": "select 1"}`)
			out, ok := result.Output.(*showOutput)
			if !ok || len(out.Columns)+out.ColumnsOmitted != n || len(out.Rows[0]) != len(out.Columns) || fmt.Sprint(out.Rows[0][0]) != "12345" ||
				out.Truncated != (n > 300 || value != "1") || (out.ColumnsOmitted > 0) != strings.Contains(rendered(result), "more column(s)") {
				t.Errorf("%d of %.9s: %.300s", n, value, rendered(result))
			}
		}
	}
}
