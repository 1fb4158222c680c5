package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/graph"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var search = define(tool[searchInput, searchOutput]{
	Name:        "dbt_search",
	Description: "Find nodes by words in their names, descriptions, columns, tags or SQL.",
	Example:     "dbtbox search \"ride revenue\"\ndbtbox search cents --resource-type macro",
	Quick:       true,
	Read:        runSearch,
})

const (
	defaultHits = 10
	maxSummary  = 160
)

type searchInput struct {
	runner.DBTScope
	Query        string      `json:"query"         is:"required positional" help:"Words, or * for the most used nodes."`
	ResourceType runner.List `json:"resource_type"                          help:"model, source, macro, …"`
	Limit        *int        `json:"limit"                                  help:"Nodes (10)."`

	words []string
}

func (in *searchInput) Validate() error {
	if in.words = graph.Words(in.Query); len(in.words) > graph.MaxWords {
		return fault.New(fault.LimitExceeded, "query has %d words, and the limit is %d.", len(in.words), graph.MaxWords).
			WithHint("Keep the most telling.")
	}
	in.ResourceType = strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(in.ResourceType, " "), ",", " ")))
	known := append(slices.DeleteFunc(slices.Clone(resourceTypes), func(kind string) bool { return kind == "default" || kind == "all" }), "macro")
	for _, kind := range in.ResourceType {
		if !slices.Contains(known, kind) {
			return fault.New(fault.InvalidParams, "%q is not a resource_type.", text.Cut(kind, 100)).
				WithHint("Use one of: %s.", strings.Join(known, ", "))
		}
	}
	if in.Limit != nil && *in.Limit < 1 {
		return fault.New(fault.InvalidParams, "limit must be at least 1.")
	}
	return nil
}

type searchHit struct {
	UniqueID    string   `json:"unique_id"`
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Matched     []string `json:"matched"`
}

type searchOutput struct {
	Nodes []searchHit `json:"nodes"`
	Total int         `json:"total"`
}

// projectGraph returns the graph of the job's snapshot. Only the first job on it needs a container.
func projectGraph(ctx context.Context, j *job.Job) (*graph.Graph, error) {
	return job.Lookup(ctx, j, protocol.Graph, protocol.Nothing{})
}

func runSearch(ctx context.Context, j *job.Job, in *searchInput) (*searchOutput, error) {
	g, err := projectGraph(ctx, j)
	if err != nil {
		return nil, err
	}
	limit := defaultHits
	if in.Limit != nil {
		limit = *in.Limit
	}
	hits := g.Search(in.words, in.ResourceType...)
	out := &searchOutput{Nodes: []searchHit{}, Total: len(hits)}
	for _, hit := range hits[:min(limit, len(hits))] {
		summary, _, _ := strings.Cut(strings.TrimSpace(hit.Description), "\n")
		out.Nodes = append(out.Nodes, searchHit{hit.ID, hit.Name, text.Cut(summary, maxSummary), hit.Matched(in.words)})
	}
	return out, nil
}

func (o *searchOutput) Fit(room int) { o.Nodes = o.Nodes[:runner.FitCount(o.Nodes, room-envelopeRoom)] }

func (o *searchOutput) Render(w *text.Writer) {
	if o.Total == 0 {
		w.Linef("No node matches.")
		return
	}
	rows := make([][]string, len(o.Nodes))
	for i, hit := range o.Nodes {
		rows[i] = []string{hit.UniqueID, strings.Join(hit.Matched, ", "), hit.Description}
	}
	w.Table([]string{"unique_id", "matched", "description"}, rows)
	if len(o.Nodes) < o.Total {
		w.Linef("The best %d of %d matches.", len(o.Nodes), o.Total)
	}
}
