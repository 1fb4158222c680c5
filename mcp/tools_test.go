package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

// shopScript answers every READ_ONLY op for a project of a source, two models and a macro.
var shopScript = script{
	"ls":      sandboxtest.Answer(`{"nodes": [{"unique_id": "model.shop.orders", "name": "orders", "resource_type": "model"}]}`),
	"parse":   sandboxtest.Answer(`{"project": "shop", "counts": {"model": 2}}`),
	"compile": sandboxtest.Answer(`{"nodes": [{"unique_id": "model.shop.orders", "sql": "select 1 as id"}]}`),
	"show":    sandboxtest.Answer(`{"columns": [{"name": "id", "type": "BIGINT"}], "rows": [["9007199254740993"], [null]]}`),
	"test":    sandboxtest.Answer(`{"results": [{"unique_id": "test.shop.unique_id", "status": "fail", "failures": 2, "sample": [{"id": 7}]}]}`),
	"freshness": sandboxtest.Answer(
		`{"results": [{"unique_id": "source.shop.raw.orders", "status": "pass", "max_loaded_at": "2026-01-02T03:04:05", "age_seconds": 9}]}`),
	"debug":   sandboxtest.Answer(`{"connection": {"ok": true, "adapter": "duckdb"}, "versions": {"dbt": "1"}}`),
	"columns": sandboxtest.Answer(`{"table": [{"name": "id", "type": "BIGINT", "sql": "id"}]}`),

	"metrics":       sandboxtest.Answer(`{"metrics": [{"name": "revenue", "type": "simple", "definition": "sum(amount) from orders"}]}`),
	"query_metrics": sandboxtest.Answer(`{"table": {"columns": [{"name": "revenue", "type": "DECIMAL"}], "rows": [["1.50"]]}}`),
	"profile":       sandboxtest.Answer(`{"row_count": 2, "columns": [{"name": "id", "type": "BIGINT", "distinct": 1, "top": [{"value": 7, "count": 2}]}]}`),

	"descriptions": sandboxtest.Answer(`{}`),
	"impact":       sandboxtest.Answer(`{"changed": [{"unique_id": "model.shop.orders"}], "affected": [], "removed_columns": [], "select": ["orders+"]}`),
	"diff": sandboxtest.Answer(`{"diffs": [{"unique_id": "model.shop.orders", "key": [], "columns_added": [], "columns_removed": [],
		"columns_retyped": [], "columns_changed": {}, "sample": []}]}`),
	"graph": sandboxtest.Answer(`{"project": "shop", "nodes": [
		{"id": "source.shop.raw.payments", "name": "payments", "type": "source", "package": "shop", "source": "raw"},
		{"id": "model.shop.orders", "name": "orders", "type": "model", "package": "shop", "description": "One row an order.",
		 "sql": "select {{ one() }} as id", "parents": ["source.shop.raw.payments"]},
		{"id": "model.shop.late_orders", "name": "late_orders", "type": "model", "package": "shop", "parents": ["model.shop.orders"]},
		{"id": "macro.shop.one", "name": "one", "type": "macro", "package": "shop"}]}`),
}

func TestResultsFitTheirOutputSchemasAndTheirTextStandsAlone(t *testing.T) {
	calls := map[string]struct{ args, text string }{
		"dbt_ls":        {`{}`, "model.shop.orders"},
		"dbt_parse":     {`{}`, "shop parses: 2 model."},
		"dbt_compile":   {`{"models": "orders"}`, "select 1 as id"},
		"dbt_show":      {`{"models": "orders"}`, "id (BIGINT)\n9007199254740993\nNULL\n"},
		"dbt_test":      {`{}`, "Error (tests_failed)"},
		"dbt_freshness": {`{}`, "last loaded 2026-01-02T03:04:05"},
		"dbt_debug":     {`{}`, "connection\tok"},
		"dbt_describe":  {`{"node": "orders"}`, "id\tBIGINT"},
		"dbt_search":    {`{"query": "order"}`, "One row an order."},
		"dbt_lineage":   {`{"node": "orders"}`, "late_orders"},
		"dbt_impact":    {`{"models": "orders"}`, "dbtbox build --select orders+"},
		"dbt_diff":      {`{"models": "orders"}`, "orders: the same 0 row(s)"},
		"dbt_review":    {`{}`, "Error (invalid_params): the project is not in a git repository"},
		"dbt_codegen":   {`{"kind": "model_yaml", "node": "orders"}`, "data_type: BIGINT"},
		"dbt_jobs":      {`{}`, "dbt_"},

		"dbt_metrics":       {`{}`, "revenue (simple) = sum(amount) from orders"},
		"dbt_query_metrics": {`{"metrics": "revenue"}`, "revenue (DECIMAL)\n1.50\n"},
		"dbt_profile":       {`{"node": "orders"}`, "7 (2)"},
	}
	c := overStdio(t, &sandboxtest.Engine{Ops: shopScript})
	for _, tool := range c.tools() {
		var schema jsonschema.Schema
		c.recode(tool.OutputSchema, &schema)
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatalf("%s: %v", tool.Name, err)
		}
		call, ok := calls[tool.Name]
		if !ok {
			t.Fatalf("%s has no row in this test", tool.Name)
		}
		got := c.call(tool.Name, call.args)
		if !strings.Contains(got.text, call.text) || got.isError != (got.Status != "succeeded") {
			t.Errorf("%s gave %s, with isError %v and the text %q", tool.Name, got.json, got.isError, got.text)
		}
		for _, result := range []toolResult{got, c.call(tool.Name, `{"unknown": 1}`)} {
			if err := resolved.Validate(result.structured); err != nil {
				t.Errorf("%s gave %s: %v", tool.Name, result.json, err)
			}
		}
	}
}

