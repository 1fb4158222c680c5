package mcp_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func (c *stdioClient) read(uri string) (string, error) {
	result, err := c.ReadResource(c.t.Context(), &sdk.ReadResourceParams{URI: uri})
	if err != nil {
		return "", err
	}
	return result.Contents[0].Text, nil
}

func (c *stdioClient) prompt(name string, args map[string]string) (string, error) {
	result, err := c.GetPrompt(c.t.Context(), &sdk.GetPromptParams{Name: name, Arguments: args})
	if err != nil {
		return "", err
	}
	return result.Messages[len(result.Messages)-1].Content.(*sdk.TextContent).Text, nil
}

func (c *stdioClient) suggest(project, typed string) ([]string, error) {
	result, err := c.Complete(c.t.Context(), &sdk.CompleteParams{
		Ref:      &sdk.CompleteReference{Type: "ref/resource", URI: "dbt://projects/{project}/nodes/{node}"},
		Argument: sdk.CompleteParamsArgument{Name: "node", Value: typed},
		Context:  &sdk.CompleteContext{Arguments: map[string]string{"project": project}},
	})
	if err != nil {
		return nil, err
	}
	return result.Completion.Values, nil
}

func TestResourcesPromptsAndCompletionAreRecordedReadOnlyJobs(t *testing.T) {
	c := overStdio(t, &sandboxtest.Engine{Ops: shopScript})
	for uri, want := range map[string]string{
		"dbt://projects/shop/overview":              "model.shop.orders\tOne row an order.",
		"dbt://projects/shop/nodes/orders":          "select {{ one() }} as id",
		"dbt://projects/shop/nodes/orders/compiled": "select 1 as id",
	} {
		if got, err := c.read(uri); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, %v", uri, got, err)
		}
	}
	if got, err := c.prompt("explain_model", map[string]string{"model": "orders"}); !strings.Contains(got, "One row an order.") {
		t.Errorf("the prompt has %q, %v", got, err)
	}
	if got, err := c.suggest("shop", "Ord"); !slices.Equal(got, []string{"orders", "late_orders"}) {
		t.Errorf("the completions are %v, %v", got, err)
	}

	ended := regexp.MustCompile(`job ended.* job=(\S+)`).FindAllStringSubmatch(c.rig.Logged(), -1)
	if len(ended) < 5 {
		t.Errorf("five requests made %d jobs", len(ended))
	}
	for _, match := range ended {
		if r := c.rig.Record(match[1]); r.Caller != "stdio" || r.Class != "READ_ONLY" {
			t.Errorf("a job is recorded as %+v", r)
		}
	}
}

func TestResourcesPromptsAndCompletionReachOnlyServedProjects(t *testing.T) {
	c := overStdio(t, &sandboxtest.Engine{Ops: shopScript})
	_, node := c.read("dbt://projects/other/nodes/orders")
	_, compiled := c.read("dbt://projects/..%2Fother/nodes/orders/compiled")
	_, prompt := c.prompt("explain_model", map[string]string{"model": "orders", "project": "other"})
	_, completion := c.suggest("other", "ord")
	for name, err := range map[string]error{"node": node, "compiled": compiled, "prompt": prompt, "completion": completion} {
		if e, ok := errors.AsType[*jsonrpc.Error](err); !ok || !strings.Contains(string(e.Data), `"status":"denied"`) {
			t.Errorf("%s: got %v, want a denial", name, err)
		}
	}
	if n := len(c.rig.Fake.Boxes()); n > 0 {
		t.Errorf("%d containers were started", n)
	}
}

func TestABadResourceOrPromptSaysWhatIsWrong(t *testing.T) {
	c := overStdio(t, &sandboxtest.Engine{Ops: shopScript})
	_, misspelt := c.read("dbt://projects/shop/nodes/ordres")
	_, macro := c.read("dbt://projects/shop/nodes/one/compiled")
	_, unfilled := c.prompt("explain_model", nil)
	for want, err := range map[string]error{"Near names: model.shop.orders": misspelt, "A macro has no compiled SQL": macro, "model is required": unfilled} {
		if e, ok := errors.AsType[*jsonrpc.Error](err); !ok || e.Code != jsonrpc.CodeInvalidParams || !strings.Contains(e.Message, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
