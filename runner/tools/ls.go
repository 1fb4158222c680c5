package tools

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

var ls = define(tool[lsInput, lsOutput]{
	Name:        "dbt_ls",
	Description: "List the project's nodes, or see what a selection matches. Paged.",
	Example:     "dbtbox ls --resource-type model\ndbtbox ls -s +rides --verbose",
	Quick:       true,
	Read:        runLs,
})

const defaultPage = 200

var resourceTypes = []string{
	"model", "source", "seed", "snapshot", "test", "unit_test", "analysis", "exposure",
	"metric", "semantic_model", "saved_query", "function", "default", "all",
}

type lsInput struct {
	runner.DBTScope
	Selection
	ResourceType runner.List `json:"resource_type" flag:"resource-types" help:"model, source, seed, test, …"`
	Verbose      bool        `json:"verbose"                             help:"Add path, materialization, tags and parents."`
	Limit        *int        `json:"limit"                               help:"Page size (200)."`
	Cursor       string      `json:"cursor"                              help:"next_cursor of the last page."`
	OutputFormat string      `json:"output_format" is:"legacy"           help:"Ignored."`
	Output       string      `json:"output"        is:"legacy"           help:"Ignored."`
	OnlyModels   runner.List `json:"model" is:"operator" flag:"m" help:"As --select, and only models."`
	OutputAs     string      `json:"output_as" is:"operator" flag:"output" enum:"selector name path json" help:"Print every node as dbt's --output does."`
	OutputKeys   runner.List `json:"output_keys" is:"operator" help:"The keys that --output json prints."`
	deferral
	dbtOptions
}

func (in *lsInput) Validate() error {
	if in.OnlyModels != nil {
		if len(in.Models)+len(in.ResourceType) > 0 {
			return fault.New(fault.InvalidParams, "--model can't be combined with --select or --resource-type.")
		}
		in.Models, in.ResourceType = in.OnlyModels, runner.List{"model"}
	}
	if in.OutputAs != "" && (in.Limit != nil || in.Cursor != "") {
		return fault.New(fault.InvalidParams, "--output prints every node, so it takes no --limit or --cursor.")
	}
	in.OutputKeys = strings.Fields(strings.Join(in.OutputKeys, " "))
	in.ResourceType = strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(in.ResourceType, " "), ",", " ")))
	for _, kind := range in.ResourceType {
		if !slices.Contains(resourceTypes, kind) {
			return fault.New(fault.InvalidParams, "%q is not a resource_type.", text.Cut(kind, 100)).
				WithHint("Use one of: %s.", strings.Join(resourceTypes, ", "))
		}
	}
	if in.Limit != nil && *in.Limit < 1 {
		return fault.New(fault.InvalidParams, "limit must be at least 1.")
	}
	return in.Selection.Validate()
}

type lsOutput struct {
	Nodes      []protocol.ListedNode `json:"nodes"`
	Total      int                   `json:"total"`
	NextCursor string                `json:"next_cursor,omitempty"`

	offset  int
	listing string                // identifies the whole list that this is a page of
	whole   []protocol.ListedNode // for a person who asked for no page
	asDBTPrints
}

func runLs(ctx context.Context, j *job.Job, in *lsInput) (*lsOutput, error) {
	all, err := job.Lookup(ctx, j, protocol.List, protocol.ListRequest{
		Selection: in.request(), ResourceType: in.ResourceType, Verbose: in.Verbose, Output: in.OutputAs, Keys: in.OutputKeys,
	})
	if err != nil {
		return nil, err
	}
	out := &lsOutput{Total: len(all.Nodes), listing: all.ID, asDBTPrints: asDBTPrints{all.Lines}}
	if j.ForPerson() && in.Limit == nil && in.Cursor == "" {
		out.whole = all.Nodes
	}
	if in.Cursor != "" {
		id, offset, _ := strings.Cut(in.Cursor, "-")
		if out.offset, err = strconv.Atoi(offset); err != nil || id != all.ID || out.offset < 0 || out.offset >= out.Total {
			return nil, fault.New(fault.InvalidParams, "The cursor is not one of this listing's; the project or the selection may have changed.").
				WithHint("Start again without a cursor.")
		}
	}
	size := defaultPage
	if in.Limit != nil {
		size = *in.Limit
	}
	out.Nodes = all.Nodes[out.offset:]
	out.keep(min(size, len(out.Nodes)))
	return out, nil
}

func (o *lsOutput) keep(n int) {
	if o.Nodes = o.Nodes[:n]; o.offset+n < o.Total {
		o.NextCursor = fmt.Sprintf("%s-%d", o.listing, o.offset+n)
	}
}

// Fit keeps at least one node, or the cursor would never move.
func (o *lsOutput) Fit(room int) {
	o.keep(min(len(o.Nodes), max(1, runner.FitCount(o.Nodes, room-envelopeRoom))))
}

func (o *lsOutput) Render(w *text.Writer) {
	if o.print(w) {
		return
	}
	if o.whole != nil {
		o = &lsOutput{Nodes: o.whole}
	}
	rows := make([][]string, len(o.Nodes))
	for i, node := range o.Nodes {
		rows[i] = []string{node.UniqueID}
		if node.Path != "" {
			rows[i] = append(rows[i], node.Materialized, node.Path, strings.Join(node.Tags, ","), strings.Join(node.DependsOn, ","))
		}
	}
	var header []string
	if len(o.Nodes) > 0 && o.Nodes[0].Path != "" {
		header = []string{"unique_id", "materialized", "path", "tags", "depends_on"}
	}
	w.Table(header, rows)
	if o.NextCursor != "" {
		w.Linef("%d to %d of %d nodes. Next cursor: %s", o.offset+1, o.offset+len(o.Nodes), o.Total, o.NextCursor)
	}
}
