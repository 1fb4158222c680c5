package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

// A project's name is in the path, since a URI's host can't hold every folder's name.
const uriPrefix = "dbt://projects/"

// arguments are those of a tool.
type arguments = map[string]any

// addContext offers the resources and the prompts. Each is made of jobs, so the runner's policy,
// limits and records apply to it as they do to a call.
func (s *Server) addContext() {
	for _, project := range s.caller.ProjectNames() {
		s.sdk.AddResource(&sdk.Resource{
			URI: uriPrefix + url.PathEscape(project) + "/overview", Name: project + " overview", MIMEType: "text/plain",
			Description: "What the project holds: counts, and its most used models, sources and exposures.",
		}, resource(s.overview))
	}
	s.sdk.AddResourceTemplate(&sdk.ResourceTemplate{
		URITemplate: uriPrefix + "{project}/nodes/{node}", Name: "node", MIMEType: "text/plain",
		Description: "A node's description, columns, tests, parents, children and code.",
	}, resource(s.node))
	s.sdk.AddResourceTemplate(&sdk.ResourceTemplate{
		URITemplate: uriPrefix + "{project}/nodes/{node}/compiled", Name: "compiled SQL", MIMEType: "application/sql",
		Description: "A node's SQL, with its Jinja rendered.",
	}, resource(s.compiled))
	s.addPrompts()
}

// private keeps a shared cache from giving one caller's answer to another.
func private(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" }

// resource makes a handler of a function of the names in a URI, which the SDK has matched.
func resource(read func(ctx context.Context, project, node string) (string, error)) sdk.ResourceHandler {
	return func(ctx context.Context, req *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		project, rest, _ := strings.Cut(strings.TrimPrefix(req.Params.URI, uriPrefix), "/")
		node, _, _ := strings.Cut(strings.TrimPrefix(rest, "nodes/"), "/")
		project, badProject := url.PathUnescape(project)
		node, badNode := url.PathUnescape(node)
		if errors.Join(badProject, badNode) != nil {
			return nil, sdk.ResourceNotFoundError(req.Params.URI)
		}
		content, err := read(ctx, project, node)
		if err != nil {
			return nil, err
		}
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{Text: content}}}, nil
	}
}

func (s *Server) overview(ctx context.Context, project, _ string) (string, error) {
	overview, err := s.job(ctx, "dbt_parse", arguments{"project_dir": project}, nil)
	if err != nil {
		return "", err
	}
	for _, kind := range []string{"model", "source", "exposure"} {
		var found searchResult
		if _, err := s.job(ctx, "dbt_search", arguments{"project_dir": project, "query": "*", "resource_type": kind, "limit": 30}, &found); err != nil {
			return "", err
		}
		var w text.Writer
		if found.Total > 0 {
			w.Linef("\n%d of %d %ss, most used first:", len(found.Nodes), found.Total, kind)
		}
		for _, n := range found.Nodes {
			w.Table(nil, [][]string{{n.UniqueID, n.Description}})
		}
		overview += w.String()
	}
	return overview, nil
}

func (s *Server) node(ctx context.Context, project, node string) (string, error) {
	return s.job(ctx, "dbt_describe", arguments{"project_dir": project, "node": node, "sql": true}, nil)
}

func (s *Server) compiled(ctx context.Context, project, node string) (string, error) {
	var described struct{ Node foundNode }
	if _, err := s.job(ctx, "dbt_describe", arguments{"project_dir": project, "node": node, "offline": true}, &described); err != nil {
		return "", err
	}
	// dbt can't select by id, and a name also selects the model's other versions.
	id := described.Node.UniqueID
	kind, rest, _ := strings.Cut(id, ".")
	pkg, _, _ := strings.Cut(rest, ".")
	if kind == "macro" {
		return "", &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "A macro has no compiled SQL. Give a call of it to dbt_compile."}
	}
	var result struct{ Nodes []foundNode }
	selection := fmt.Sprintf("resource_type:%s,package:%s,fqn:%s", kind, pkg, described.Node.Name)
	if _, err := s.job(ctx, "dbt_compile", arguments{"project_dir": project, "models": selection}, &result); err != nil {
		return "", err
	}
	for _, n := range result.Nodes {
		if n.UniqueID == id {
			return n.SQL, nil
		}
	}
	return "", &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "dbt_compile left out " + id + ". Call it to see why."}
}

// A foundNode has the fields that we read of the nodes in any result.
type foundNode struct {
	UniqueID    string `json:"unique_id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	SQL         string `json:"sql"`
}

type searchResult struct {
	Nodes []foundNode `json:"nodes"`
	Total int         `json:"total"`
}

// job runs a tool and returns its text, and decodes its result if into is not nil. Only a tool call
// can carry a failed result, so here a failure is a protocol error with the result as its data.
func (s *Server) job(ctx context.Context, tool string, args arguments, into any) (string, error) {
	encoded, err := json.Marshal(args)
	if err != nil {
		return "", err
	}
	result, err := s.run(ctx, runner.Request{Tool: tool, Args: encoded})
	if err != nil {
		return "", err
	}
	data, err := result.MarshalJSON()
	if err != nil {
		return "", err
	}
	var w text.Writer
	if e := result.Error; e != nil {
		code := int64(jsonrpc.CodeInternalError)
		if e.Code == fault.InvalidParams || e.Code == fault.NoMatch || e.Code == fault.Denied {
			code = jsonrpc.CodeInvalidParams
		}
		result.RenderProblems(&w)
		return "", &jsonrpc.Error{Code: code, Message: strings.TrimSpace(w.String()), Data: data}
	}
	if into != nil {
		err = json.Unmarshal(data, into)
	}
	result.RenderOutput(&w)
	result.RenderProblems(&w)
	return w.String(), err
}
