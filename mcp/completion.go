package mcp

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxCompletions is the most that the protocol allows.
const maxCompletions = 100

// complete suggests projects and nodes for the arguments of templates and prompts.
func (s *Server) complete(ctx context.Context, req *sdk.CompleteRequest) (*sdk.CompleteResult, error) {
	ref, argument := req.Params.Ref, req.Params.Argument
	typed := strings.ToLower(argument.Value)
	result := &sdk.CompleteResult{Completion: sdk.CompletionResultDetails{Values: []string{}}}
	if argument.Name == "project" {
		result.Completion.Values = slices.DeleteFunc(s.caller.ProjectNames(), func(name string) bool {
			return !strings.HasPrefix(strings.ToLower(name), typed)
		})
		return result, nil
	}

	args := arguments{"query": cmp.Or(strings.TrimSpace(typed), "*"), "limit": maxCompletions}
	if i := slices.IndexFunc(prompts, func(p prompt) bool { return p.name == ref.Name && p.argument.Name == argument.Name }); i >= 0 && prompts[i].types != nil {
		args["resource_type"] = prompts[i].types
	} else if argument.Name != "node" {
		return result, nil
	}
	if given := req.Params.Context; given != nil {
		args["project_dir"] = given.Arguments["project"]
	}
	var found searchResult
	if _, err := s.job(ctx, "dbt_search", args, &found); err != nil {
		return nil, err
	}
	result.Completion.Values = completions(found.Nodes, typed)
	result.Completion.HasMore = found.Total > len(found.Nodes)
	return result, nil
}

// completions returns what to call the nodes whose name has the typed text, those that begin with
// it first. A node goes by its id if that is what is being typed, or if it shares its name.
func completions(nodes []foundNode, typed string) []string {
	named := map[string]int{}
	for _, n := range nodes {
		named[n.Name]++
	}
	begin, contain := []string{}, []string{}
	for _, n := range nodes {
		value, name := n.Name, strings.ToLower(n.Name)
		if strings.Contains(typed, ".") {
			value, name = n.UniqueID, strings.ToLower(n.UniqueID)
		} else if named[n.Name] > 1 {
			value = n.UniqueID
		}
		if strings.HasPrefix(name, typed) {
			begin = append(begin, value)
		} else if strings.Contains(name, typed) {
			contain = append(contain, value)
		}
	}
	return append(begin, contain...)
}
