package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/text"
)

var review = define(tool[reviewInput, reviewOutput]{
	Name:        "dbt_review",
	Description: "After an edit: a verdict, what would fail and how data and metrics change.",
	Example:     "dbtbox review\ndbtbox review --base main --defer-target prod\ndbtbox review --base origin/main --markdown",
	Read:        runReview,
})

// The verdicts. The first that applies is given.
const (
	verdictBreaks      = "breaks"
	verdictChangesData = "changes_data"
	verdictUnknown     = "unknown"
	verdictSafe        = "safe"
)

// replyTime is how long a container may take to say what it has found, once its time is up.
const replyTime = 3 * time.Second

// unsetVariable is what dbt says of an env_var that this job lacks, and a real build may have.
const unsetVariable = "Env var required but not provided"

var errOutOfTime = errors.New("the review ran out of time")

type reviewInput struct {
	runner.DBTScope
	Base string `json:"base" help:"The branch to merge into (HEAD)."`
	Selection
	Markdown bool `json:"markdown" help:"For a pull request."`
	Samples  bool `json:"samples"  help:"Add example rows."`
	deferral
}

type reviewOutput struct {
	Verdict string               `json:"verdict"`
	Base    string               `json:"base,omitempty"`
	Changed []nodeReason         `json:"changed" schema:"flat"`
	Breaks  []nodeReason         `json:"breaks" schema:"flat"`
	Diffs   []protocol.ModelDiff `json:"diffs"   schema:"flat"`
	Metrics []movedMetric        `json:"metrics" schema:"flat"`
	// Results has the tests that the edit could move, less those that fail at the base too.
	Results        []nodeResult             `json:"results" schema:"flat"`
	AlreadyFailing []string                 `json:"already_failing"`
	RemovedColumns []protocol.RemovedColumn `json:"removed_columns,omitempty" schema:"flat"`
	RetypedColumns []protocol.RemovedColumn `json:"retyped_columns,omitempty" schema:"flat"`
	Exposures      []string                 `json:"exposures"`
	Unchecked      []nodeReason             `json:"unchecked" schema:"flat"`
	Command        string                   `json:"command"`
	Omitted        int                      `json:"omitted,omitempty"`

	// These are of the whole review, whatever is dropped to fit.
	headline string
	same     []string       // the nodes whose rows were compared, and do not differ
	tests    map[string]int // by status
	chart    chart
	deferred int
	unparsed bool
	markdown bool
}

func runReview(ctx context.Context, j *job.Job, in *reviewInput) (*reviewOutput, error) {
	out := &reviewOutput{
		Changed: []nodeReason{}, Breaks: []nodeReason{}, Diffs: []protocol.ModelDiff{}, Results: []nodeResult{},
		Metrics: []movedMetric{}, AlreadyFailing: []string{}, Exposures: []string{}, Unchecked: []nodeReason{}, markdown: in.Markdown,
	}
	due := j.Due(ctx)
	ctx, cancel := context.WithDeadlineCause(ctx, due, errOutOfTime)
	defer cancel()

	switch err := out.gather(ctx, j, in, due.Add(-replyTime)); {
	case err != nil && errors.Is(context.Cause(ctx), errOutOfTime):
		out.Unchecked = append(out.Unchecked, nodeReason{"project", "the time ran out before it was loaded; `dbtbox review --timeout` can wait longer"})
	case err != nil:
		return nil, err
	}
	out.conclude()
	if out.Verdict == verdictBreaks {
		return out, fault.New(fault.TestsFailed, "A build would fail, at %s.", text.Cut(labels(idsOf(out.Breaks), func(name string) string { return name }), 500))
	}
	return out, nil
}

