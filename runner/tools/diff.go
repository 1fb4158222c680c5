package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
)

var diff = runner.Define(runner.Definition[diffInput, diffOutput]{
	Name:        "dbt_diff",
	Class:       runner.ReadOnly,
	Description: "What an edit would do to the data. Compares models as if built with their tables: columns, rows added, removed and changed, and samples. Builds nothing.",
	Example:     "dbtbox diff\ndbtbox diff -s rides --key ride_id\ndbtbox diff --base main --markdown",
	Run:         runDiff,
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

// A modelDiff counts keys if it has a Key, and otherwise rows, none of which then counts as changed.
type modelDiff struct {
	UniqueID   string   `json:"unique_id"`
	New        bool     `json:"new,omitempty"` // it has no table yet
	Key        []string `json:"key"`
	RowsBefore int64    `json:"rows_before"`
	RowsAfter  int64    `json:"rows_after"`
	Added      int64    `json:"added"`
	Removed    int64    `json:"removed"`
	Changed    int64    `json:"changed"`
	// DuplicateKeys counts the keys that have several rows on either side.
	DuplicateKeys  int64            `json:"duplicate_keys,omitempty"`
	ColumnsAdded   []string         `json:"columns_added"`
	ColumnsRemoved []string         `json:"columns_removed"`
	ColumnsRetyped []retypedColumn  `json:"columns_retyped"`
	ColumnsChanged map[string]int64 `json:"columns_changed"`
	Sample         []rowChange      `json:"sample"`
}

type retypedColumn struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// A rowChange of a changed row has only its key and the columns that differ.
type rowChange struct {
	Change string         `json:"change"`
	Before map[string]any `json:"before,omitempty"`
	After  map[string]any `json:"after,omitempty"`
}

type diffOutput struct {
	Diffs []modelDiff `json:"diffs"`
	// Failed lists the models that would not build.
	Failed  []nodeReason `json:"failed,omitempty"`
	Omitted int          `json:"omitted,omitempty"`
	inlining

	markdown bool
}

func runDiff(ctx context.Context, job *runner.Job, in *diffInput) (*diffOutput, error) {
	notes, err := job.Notes(ctx)
	if err != nil {
		return nil, err
	}
	var base *runner.Base
	if in.Base != "" || len(in.Models) == 0 {
		if base, err = job.Base(ctx, in.Base); err != nil {
			return nil, err
		}
	}
	var answer struct {
		diffOutput
		Broken []struct {
			UniqueID string      `json:"unique_id"`
			Error    fault.Error `json:"error"`
		} `json:"broken"`
	}
	limit := job.Config().Limits.DiffModels
	// HEAD is only a guess at what was edited: after a commit, the tables are older than it.
	args := map[string]any{"models": in.Models, "key": in.Key, "base": base, "vouch": in.Base != "", "notes": notes, "limit": limit}
	if err := job.Ask(ctx, "diff", args, &answer); err != nil {
		return nil, err
	}

	out := &answer.diffOutput
	out.markdown = in.Markdown
	if out.Omitted > 0 {
		job.Warnf("A diff covers %d models, and %d more were left out. Name them in models, or raise limits.diff_models.", limit, out.Omitted)
	}
	if len(in.Models) == 0 && len(out.Diffs)+len(answer.Broken)+len(out.NotInlined) == 0 {
		job.Warnf("No model is affected by changes since %s. If the edit is committed, give an earlier base, or name the models.", base.Name)
	}
	for _, broken := range answer.Broken {
		out.Failed = append(out.Failed, nodeReason{broken.UniqueID, runner.CutJSON(broken.Error.Message, maxNodeMessage)})
	}
	if len(answer.Broken) > 0 {
		return out, answer.Broken[0].Error.Distrusted()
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