func TestArgumentsThatFailTheSchemaAreInvalidParams(t *testing.T) {
	c := overStdio(t, &sandboxtest.Engine{})
	for _, call := range []struct{ tool, args, message string }{
		{"dbt_show", `{"models": "orders", "limit": "five"}`, "limit must be of type integer"},
		{"dbt_ls", `{"models": [1]}`, "models must be of type string or list"},
		{"dbt_ls", `{"select": "orders"}`, `no parameter "select"`},
		{"dbt_ls", `["orders"]`, "must be a JSON object"},
		{"dbt_describe", `{}`, "node is required"},
		{"dbt_lineage", `{"node": "orders", "direction": "up"}`, "one of: upstream, downstream, both"},
	} {
		got := c.call(call.tool, call.args)
		if !got.isError || got.Status != "failed" || got.Error.Code != fault.InvalidParams || !strings.Contains(got.text, call.message) {
			t.Errorf("%s %s gave %s", call.tool, call.args, got.json)
		}
	}
	if n := len(c.rig.Fake.Boxes()); n > 0 {
		t.Errorf("%d containers were started", n)
	}
}

func TestAnUnknownToolIsAProtocolError(t *testing.T) {
	_, err := overStdio(t, &sandboxtest.Engine{}).CallTool(t.Context(), &sdk.CallToolParams{Name: "dbt_nothing"})
	if e, ok := errors.AsType[*jsonrpc.Error](err); !ok || e.Code != jsonrpc.CodeInvalidParams {
		t.Errorf("got %v, want the protocol's invalid params", err)
	}
}

type unrenderable struct{}

func (*unrenderable) Render(*text.Writer) { panic("the marker") }

func TestAPanicEndsOneCallAndIsShownOnlyToTheOperator(t *testing.T) {
	c := overStdio(t, &sandboxtest.Engine{Ops: shopScript},
		runner.Define(runner.Definition[runner.Scope, noOutput]{
			Name: "dbt_panics", Class: runner.ReadOnly,
			Run: func(context.Context, *runner.Job, *runner.Scope) (*noOutput, error) { panic("the marker") },
		}),
		runner.Define(runner.Definition[runner.Scope, unrenderable]{
			Name: "dbt_panics_later", Class: runner.ReadOnly,
			Run: func(context.Context, *runner.Job, *runner.Scope) (*unrenderable, error) { return &unrenderable{}, nil },
		}))

	if got := c.call("dbt_panics", `{}`); got.Error.Code != fault.Internal || strings.Contains(got.json+got.text, "marker") {
		t.Errorf("a panic in the job gave %s", got.json)
	}
	_, err := c.CallTool(t.Context(), &sdk.CallToolParams{Name: "dbt_panics_later"})
	if e, ok := errors.AsType[*jsonrpc.Error](err); !ok || e.Code != jsonrpc.CodeInternalError || strings.Contains(e.Message, "marker") {
		t.Errorf("a panic outside the job gave %v", err)
	}
	if log := c.rig.Logged(); strings.Count(log, "the marker") != 2 {
		t.Errorf("the log lacks a panic:\n%s", log)
	}
	if got := c.call("dbt_parse", `{}`); got.isError {
		t.Errorf("the next call gave %s", got.json)
	}
}

