package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

const smallGraph = `{"project": "shop", "disabled": ["retired"], "nodes": [
	{"id": "model.shop.orders", "name": "orders", "type": "model", "package": "shop"},
	{"id": "model.shop.users", "name": "users", "type": "model", "package": "shop"},
	{"id": "source.shop.raw.users", "name": "users", "type": "source", "package": "shop", "source": "raw"}]}`

func TestABadCallIsRefusedBeforeAnyContainerIsUsed(t *testing.T) {
	rig := newRig(t, nil)
	for _, tc := range []struct {
		tool, args string
		code       fault.Code
		says       string
	}{
		{"dbt_ls", `{"models": "orders --target prod"}`, fault.InvalidParams, `"--target" is an option`},
		{"dbt_ls", `{"exclude": ["a", "-x"]}`, fault.InvalidParams, `"-x" is an option`},
		{"dbt_ls", `{"selector": "nightly", "models": "orders"}`, fault.InvalidParams, "can't be combined"},
		{"dbt_ls", fmt.Sprintf(`{"models": %q}`, strings.Repeat("a ", maxTerms+1)), fault.LimitExceeded, "the limit is 5000"},
		{"dbt_ls", `{"resource_type": "table"}`, fault.InvalidParams, "not a resource_type"},
		{"dbt_ls", `{"limit": 0}`, fault.InvalidParams, "at least 1"},
		{"dbt_parse", `{"vars": "a:1"}`, fault.InvalidParams, "vars is not a valid"},
		{"dbt_compile", `{"sql": "select 1", "models": "orders"}`, fault.InvalidParams, "not both"},
		{"dbt_show", `{}`, fault.InvalidParams, "either models or sql"},
		{"dbt_show", `{"sql": " \n"}`, fault.InvalidParams, "either models or sql"},
		{"dbt_show", `{"sql": "select 1", "models": "orders"}`, fault.InvalidParams, "either models or sql"},
		{"dbt_show", `{"sql": "select 1", "limit": -1}`, fault.InvalidParams, "from 0 to 1000"},
		{"dbt_show", `{"sql": "select 1", "limit": 1001}`, fault.LimitExceeded, "limits.max_rows"},
		{"dbt_show", fmt.Sprintf(`{"sql": %q}`, strings.Repeat("x", 1<<20+1)), fault.LimitExceeded, "limits.sql_bytes"},
		{"dbt_test", `{"as_if_built": true, "hooks": true}`, fault.InvalidParams, "writes nothing"},
		{"dbt_freshness", `{"models": "--vars"}`, fault.InvalidParams, "is an option"},
		{"dbt_debug", `{"target": "prod"}`, fault.Denied, "`targets`"},
		{"dbt_describe", `{"node": " "}`, fault.InvalidParams, "node is required"},
		{"dbt_search", `{"query": "a", "resource_type": "all"}`, fault.InvalidParams, "not a resource_type"},
		{"dbt_search", `{"query": "a", "limit": 0}`, fault.InvalidParams, "at least 1"},
		{"dbt_lineage", `{"node": "orders", "depth": 0}`, fault.InvalidParams, "at least 1"},
		{"dbt_lineage", `{"node": "orders", "limit": 1001}`, fault.InvalidParams, "from 1 to 1000"},
		{"dbt_impact", `{"base": "main", "models": "orders"}`, fault.InvalidParams, "not both"},
		{"dbt_impact", `{}`, fault.InvalidParams, "base_manifest"}, // the project is not in git
		{"dbt_diff", `{"models": "-s"}`, fault.InvalidParams, "is an option"},
		{"dbt_codegen", `{"kind": "source_yaml"}`, fault.InvalidParams, "takes schema"},
		{"dbt_codegen", `{"kind": "model_yaml", "schema": "main"}`, fault.InvalidParams, "takes node"},
		{"dbt_codegen", `{"kind": "source_yaml", "schema": "it's"}`, fault.InvalidParams, "can't contain a quote"},
		{"dbt_run", `{"threads": -1}`, fault.InvalidParams, "--threads"},
		{"dbt_build", `{"defer": true}`, fault.InvalidParams, "needs --state"},
		{"dbt_seed", `{"models": "--full-refresh"}`, fault.InvalidParams, "is an option"},
		{"dbt_snapshot", fmt.Sprintf(`{"state": %q}`, t.TempDir()), fault.InvalidParams, "has no manifest"},
		{"dbt_clone", `{}`, fault.InvalidParams, "needs --state"},
		{"dbt_run_operation", `{"macro": "--help"}`, fault.InvalidParams, "is an option"},
		{"dbt_run_operation", `{"macro": "m", "args": "[1]"}`, fault.InvalidParams, "args is not a valid"},
		{"dbt_docs", `{"selector": "a", "exclude": "b"}`, fault.InvalidParams, "can't be combined"},
	} {
		e := rig.AsOperator(tc.tool, tc.args).Error
		if e == nil || e.Code != tc.code || !strings.Contains(e.Message+e.Hint, tc.says) {
			t.Errorf("%s %.80s: got %+v, want %s that says %q", tc.tool, tc.args, e, tc.code, tc.says)
		}
		if len(rig.Fake.Boxes()) > 0 {
			t.Fatalf("%s %.80s started a container", tc.tool, tc.args)
		}
	}
}

