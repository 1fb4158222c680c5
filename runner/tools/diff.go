package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
)

var diff = define(tool[diffInput, diffOutput]{
	Name:        "dbt_diff",
	Description: "What an edit would do to the data. Compares models as if built with their tables: columns, rows added, removed and changed, and samples. Builds nothing.",
	Example:     "dbtbox diff\ndbtbox diff -s rides --key ride_id\ndbtbox diff --base main --markdown",
	Read:        runDiff,
})

type diffInput struct {
	runner.DBTScope
	Models   runner.List `json:"models"   is:"positional" flag:"select s" help:"Default: those that the edit affects."`
	Key      runner.List `json:"key"                                      help:"Columns that identify a row (from a unique test)."`
	Base     string      `json:"base"                                     help:"Git ref that the warehouse was built from."`
	Markdown bool        `json:"markdown"                                 help:"Text for a pull request."`
}

func (in *diffInput) Validate() (err error) {
	in.Key = strings.Split(strings.Join(in.Key, ","), ",")
	for i, name := range in.Key {
		in.Key[i] = strings.TrimSpace(name)
	}
	in.Key = slices.DeleteFunc(in.Key, func(name string) bool { return name == "" })
	in.Models, err = terms("models", in.Models)
	return err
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
	fingerprints, err := j.Fingerprints(ctx)
	if err != nil {
		return nil, err
	}
	request := protocol.DiffRequest{
		AsIfBuilt: protocol.AsIfBuilt{Fingerprints: fingerprints}, Models: in.Models, Key: in.Key, Limit: j.Config().Limits.DiffModels,
		// HEAD is only a guess at what was edited: after a commit, the tables are older than it.
		Vouch: in.Base != "",
	}
	if in.Base != "" || len(in.Models) == 0 {
		if request.Base, err = j.Base(ctx, in.Base); err != nil {
			return nil, err
		}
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
	for i := range o.Diffs {
		d := &o.Diffs[i]
		for _, change := range d.Sample {
			for _, row := range []map[string]any{change.Before, change.After} {
				for name, value := range row {
					row[name] = cutValue(value, maxSampleValue)
				}
			}
		}
		d.Sample = d.Sample[:runner.FitCount(d.Sample, room/2/len(o.Diffs))]
	}
	o.Diffs = o.Diffs[:runner.FitCount(o.Diffs, room)]
	o.Omitted += total - len(o.Diffs) - len(o.Failed)
}