// gather fills in the findings. The container has until stop to look for them.
func (o *reviewOutput) gather(ctx context.Context, j *job.Job, in *reviewInput, stop time.Time) error {
	if err := j.Load(ctx); fault.CodeOf(err) == fault.DBTError {
		e, _ := errors.AsType[*fault.Error](err)
		found := nodeReason{cmp.Or(e.File, "project"), "The project does not parse. " + j.Show(untrusted.Message(err))}
		if strings.Contains(found.Reason, unsetVariable) {
			o.Unchecked = append(o.Unchecked, found)
		} else {
			o.Breaks, o.unparsed = append(o.Breaks, found), true
		}
		return nil
	} else if err != nil {
		return err
	}
	base, err := j.MergeBase(ctx, in.Base)
	if err != nil {
		return err
	}
	built, err := asIfBuilt(ctx, j, true)
	if err != nil {
		return err
	}
	if err := j.Surround(ctx); err != nil {
		return err
	}
	reply, err := job.Ask(ctx, j, protocol.Review, protocol.ReviewRequest{
		AsIfBuilt: *built, Selection: in.request(), Base: *base, Vouch: in.Base != "", Samples: in.Samples,
		Seconds: max(time.Until(stop).Seconds(), 0),
	})
	if err != nil {
		return err
	}

	o.Base, o.deferred, o.RetypedColumns = base.Name, len(j.Deferred()), reply.Retyped
	o.Diffs = append(o.Diffs, reply.Diffs...)
	o.Metrics, o.same = movedMetricsOf(j, reply.Metrics), reply.Same
	o.AlreadyFailing = append(o.AlreadyFailing, reply.AlreadyFailing...)
	o.Exposures = append(o.Exposures, reply.Exposures...)
	o.Unchecked = append(o.Unchecked, reasonsOf(j, reply.Unchecked)...)
	for _, broken := range reply.Breaks {
		o.Breaks = append(o.Breaks, nodeReason{broken.UniqueID, placed(j, broken.Error)})
	}
	tests, _ := summarize(j, protocol.TaskReply{Results: reply.Results}) // those that fail are among the breaks
	o.Results, o.tests = tests.Results, tests.Counts
	if impact := reply.Impact; impact != nil {
		o.Changed = append(o.Changed, reasonsOf(j, impact.Changed)...)
		o.RemovedColumns, o.Command = impact.RemovedColumns, buildCommand(impact.Select, impact.FullRefresh, in.DBTScope)
		if len(o.Changed) == 0 && in.Base == "" {
			j.Warnf("Nothing has changed since %s. If the edit is committed, give the branch to merge into as base.", base.Name)
		}
	}
	o.chart = newChart(o, reply.Parents)
	return nil
}

// placed returns a failure's message, and where in the project it is.
func placed(j *job.Job, failure untrusted.Failure) string {
	message, e := runner.CutJSON(j.Show(failure.Message), maxNodeMessage), failure.Err()
	switch {
	case e.Line > 0:
		return fmt.Sprintf("%s (%s:%d)", message, e.File, e.Line)
	case e.File != "":
		return fmt.Sprintf("%s (%s)", message, e.File)
	}
	return message
}

// conclude gives the verdict, which is the host's word on the container's findings.
func (o *reviewOutput) conclude() {
	switch {
	case len(o.Breaks) > 0:
		o.Verdict = verdictBreaks
	case len(o.Diffs)+len(o.Metrics) > 0:
		o.Verdict = verdictChangesData
	case len(o.Unchecked) > 0:
		o.Verdict = verdictUnknown
	default:
		o.Verdict = verdictSafe
	}
	o.headline = o.sumUp()
}

func idsOf(nodes []nodeReason) []string {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.UniqueID
	}
	return ids
}

// Fit gives each list a share, and what one doesn't use to those that matter less.
func (o *reviewOutput) Fit(room int) {
	room -= 2*envelopeRoom + runner.SizeOf(o.Base) + runner.SizeOf(o.Command)
	fitSamples(o.Diffs, room/6)
	tests := nodeResults{Results: o.Results}
	tests.Fit(room / 6)
	o.Results, o.Omitted = tests.Results, tests.Omitted
	room -= runner.SizeOf(o.Results)

	keep(&o.Breaks, &room, 3, &o.Omitted)
	keep(&o.Metrics, &room, 4, &o.Omitted)
	keep(&o.Diffs, &room, 2, &o.Omitted)
	keep(&o.Unchecked, &room, 3, &o.Omitted)
	keep(&o.Changed, &room, 3, &o.Omitted)
	keep(&o.RemovedColumns, &room, 3, &o.Omitted)
	keep(&o.RetypedColumns, &room, 3, &o.Omitted)
	keep(&o.Exposures, &room, 2, &o.Omitted)
	keep(&o.AlreadyFailing, &room, 1, &o.Omitted)
}

// keep cuts a list to one part in so many of the room, and takes what it uses from that.
func keep[T any](list *[]T, room *int, parts int, omitted *int) {
	n := runner.FitCount(*list, *room/parts)
	*omitted += len(*list) - n
	*list = (*list)[:n]
	*room -= runner.SizeOf(*list)
}
