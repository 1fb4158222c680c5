package tools

import (
	"fmt"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

// classes is a second, reviewed statement of what each tool may do.
var classes = map[string]runner.Class{
	"dbt_ls":            runner.ReadOnly,
	"dbt_parse":         runner.ReadOnly,
	"dbt_compile":       runner.ReadOnly,
	"dbt_show":          runner.ReadOnly,
	"dbt_test":          runner.ReadOnly,
	"dbt_freshness":     runner.ReadOnly,
	"dbt_debug":         runner.ReadOnly,
	"dbt_describe":      runner.ReadOnly,
	"dbt_search":        runner.ReadOnly,
	"dbt_lineage":       runner.ReadOnly,
	"dbt_impact":        runner.ReadOnly,
	"dbt_review":        runner.ReadOnly,
	"dbt_diff":          runner.ReadOnly,
	"dbt_codegen":       runner.ReadOnly,
	"dbt_profile":       runner.ReadOnly,
	"dbt_metrics":       runner.ReadOnly,
	"dbt_query_metrics": runner.ReadOnly,
	"dbt_jobs":          runner.ReadOnly,

	"dbt_run":           runner.Execution,
	"dbt_build":         runner.Execution,
	"dbt_seed":          runner.Execution,
	"dbt_snapshot":      runner.Execution,
	"dbt_clone":         runner.Execution,
	"dbt_run_operation": runner.Execution,
	"dbt_retry":         runner.Execution,
	"dbt_clean":         runner.Execution,
	"dbt_deps":          runner.Execution,
	"dbt_docs":          runner.Execution,
}

func newRig(t *testing.T, ops map[string]sandboxtest.Handler) *runnertest.Rig {
	t.Helper()
	return runnertest.New(t, &sandboxtest.Engine{Ops: ops}, runner.Options{Tools: All()})
}

func TestEachToolHasItsReviewedClass(t *testing.T) {
	seen := map[string]bool{}
	for _, tool := range All() {
		switch want, listed := classes[tool.Name]; {
		case seen[tool.Name]:
			t.Errorf("%s is in the catalogue twice", tool.Name)
		case !listed:
			t.Errorf("%s is not in the table of classes: add it, and have that reviewed", tool.Name)
		case tool.Class() != want:
			t.Errorf("%s is %v, want %v", tool.Name, tool.Class(), want)
		}
		seen[tool.Name] = true
	}
}

func TestTheRunnerDeniesAnAgentEveryExecutionJob(t *testing.T) {
	calls := [][2]string{
		{"dbt_test", `{"store_failures": true}`},
		{"dbt_test", `{"hooks": true}`},
		{"dbt_test", `{"hooks": false, "hooks": true}`},
		{"dbt_test", `{"hooks": true, "unknown": 1}`},
	}
	for _, tool := range All() {
		if classes[tool.Name] == runner.Execution {
			calls = append(calls, [2]string{tool.Name, `{}`}, [2]string{tool.Name, `[]`})
		}
		for _, p := range tool.Params() {
			if p.Execution {
				calls = append(calls, [2]string{tool.Name, fmt.Sprintf(`{%q: %s}`, p.Name, sampleOf(p))})
			}
		}
	}
	rig := newRig(t, nil)
	for _, call := range calls {
		result := rig.AsAgent(call[0], call[1])
		if result.Status != runner.Denied || result.Error.Code != fault.Denied {
			t.Errorf("%s: %s, %v", call, result.Status, result.Error)
		}
		if r := rig.Record(result.JobID); r.Decision != "denied" || r.Class != "EXECUTION" || r.Caller != "agent" || r.Tool != call[0] {
			t.Errorf("%s is recorded as %+v", call, r)
		}
	}
	if n := len(rig.Fake.Boxes()); n > 0 {
		t.Errorf("%d containers were started", n)
	}
}

// sampleOf returns, as JSON, a value that p takes.
func sampleOf(p runner.Param) string {
	if len(p.Choices) > 0 {
		return fmt.Sprintf("%q", p.Choices[0])
	}
	return map[runner.Kind]string{
		runner.KindString: `"orders"`, runner.KindBool: `true`, runner.KindInteger: `1`, runner.KindList: `["orders"]`, runner.KindYAML: `{"a": 1}`,
	}[p.Kind]
}

func TestOnlyAnExecutionJobGetsAWritableMount(t *testing.T) {
	for args, want := range map[string]bool{`{}`: false, `{"hooks": false}`: false, `{"hooks": true}`: true, `{"store_failures": true}`: true} {
		rig := newRig(t, nil)
		rig.AsOperator("dbt_test", args)
		writable := false
		for _, mount := range rig.Fake.Boxes()[0].Spec.Mounts {
			writable = writable || mount.Writable
		}
		told := rig.Fake.Calls("load")[0].Args["warehouse"].(map[string]any)["write"]
		if writable != want || told != want {
			t.Errorf("dbt_test %s: writable mount %v, writable warehouse %v; want %v", args, writable, told, want)
		}
	}
}
