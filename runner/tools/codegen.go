package tools

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/text"
)

var codegen = define(tool[codegenInput, codegenOutput]{
	Name:        "dbt_codegen",
	Description: "Draft YAML, a staging model or a unit test from the warehouse's columns, for you to save.",
	Example: "dbtbox codegen model_yaml --node rides\ndbtbox codegen source_yaml --schema main --tables raw_rides\n" +
		"dbtbox codegen staging_model --node operations.raw_rides\ndbtbox codegen unit_test --node rides",
	Read: runCodegen,
})

type codegenInput struct {
	runner.DBTScope
	Kind     string      `json:"kind"     is:"required positional" enum:"model_yaml source_yaml staging_model unit_test" help:"What to draft."`
	Node     string      `json:"node"     help:"The model, or the source.table to stage."`
	Schema   string      `json:"schema"   help:"For source_yaml."`
	Database string      `json:"database" help:"The schema's, if not the target's."`
	Tables   runner.List `json:"tables"   help:"Only these of the schema."`
	deferral
}

func (in *codegenInput) Validate() error {
	ofSchema := in.Kind == "source_yaml"
	switch {
	case ofSchema && (in.Schema == "" || in.Node != ""):
		return fault.New(fault.InvalidParams, "source_yaml takes schema, and no node.").WithHint("Name the warehouse's schema, and any of its tables in tables.")
	case !ofSchema && (in.Node == "" || in.Schema+in.Database != "" || len(in.Tables) > 0):
		return fault.New(fault.InvalidParams, "%s takes node, and no schema, database or tables.", in.Kind)
	case strings.ContainsAny(in.Schema+in.Database, "'\"`\\"): // dbt's adapters put these names into SQL as they are
		return fault.New(fault.InvalidParams, "schema and database can't contain a quote or a backslash.").WithHint("Give the bare name.")
	}
	return nil
}

// A codegenOutput is never cut to fit: part of a file would be saved as if it were whole.
type codegenOutput struct {
	Text string `json:"text"`
	Path string `json:"path"` // a suggestion
}

func (o *codegenOutput) Render(w *text.Writer) { w.Linef("%s", o.Text) }

func runCodegen(ctx context.Context, j *job.Job, in *codegenInput) (*codegenOutput, error) {
	switch in.Kind {
	case "model_yaml":
		return draftModelYAML(ctx, j, in.Node)
	case "source_yaml":
		return draftSourceYAML(ctx, j, in)
	case "unit_test":
		return draftUnitTests(ctx, j, in.Node)
	}
	return draftStagingModel(ctx, j, in.Node)
}

func draftModelYAML(ctx context.Context, j *job.Job, name string) (*codegenOutput, error) {
	n, err := findNode(ctx, j, name, "model", "seed", "snapshot")
	if err != nil {
		return nil, err
	}
	answer, err := askColumns(ctx, j, protocol.ColumnsRequest{Node: n.ID, Spelt: true, PreferCode: true})
	if answer == nil {
		return nil, err
	}
	columns := answer.Code // the table may predate an edit
	if len(columns) == 0 {
		columns = answer.Table
	}
	switch {
	case len(columns) == 0:
		return nil, cmp.Or(err, noColumns(n.ID, answer))
	case columns[0].Type == "":
		j.Warnf("The warehouse could not describe %s, so the columns were read from its code: they have no types, and some may be missing.", n.Name)
	}
	if n.YAMLPath != "" {
		j.Warnf("%s already has an entry in %s, and dbt allows only one. Merge this into it: its tests and config are not repeated here.", n.Name, n.YAMLPath)
	}
	described, err := askDescriptions(ctx, j, n.ID, columns)
	if described == nil { // descriptions need no warehouse
		return nil, err
	}
	draft, err := modelYAML(n, columns, described)
	return &codegenOutput{draft, cmp.Or(n.YAMLPath, path.Join(path.Dir(n.Path), fileName(n.Name)+".yml"))}, err
}

func askDescriptions(ctx context.Context, j *job.Job, id string, columns []protocol.Column) (_ *protocol.DescriptionsReply, err error) {
	request := protocol.DescriptionsRequest{Node: id}
	for _, c := range columns {
		request.Columns = append(request.Columns, c.Name)
	}
	if request.Fingerprints, err = j.Fingerprints(ctx); err != nil {
		return nil, err
	}
	return job.Ask(ctx, j, protocol.Descriptions, request)
}

func draftSourceYAML(ctx context.Context, j *job.Job, in *codegenInput) (*codegenOutput, error) {
	answer, err := job.Ask(ctx, j, protocol.Tables, protocol.TablesRequest{Database: in.Database, Schema: in.Schema, Tables: in.Tables})
	if err != nil {
		return nil, err
	}
	draft, err := sourceYAML(in.Database, answer.Schema, answer.Tables)
	return &codegenOutput{draft, "models/staging/_" + fileName(answer.Schema) + "__sources.yml"}, err
}

func draftStagingModel(ctx context.Context, j *job.Job, name string) (*codegenOutput, error) {
	n, err := findNode(ctx, j, name, "source")
	if err != nil {
		return nil, err
	}
	answer, err := askColumns(ctx, j, protocol.ColumnsRequest{Node: n.ID, Spelt: true})
	if err != nil {
		return nil, err
	}
	columns := answer.Table
	if len(columns) == 0 {
		columns = answer.Code // of a seed or a model that fills it
	}
	if len(columns) == 0 {
		return nil, noColumns(n.ID, answer)
	}
	return &codegenOutput{stagingModel(n, columns), "models/staging/stg_" + fileName(n.Source+"__"+n.Name) + ".sql"}, nil
}

func noColumns(id string, answer *protocol.ColumnsReply) error {
	return untrusted.Errorf(fault.DBTError, "The warehouse has no columns for %s. %s", id, answer.Problem).
		WithHint("Its table must exist, and the target's role must be able to read it.")
}