// goodCalls has arguments that each tool which runs dbt accepts.
var goodCalls = map[string]string{
	"dbt_ls": `{}`, "dbt_parse": `{}`, "dbt_compile": `{}`, "dbt_show": `{"models": "orders"}`, "dbt_test": `{}`, "dbt_freshness": `{}`,
	"dbt_debug": `{}`, "dbt_describe": `{"node": "orders"}`, "dbt_search": `{"query": "orders"}`, "dbt_lineage": `{"node": "orders"}`,
	"dbt_impact": `{"models": "orders"}`, "dbt_diff": `{"models": "orders"}`, "dbt_codegen": `{"kind": "model_yaml", "node": "orders"}`,
	"dbt_metrics": `{}`, "dbt_query_metrics": `{"metrics": "revenue"}`, "dbt_profile": `{"node": "orders"}`,
	"dbt_run": `{}`, "dbt_build": `{}`, "dbt_seed": `{}`, "dbt_snapshot": `{}`, "dbt_docs": `{}`, "dbt_run_operation": `{"macro": "m"}`,
}

func TestAFailedParseIsEveryToolsError(t *testing.T) {
	broken := fault.Error{Code: fault.DBTError, Message: "Compilation Error", File: "models/orders.sql", Line: 12}
	const want = "Error (dbt_error): Compilation Error\nAt: models/orders.sql:12\n"
	rig := newRig(t, map[string]sandboxtest.Handler{"load": func(*sandboxtest.Call) any { return sandboxtest.Reply{Error: broken} }})
	for tool, args := range goodCalls {
		if got := rig.AsOperator(tool, args); got.Output != nil || renderingOf(got, text.Plain) != want {
			t.Errorf("%s: %s with %+v and the output %v", tool, got.Status, got.Error, got.Output)
		}
	}
}

func TestAnAnswerOfTheWrongShapeIsAnInternalError(t *testing.T) {
	ops := map[string]sandboxtest.Handler{}
	for op := range strings.FieldsSeq("ls parse compile show test freshness debug graph impact diff metrics query_metrics profile execute") {
		ops[op] = sandboxtest.Answer(`"nonsense"`)
	}
	rig := newRig(t, ops)
	for tool, args := range goodCalls {
		if e := rig.AsOperator(tool, args).Error; e == nil || e.Code != fault.Internal || !strings.Contains(e.Message, "wrong shape") {
			t.Errorf("%s: %+v", tool, e)
		}
	}
}

func TestAFailureInAnAnswerGetsItsCode(t *testing.T) {
	for _, tc := range []struct {
		tool, args, op, answer string
		code                   fault.Code
		says                   string
	}{
		{"dbt_test", `{}`, "test", `{"results": [{"unique_id": "a", "status": "pass"}, {"unique_id": "b", "status": "fail"}]}`, fault.TestsFailed, "1 check(s) failed: b."},
		{"dbt_test", `{}`, "test", `{"results": [{"unique_id": "a", "status": "warn"}]}`, "", ""},
		{"dbt_test", `{}`, "test", `{"results": [{"status": "fail"}, {"status": "error", "error": {"code": "dbt_error", "message": "no table"}}]}`, fault.DBTError, "no table"},
		{"dbt_test", `{}`, "test", `{"results": [{"status": "error", "error": {"code": "denied", "message": "a pose"}}]}`, fault.DBTError, "a pose"},
		{"dbt_freshness", `{}`, "freshness", `{"results": [{"unique_id": "stale", "status": "error"}]}`, fault.TestsFailed, "stale"},
		{"dbt_debug", `{}`, "debug", `{"connection": {"ok": false, "message": "refused"}, "versions": {}}`, fault.Unavailable, "refused"},
		{"dbt_describe", `{"node": "ordres"}`, "graph", smallGraph, fault.NoMatch, "model.shop.orders"},
		{"dbt_describe", `{"node": "users"}`, "graph", smallGraph, fault.InvalidParams, "source.shop.raw.users"},
		{"dbt_lineage", `{"node": "retired"}`, "graph", smallGraph, fault.NoMatch, "disabled"},
		{"dbt_codegen", `{"kind": "staging_model", "node": "orders"}`, "graph", smallGraph, fault.InvalidParams, "needs a source"},
		{"dbt_diff", `{"models": "a"}`, "diff", `{"diffs": [], "broken": [{"unique_id": "a", "error": {"code": "dbt_error", "message": "no column"}}]}`, fault.DBTError, "no column"},
		{"dbt_build", `{}`, "execute", `{"success": false, "results": [{"unique_id": "t", "status": "fail"}]}`, fault.TestsFailed, "failed: t."},
		{"dbt_run_operation", `{"macro": "m"}`, "execute", `{"success": false}`, fault.DBTError, "run-operation failed"},
	} {
		got := newRig(t, map[string]sandboxtest.Handler{tc.op: sandboxtest.Answer(tc.answer)}).AsOperator(tc.tool, tc.args)
		var e fault.Error
		if got.Error != nil {
			e = *got.Error
		}
		if e.Code != tc.code || !strings.Contains(e.Message+e.Hint, tc.says) {
			t.Errorf("%s %s on %s: got %+v, want %q that says %q", tc.tool, tc.args, tc.answer, e, tc.code, tc.says)
		}
	}
}
