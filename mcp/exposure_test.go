package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/mcp"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

// exposed is all that an agent may see. A change to it needs a review with security in mind.
var exposed = []string{
	"dbt_codegen", "dbt_compile", "dbt_debug", "dbt_describe", "dbt_diff", "dbt_freshness", "dbt_impact",
	"dbt_jobs", "dbt_lineage", "dbt_ls", "dbt_metrics", "dbt_parse", "dbt_profile", "dbt_query_metrics",
	"dbt_review", "dbt_search", "dbt_show", "dbt_test",
}

type noOutput struct{}

func (*noOutput) Render(*text.Writer) {}

func TestNoExecutionToolIsListedOrCallable(t *testing.T) {
	classless := runner.Define(runner.Definition[runner.Scope, noOutput]{
		Name: "dbt_classless",
		Run: func(context.Context, *runner.Job, *runner.Scope) (*noOutput, error) {
			t.Error("a tool with no class ran")
			return &noOutput{}, nil
		},
	})
	c := overStdio(t, &sandboxtest.Engine{}, classless)

	var listed []string
	for _, tool := range c.tools() {
		listed = append(listed, tool.Name)
	}
	if slices.Sort(listed); !slices.Equal(listed, exposed) {
		t.Errorf("listed %v, want %v", listed, exposed)
	}
	for _, tool := range c.rig.Tools {
		if slices.Contains(exposed, tool.Name) {
			continue
		}
		if result, err := c.CallTool(t.Context(), &sdk.CallToolParams{Name: tool.Name}); err == nil {
			t.Errorf("%s was answered with %+v", tool.Name, result)
		}
	}
	if n := len(c.rig.Fake.Boxes()); n > 0 {
		t.Errorf("%d containers were started", n)
	}
}

func TestNoExecutionParameterIsListedOrUsable(t *testing.T) {
	c := overStdio(t, &sandboxtest.Engine{})
	var tried []string
	for _, listed := range c.tools() {
		var schema struct{ Properties map[string]any }
		c.recode(listed.InputSchema, &schema)
		tool := tools.All()[slices.IndexFunc(tools.All(), func(tool *runner.Tool) bool { return tool.Name == listed.Name })]
		for _, p := range tool.Params() {
			if !p.Execution {
				continue
			}
			tried = append(tried, tool.Name+"."+p.Name)
			if schema.Properties[p.Name] != nil {
				t.Errorf("%s lists %s", tool.Name, p.Name)
			}
			value := map[runner.Kind]string{runner.KindBool: `true`, runner.KindString: `"a"`}[p.Kind]
			if got := c.call(tool.Name, fmt.Sprintf(`{%q: %s}`, p.Name, value)); got.Status != "denied" || got.Error.Code != fault.Denied || !got.isError {
				t.Errorf("%s with %s gave %s", tool.Name, p.Name, got.json)
			}
		}
	}
	want := []string{
		"dbt_compile.target_path", "dbt_freshness.target_path", "dbt_parse.target_path",
		"dbt_test.store_failures", "dbt_test.hooks", "dbt_test.target_path",
	}
	if !slices.Equal(tried, want) {
		t.Errorf("the execution-only parameters are %v, want %v", tried, want)
	}
	if n := len(c.rig.Fake.Boxes()); n > 0 {
		t.Errorf("%d containers were started", n)
	}
}

func TestAServerCannotBeGivenTheOperator(t *testing.T) {
	rig := runnertest.New(t, &sandboxtest.Engine{}, runner.Options{Tools: tools.All()})
	if _, err := mcp.New(rig.Operator(), mcp.Options{Log: rig.Log}); err == nil || !strings.Contains(err.Error(), "READ_ONLY") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestEveryListedToolIsAnnotatedAsReadOnly(t *testing.T) {
	for _, tool := range overStdio(t, &sandboxtest.Engine{}).tools() {
		// Left out, the last two mean true.
		a := tool.Annotations
		if !a.ReadOnlyHint || !a.IdempotentHint || a.DestructiveHint == nil || *a.DestructiveHint || a.OpenWorldHint == nil || *a.OpenWorldHint {
			t.Errorf("%s is annotated %+v", tool.Name, a)
		}
		if tool.OutputSchema == nil {
			t.Errorf("%s has no output schema", tool.Name)
		}
	}
}

func TestTheToolListIsUnder6000Tokens(t *testing.T) {
	// The list takes 4.1 bytes a token with o200k_base, and 4.3 with cl100k_base. This leaves a little room.
	const maxBytes = 6000 * 3.95

	data, err := json.Marshal(overStdio(t, &sandboxtest.Engine{}).tools())
	if err != nil {
		t.Fatal(err)
	}
	if len(data) > maxBytes {
		t.Errorf("tools/list takes %d bytes, and %v may be 6,000 tokens: tighten the descriptions and schemas", len(data), maxBytes)
	}
}

// Some clients drop the server's instructions, and Gemini's API takes one type and no bare object.
func TestEachParameterHasADescriptionAndOneType(t *testing.T) {
	for _, tool := range tools.All() {
		for name, param := range tool.InputSchema().Properties {
			if param.Description == "" || param.Type == "" || param.Type == "object" || param.Type == "array" && param.Items == nil {
				t.Errorf("%s's %s is %+v", tool.Name, name, param)
			}
		}
	}
}