func TestProgressIsReportedWhileDBTWorks(t *testing.T) {
	seen := make(chan struct{})
	c := overStdio(t, &sandboxtest.Engine{Ops: script{"test": func(call *sandboxtest.Call) any {
		for { // notifications are spaced out, so any one event may be dropped
			call.Box.Send(map[string]any{"type": "log", "text": "a row that a macro printed", "printed": true})
			call.Box.Send(map[string]any{"type": "progress", "text": "orders\x1b[2J", "done": 1, "total": 3})
			select {
			case <-seen:
				return sandboxtest.Reply{Result: map[string]any{}}
			case <-call.Box.Ended():
				return nil
			case <-time.After(5 * time.Millisecond):
			}
		}
	}}})
	params := &sdk.CallToolParams{Name: "dbt_test"}
	params.SetProgressToken("mine")
	done := make(chan error, 1)
	go func() {
		_, err := c.CallTool(t.Context(), params)
		done <- err
	}()

	for last, steps := 0.0, 0; steps < 2; {
		p := <-c.progress
		if p.ProgressToken != "mine" || p.Progress <= last || strings.Contains(p.Message, "printed") {
			t.Fatalf("after %v came %+v", last, p)
		}
		if last = p.Progress; strings.Contains(p.Message, "orders") {
			if steps++; p.Message != `1 of 3: orders\x1b[2J` {
				t.Fatalf("a step is reported as %q", p.Message)
			}
		}
	}
	close(seen)
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestACancelledCallEndsItsContainer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := overStdio(t, &sandboxtest.Engine{Ops: script{"test": func(*sandboxtest.Call) any {
		cancel()
		return nil
	}}})
	if _, err := c.CallTool(ctx, &sdk.CallToolParams{Name: "dbt_test"}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	<-c.rig.Fake.Boxes()[0].Ended()
	for !strings.Contains(c.rig.Logged(), "job ended") {
		time.Sleep(time.Millisecond)
	}
	if log := c.rig.Logged(); !strings.Contains(log, "status=cancelled") {
		t.Errorf("the job did not end as cancelled:\n%s", log)
	}
}

func TestErrorsNameNothingOfTheHost(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(t *testing.T, project string, engine *sandboxtest.Engine)
		code  fault.Code
	}{
		"no project": {func(_ *testing.T, project string, _ *sandboxtest.Engine) { os.RemoveAll(project) }, fault.Unavailable},
		"no profile": {func(t *testing.T, project string, _ *sandboxtest.Engine) {
			t.Setenv("HOME", filepath.Dir(project))
			os.Remove(filepath.Join(project, "profiles.yml"))
		}, fault.Unavailable},
		"a broken profile": {func(t *testing.T, project string, _ *sandboxtest.Engine) {
			runnertest.Write(t, project, "profiles.yml", "shop: [")
		}, fault.Unavailable},
		"an untrusted profile": {func(t *testing.T, project string, _ *sandboxtest.Engine) {
			runnertest.Write(t, project, "profiles.yml", "shop: {target: dev, outputs: {dev: {type: duckdb, path: ../other.duckdb}}}")
		}, fault.Denied},
		"a broken project file": {func(t *testing.T, project string, _ *sandboxtest.Engine) {
			runnertest.Write(t, project, "dbt_project.yml", "name: [")
		}, fault.DBTError},
		"the engine's refusal": {func(_ *testing.T, project string, engine *sandboxtest.Engine) {
			engine.StartErr = func() error { return fmt.Errorf("cannot mount %s", project) }
		}, fault.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			engine := &sandboxtest.Engine{}
			c := overStdio(t, engine)
			project := c.rig.Config.ProjectDirs[0]
			tc.spoil(t, project, engine)
			got := c.call("dbt_ls", `{}`)
			// The test's own folder is two above the project.
			if top := filepath.Base(filepath.Dir(filepath.Dir(project))); got.Error.Code != tc.code || strings.Contains(got.json+got.text, top) {
				t.Errorf("got %s", got.json)
			}
		})
	}
}

func TestCallsWrittenForDBTCLIMCPKeepWorking(t *testing.T) {
	c := overStdio(t, &sandboxtest.Engine{Ops: shopScript})
	project := c.rig.Config.ProjectDirs[0]
	for _, call := range []struct{ tool, args, status string }{
		{"dbt_ls", fmt.Sprintf(`{"project_dir": %q, "profiles_dir": %[1]q, "output_format": "json", "verbose": false}`, project), "succeeded"},
		{"dbt_ls", `{"project_dir": ".", "profiles_dir": null, "models": null, "selector": null, "exclude": null, "resource_type": null}`, "succeeded"},
		{"dbt_ls", `{"profiles_dir": "/somewhere/else"}`, "denied"},
		{"dbt_debug", `{"project_dir": ".", "profiles_dir": "."}`, "succeeded"},
		{"dbt_show", `{"models": "select * from {{ ref('orders') }} -- all", "limit": 5, "output": "json"}`, "succeeded"},
	} {
		if got := c.call(call.tool, call.args); got.Status != call.status {
			t.Errorf("%s %s gave %s", call.tool, call.args, got.json)
		}
	}
	if args := c.rig.Fake.Calls("show")[0].Args; args["sql"] != "select * from {{ ref('orders') }} -- all" {
		t.Errorf("SQL in models reached dbt as %v", args)
	}
}
