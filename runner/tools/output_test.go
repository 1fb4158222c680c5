package tools

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

// repeated returns a JSON array of n items, in each of which # is its number.
func repeated(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// answersOf scripts every op with lists of n items, and with s wherever the project or the
// warehouse chooses the text. s is as it would be written in a JSON string.
func answersOf(n int, s string) map[string]sandboxtest.Handler {
	results := `{"success": true, "results": ` + repeated(n, `{"unique_id": "@#", "status": "warn", "message": "@", "max_loaded_at": "@", "sample": [{"@": "@"}]}`) + `}`
	table := `{"columns": [{"name": "@", "type": "@"}], "rows": ` + repeated(n, `[{"@": ["@"]}]`) + `, "inlined": ` + repeated(n, `"@#"`) + `}`
	ops := map[string]sandboxtest.Handler{}
	for op, answer := range map[string]string{
		"ls":      `{"nodes": ` + repeated(n, `{"unique_id": "@#", "path": "@", "tags": ["@"]}`) + `}`,
		"parse":   `{"project": "@", "counts": {"@": 1}}`,
		"compile": `{"nodes": ` + repeated(n, `{"unique_id": "@#", "sql": "@"}`) + `}`,
		"show":    table,
		"test":    results, "freshness": results, "execute": results,
		"debug":   `{"connection": {"ok": true, "schema": "@"}, "versions": {"@": "@"}}`,
		"columns": `{"table": ` + repeated(n, `{"name": "@#", "type": "@", "sql": "@"}`) + `}`,

		"query_metrics": `{"period": ["@", "@"], "table": ` + table + `}`,
		"metrics": `{"metrics": ` + repeated(n, `{"name": "@#", "type": "@", "definition": "@", "description": "@"}`) +
			`, "saved_queries": ` + repeated(n, `{"name": "@#", "where": ["@"]}`) + `, "group_by": ` + repeated(n, `{"name": "@#", "grains": ["@"]}`) + `}`,
		"profile": `{"columns": ` + repeated(n, `{"name": "@#", "type": "@", "min": "@", "max": "@", "top": [{"value": "@"}]}`) + `}`,

		"descriptions": `{"node": {"text": "@"}, "columns": {"@0": {"template": "@"}}}`,
		"impact":       `{"changed": ` + repeated(n, `{"unique_id": "@#", "reason": "@"}`) + `, "affected": ` + repeated(n, `{"unique_id": "@#"}`) + `, "select": ` + repeated(n, `"@#"`) + `}`,
		"diff":         `{"diffs": ` + repeated(n, `{"unique_id": "@#", "key": ["@"], "added": 1, "columns_added": ["@"], "sample": [{"change": "@", "after": {"@": "@"}}]}`) + `}`,
		"graph": `{"nodes": [{"id": "model.shop.orders", "name": "orders", "type": "model", "path": "@", "description": "@"},` +
			repeated(n, `{"id": "model.shop.@#", "name": "orders_@#", "type": "model", "description": "@", "parents": ["model.shop.orders"]}`)[1:] + `}`,
	} {
		ops[op] = sandboxtest.Answer(strings.ReplaceAll(answer, "@", s))
	}
	return ops
}

func renderingOf(result *runner.Result, style text.Style) string {
	w := text.Writer{Style: style}
	result.RenderOutput(&w)
	result.RenderProblems(&w)
	return w.String()
}

func TestNoToolPassesATerminalEscapeOn(t *testing.T) {
	rig := newRig(t, answersOf(2, `marker\u001b]0;title\u0007\u009b2J\r\u202e`))
	for tool, args := range goodCalls {
		result := rig.AsOperator(tool, args)
		for _, style := range []text.Style{text.Plain, text.Terminal} {
			if got := renderingOf(result, style); result.Error != nil || !strings.Contains(got, "marker") || strings.ContainsAny(got, "\x1b\a\u009b\r\u202e") {
				t.Errorf("%s is rendered as %q", tool, got)
			}
		}
	}
}

func TestAHugeAnswerIsCutToTheLimitAndSaysSo(t *testing.T) {
	const limit = 4 << 10
	cfg := runnertest.Config(t)
	cfg.Limits.ResultBytes, cfg.Limits.DefaultRows = limit, 1000
	rig := runnertest.New(t, &sandboxtest.Engine{Ops: answersOf(300, strings.Repeat("<é", 15))}, runner.Options{Config: cfg, Tools: All()})
	for tool, says := range map[string]string{
		"dbt_ls":            "of 300 nodes. Next cursor: ",
		"dbt_compile":       "Truncated at limits.result_bytes",
		"dbt_show":          "there is more",
		"dbt_test":          "more result(s) did not fit",
		"dbt_freshness":     "Total: 300 warn.",
		"dbt_describe":      "Left out at limits.result_bytes",
		"dbt_search":        "of 301 matches",
		"dbt_lineage":       "more nodes were left out",
		"dbt_impact":        "more did not fit",
		"dbt_diff":          "more model(s) were left out",
		"dbt_metrics":       "more did not fit",
		"dbt_query_metrics": "there is more",
		"dbt_profile":       "more column(s)",
		"dbt_codegen":       "Error (limit_exceeded)", // part of a file would be saved as if it were whole
	} {
		result := rig.AsAgent(tool, goodCalls[tool])
		got := renderingOf(result, text.Plain)
		if size := runner.SizeOf(result); size > limit || len(got) > limit || !strings.Contains(got, says) {
			t.Errorf("%s takes %d bytes, and should say %q:\n%s", tool, size, says, got)
		}
	}
	for _, tool := range []string{"dbt_ls", "dbt_build"} {
		result := rig.AsOperator(tool, goodCalls[tool])
		if size, lines := runner.SizeOf(result), strings.Count(renderingOf(result, text.Plain), "\n"); size > limit || lines < 300 {
			t.Errorf("a person's %s takes %d bytes as JSON, and has %d lines of text: only the first is to be cut", tool, size, lines)
		}
	}
}

func TestOneHugeItemIsCutInsteadOfDropped(t *testing.T) {
	huge := strings.Repeat("é<", 100_000)
	rig := newRig(t, map[string]sandboxtest.Handler{
		"compile": sandboxtest.Answer(`{"nodes": [{"unique_id": "a", "sql": "` + huge + `"}]}`),
		"show":    sandboxtest.Answer(`{"columns": [{"name": "a"}, {"name": "b"}], "rows": [["` + huge + `", 7]]}`),
		"test":    sandboxtest.Answer(`{"results": [{"status": "warn", "message": "` + huge + `", "sample": [{"a": "` + huge + `"}]}]}`),
	})
	for _, tool := range []string{"dbt_compile", "dbt_show", "dbt_test"} {
		result := rig.AsAgent(tool, goodCalls[tool])
		got := renderingOf(result, text.Plain)
		if result.Error != nil || runner.SizeOf(result) > 48<<10 || !strings.Contains(got, "é<é<") || !strings.Contains(got, "…[cut]") {
			t.Errorf("%s takes %d bytes, with the error %v", tool, runner.SizeOf(result), result.Error)
		}
	}
}

func TestTheWorstResultsAreKept(t *testing.T) {
	answer := `{"results": ` + strings.TrimSuffix(repeated(3000, `{"unique_id": "test.shop.t#", "status": "pass"}`), "]") +
		`, {"unique_id": "w", "status": "warn"}, {"unique_id": "f", "status": "fail"}]}`
	out := newRig(t, map[string]sandboxtest.Handler{"test": sandboxtest.Answer(answer)}).AsAgent("dbt_test", `{}`).Output.(*testOutput)
	if out.Results[0].UniqueID != "f" || out.Results[1].UniqueID != "w" || out.Omitted == 0 || len(out.Results)+out.Omitted != 3002 || out.Counts["pass"] != 3000 {
		t.Errorf("it begins %v, omits %d and counts %v", out.Results[:2], out.Omitted, out.Counts)
	}
}

func TestPagesCoverAListingOnce(t *testing.T) {
	rig := newRig(t, map[string]sandboxtest.Handler{"ls": sandboxtest.Answer(`{"nodes": ` + repeated(785, `{"unique_id": "#", "name": "`+strings.Repeat("n", 99)+`"}`) + `}`)})
	for limit, wantPages := range map[string]int{"null": 4, "157": 5, "100000": 3} { // the last is paged by size
		var ids []string
		pages := 0
		for cursor := ""; pages == 0 || cursor != ""; pages++ {
			page := rig.AsAgent("dbt_ls", fmt.Sprintf(`{"limit": %s, "cursor": %q}`, limit, cursor)).Output.(*lsOutput)
			for _, node := range page.Nodes {
				ids = append(ids, node.UniqueID)
			}
			if cursor = page.NextCursor; page.Total != 785 {
				t.Fatalf("the total is %d", page.Total)
			}
		}
		if got := "[" + strings.Join(ids, ",") + "]"; got != repeated(785, "#") || pages != wantPages {
			t.Errorf("limit %s: %d pages list %s", limit, pages, got)
		}
	}
	if n := len(rig.Fake.Calls("ls")); n != 1 {
		t.Errorf("dbt listed the nodes %d times", n)
	}
}

func TestACursorIsGoodOnlyForItsListing(t *testing.T) {
	rig := newRig(t, map[string]sandboxtest.Handler{"ls": func(call *sandboxtest.Call) any {
		return sandboxtest.Reply{Result: json.RawMessage(`{"nodes": ` + repeated(3, fmt.Sprintf(`{"unique_id": "%v#"}`, call.Args["models"])) + `}`)}
	}})
	cursor := rig.AsAgent("dbt_ls", `{"models": "a", "limit": 1}`).Output.(*lsOutput).NextCursor
	id, _, _ := strings.Cut(cursor, "-")
	runnertest.Write(t, rig.Config.ProjectDirs[0], "models/orders.sql", "select 2 as id")
	for _, tc := range []struct {
		models, cursor string
		good           bool
	}{
		{"a", cursor, true}, // the edit left the listing as it was
		{"b", cursor, false},
		{"a", id + "-3", false},
		{"a", id + "--1", false},
		{"a", "next", false},
	} {
		e := rig.AsAgent("dbt_ls", fmt.Sprintf(`{"models": %q, "cursor": %q}`, tc.models, tc.cursor)).Error
		if (e == nil) != tc.good || e != nil && e.Code != fault.InvalidParams {
			t.Errorf("%+v: got %v", tc, e)
		}
	}
}

func TestAPreviewKeepsEveryDigitAndItsRowLimit(t *testing.T) {
	rig := newRig(t, map[string]sandboxtest.Handler{"show": sandboxtest.Answer(
		`{"columns": [{"name": "n", "type": "T"}], "rows": [[9007199254740992], [0.30000000000000004], ["a < b"], [["a < b"]], [5]]}`)})
	result := rig.AsAgent("dbt_show", `{"models": "orders", "limit": 4}`)
	data, _ := result.MarshalJSON()
	if want := `"rows":[[9007199254740992],[0.30000000000000004],["a < b"],[["a < b"]]],"truncated":true`; !strings.Contains(string(data), want) {
		t.Errorf("got %s, want %s", data, want)
	}
	want := "n (T)\n9007199254740992\n0.30000000000000004\na < b\n[\"a < b\"]\n(4 row(s) shown; there is more)\n"
	if got := renderingOf(result, text.Plain); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShowTellsAQueryInModelsFromASelection(t *testing.T) {
	queries := []string{"select 1", "SELECT*from t", " with a as (select 1) from a", "-- why\nselect 1", "/* why */ select 1", "(select 1)", "from t", "{{ m() }}"}
	selections := []string{"orders", "selected_orders", "with_tax", "from_stripe+", "select", "tag:show", "values"}
	for _, given := range slices.Concat(queries, selections) {
		in := showInput{Models: runner.List{given}}
		if err := in.Validate(); err != nil || (in.SQL == given) != slices.Contains(queries, given) {
			t.Errorf("%q became the sql %q and the models %q, %v", given, in.SQL, in.Models, err)
		}
	}
}

func TestOptionsReachDBTOneToAnArgument(t *testing.T) {
	for _, tc := range []struct{ tool, args, want string }{
		{"dbt_run", `{"full_refresh": true, "empty": true, "fail_fast": true, "threads": 2}`, `"run" ["--full-refresh" "--empty" "--fail-fast" "--threads=2"]`},
		{"dbt_seed", `{"full_refresh": true}`, `"seed" ["--full-refresh"]`},
		{"dbt_test", `{"store_failures": true}`, `"test" ["--store-failures"]`},
		{"dbt_run_operation", `{"macro": "m", "args": {"a": "b --target prod"}}`, `"run-operation" ["m" "--args={\"a\":\"b --target prod\"}"]`},
	} {
		rig := newRig(t, nil)
		rig.AsOperator(tc.tool, tc.args)
		args := rig.Fake.Calls("execute")[0].Args
		if got := fmt.Sprintf("%q %q", args["command"], args["options"]); got != tc.want {
			t.Errorf("%s %s: got %s, want %s", tc.tool, tc.args, got, tc.want)
		}
	}
}
