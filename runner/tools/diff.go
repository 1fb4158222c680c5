package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

var diff = define(tool[diffInput, diffOutput]{
	Name:        "dbt_diff",
	Description: "Compare edited models, as if built, with their tables: columns, rows and samples.",
	Example:     "dbtbox diff\ndbtbox diff -s rides --key ride_id\ndbtbox diff --against base --ignore-columns loaded_at\ndbtbox diff -s daily_revenue --next-run\ndbtbox diff --base main --markdown",
	Read:        runDiff,
})

type diffInput struct {
	runner.DBTScope
	Models        runner.List `json:"models"   is:"positional" flag:"select s" help:"Default: those that the edit affects."`
	Key           runner.List `json:"key"                                      help:"Columns that identify a row (from a unique test)."`
	Base          string      `json:"base"                                     help:"Git ref that the warehouse was built from."`
	Against       string      `json:"against" enum:"table base" help:"base: its code on the same inputs, so drift is no change."`
	Where         string      `json:"where" help:"A SQL condition on the rows."`
	IgnoreColumns runner.List `json:"ignore_columns" help:"Columns to leave out."`
	Tolerance     *float64    `json:"tolerance" help:"Relative, for numbers (floats: 1e-9)."`
	NextRun       bool        `json:"next_run" help:"Without a full refresh."`
	Markdown      bool        `json:"markdown"                                 help:"For a pull request."`
	deferral
}

func (in *diffInput) Validate() (err error) {
	if t := in.Tolerance; t != nil && (*t < 0 || *t >= 1) {
		return fault.New(fault.InvalidParams, "tolerance is a share of a number's size, so it must be at least 0 and less than 1.")
	}
	in.Key, in.IgnoreColumns = columnNames(in.Key), columnNames(in.IgnoreColumns)
	in.Models, err = terms("models", in.Models)
	return err
}

// columnNames splits a list at its commas too.
func columnNames(list runner.List) runner.List {
	names := strings.Split(strings.Join(list, ","), ",")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

type diffOutput struct {
	Diffs []protocol.ModelDiff `json:"diffs"`
	// Failed lists the models that would not build.
	Failed  []nodeReason `json:"failed,omitempty"`
	Omitted int          `json:"omitted,omitempty"`
	inlining

	markdown bool
}

func runDiff(ctx context.Context, j *job.Job, in *diffInput) (*diffOutput, error) {
	built, err := asIfBuilt(ctx, j, true)
	if err != nil {
		return nil, err
	}
	request := protocol.DiffRequest{
		AsIfBuilt: *built, Models: in.Models, Key: in.Key, Limit: j.Config().Limits.DiffModels,
		AgainstBase: in.Against == "base", NextRun: in.NextRun,
		Where: strings.TrimSpace(in.Where), IgnoreColumns: in.IgnoreColumns, Tolerance: in.Tolerance,
		// HEAD is only a guess at what was edited: after a commit, the tables are older than it.
		Vouch: in.Base != "",
	}
	// Without these, a base only tells an edit from drift, and a diff can do without one.
	needed := in.Base != "" || len(in.Models) == 0 || request.AgainstBase
	if request.Base, err = j.Base(ctx, in.Base); err != nil && needed {
		return nil, err
	}
	reply, err := job.Ask(ctx, j, protocol.Diff, request)
	if err != nil {
		return nil, err
	}

	out := &diffOutput{Diffs: reply.Diffs, Omitted: reply.Omitted, inlining: inliningOf(j, reply.Inlining), markdown: in.Markdown}
	if out.Omitted > 0 {
		j.Warnf("A diff covers %d models, and %d more were left out. Name them in models, or raise limits.diff_models.", request.Limit, out.Omitted)
	}
	if len(in.Models) == 0 && len(out.Diffs)+len(reply.Broken)+len(out.NotInlined) == 0 {
		j.Warnf("No model is affected by changes since %s. If the edit is committed, give an earlier base, or name the models.", request.Base.Name)
	}
	for _, broken := range reply.Broken {
		out.Failed = append(out.Failed, nodeReason{broken.UniqueID, runner.CutJSON(j.Show(broken.Error.Message), maxNodeMessage)})
	}
	if len(reply.Broken) > 0 {
		return out, reply.Broken[0].Error.Err()
	}
	return out, nil
}

// Fit drops samples before it drops a model's counts.
func (o *diffOutput) Fit(room int) {
	room = o.fit(room - envelopeRoom)
	total := len(o.Diffs) + len(o.Failed)
	o.Failed = o.Failed[:runner.FitCount(o.Failed, room/4)]
	room -= runner.SizeOf(o.Failed)
	fitSamples(o.Diffs, room/2)
	o.Diffs = o.Diffs[:runner.FitCount(o.Diffs, room)]
	o.Omitted += total - len(o.Diffs) - len(o.Failed)
}

// fitSamples gives each diff's samples an equal share of the room.
func fitSamples(diffs []protocol.ModelDiff, room int) {
	for i := range diffs {
		d := &diffs[i]
		for _, change := range d.Sample {
			for _, row := range []map[string]any{change.Before, change.After} {
				for name, value := range row {
					row[name] = cutValue(value, maxSampleValue)
				}
			}
		}
		d.Sample = d.Sample[:runner.FitCount(d.Sample, room/len(diffs))]
	}
}
