package soak

import (
	"fmt"
	"slices"
	"time"
)

var projects = []string{"north", "south"}

// A token's name is also its secret.
type token struct {
	name     string
	projects []string
}

var tokens = []token{
	{"both-1", projects}, {"north-only", projects[:1]}, {"south-only", projects[1:]}, {"both-2", projects}, {"both-3", projects},
}

// forbidden returns a project that the token may not use: a served one, if there is any.
func (k token) forbidden() string {
	for _, project := range projects {
		if !slices.Contains(k.projects, project) {
			return project
		}
	}
	return "elsewhere"
}

// A call is one request. Its project is chosen by the client that makes it, unless it is set.
type call struct {
	kind    *kind
	number  int
	project string

	cancelAfter      time.Duration // if not 0
	cancelOnProgress bool
	onProgress       func() // if not nil
}

// marker is in no other call's answer.
func (c call) marker() string { return fmt.Sprintf("call-%d-of-", c.number) }

// A kind of call knows its right answer. The projects have the same model names, so that a cache
// or a container of the wrong one would answer, and be found out.
type kind struct {
	tool      string
	args      func(c call, k token) args
	code      string              // the error's, or "" for success
	has       func(c call) string // a part of the result's JSON
	container bool
}

type args = map[string]any

func fixed(a args) func(call, token) args { return func(call, token) args { return a } }

func ownModel(c call) string { return `"model.` + c.project + `.totals"` }

// query is a template whose output names the call and, through the project's own macro, the project.
func query(c call, _ token) args {
	return args{"sql": fmt.Sprintf("select '{{ '%s' ~ home() }}' as marker", c.marker())}
}

func ownMarker(c call) string { return c.marker() + c.project }

var (
	lsKind   = &kind{tool: "dbt_ls", args: fixed(nil), has: ownModel}
	showKind = &kind{tool: "dbt_show", args: query, has: ownMarker, container: true}

	containerKinds = []*kind{showKind, {tool: "dbt_compile", args: query, has: ownMarker, container: true}}

	cachedKinds = []*kind{
		lsKind,
		{tool: "dbt_search", args: fixed(args{"query": "totals"}), has: ownModel},
		{tool: "dbt_lineage", args: fixed(args{"node": "orders"}), has: ownModel},
		{tool: "dbt_describe", args: fixed(args{"node": "totals", "offline": true}), has: ownModel},
	}

	cheapKinds = slices.Concat(cachedKinds, cachedKinds, []*kind{
		{
			tool: "dbt_test", args: fixed(args{"store_failures": true}),
			code: "denied", has: func(call) string { return "EXECUTION" },
		},
		{
			tool: "dbt_ls", args: func(_ call, k token) args { return args{"project_dir": k.forbidden()} },
			code: "denied", has: func(call) string { return "not a project that you are served" },
		},
		{
			tool: "dbt_search", args: func(c call, _ token) args { return args{"query": "x", c.marker(): true} },
			code: "invalid_params", has: call.marker,
		},
	})
)
