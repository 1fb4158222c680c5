package tools

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/text"
)

// maxCommandBytes bounds the selection in a suggested command. Past it, the command builds everything.
const maxCommandBytes = 2000

var impact = define(tool[impactInput, impactOutput]{
	Name:        "dbt_impact",
	Description: "What changed, what is downstream and what reads a removed column. Reads no data.",
	Example:     "dbtbox impact\ndbtbox impact --base main\ndbtbox impact -s stg_rides",
	Quick:       true,
	Read:        runImpact,
})

type impactInput struct {
	runner.DBTScope
	Base   string      `json:"base"                                   help:"Git ref to compare with (HEAD)."`
	Models runner.List `json:"models" is:"positional" flag:"select s" help:"Take these as changed instead."`
	deferral
}

func (in *impactInput) Validate() (err error) {
	if in.Models, err = terms("models", in.Models); err == nil && in.Base != "" && len(in.Models) > 0 {
		return fault.New(fault.InvalidParams, "Give either base or models, not both.")
	}
	return err
}

type impactOutput struct {
	Base           string                   `json:"base,omitempty"`
	Changed        []nodeReason             `json:"changed"`
	Affected       []protocol.AffectedNode  `json:"affected"` // nearest first, without the changed ones
	RemovedColumns []protocol.RemovedColumn `json:"removed_columns"`
	Command        string                   `json:"command"` // empty if there is nothing to build
	Omitted        int                      `json:"omitted,omitempty"`
}

func runImpact(ctx context.Context, j *job.Job, in *impactInput) (_ *impactOutput, err error) {
	base := &protocol.Base{}
	if len(in.Models) == 0 {
		if base, err = j.Base(ctx, in.Base); err != nil {
			return nil, err
		}
	}
	var reply *protocol.ImpactReply
	if base.Same() {
		reply, err = job.Lookup(ctx, j, protocol.Impact, protocol.ImpactRequest{Models: in.Models})
	} else if reply, err = job.Ask(ctx, j, protocol.ImpactSince, protocol.ImpactSinceRequest{Base: *base}); err != nil && reply != nil {
		j.Warnf("The warehouse is unavailable, so the search for removed columns left out what needs it. %s", untrusted.Message(err))
		err = nil
	}
	if err != nil {
		return nil, err
	}
	return &impactOutput{
		Base: base.Name, Changed: reasonsOf(j, reply.Changed), Affected: reply.Affected, RemovedColumns: reply.RemovedColumns,
		Command: buildCommand(reply.Select, reply.FullRefresh, in.DBTScope),
	}, nil
}

// buildCommand returns a line for a POSIX shell. The selection is a container's word, so each term
// must stay one argument, and one that is no option.
func buildCommand(selection []string, fullRefresh bool, scope runner.DBTScope) string {
	if len(selection) == 0 {
		return ""
	}
	words := []string{"dbtbox", "build"}
	if runner.SizeOf(selection) <= maxCommandBytes && !slices.ContainsFunc(selection, notATerm.MatchString) {
		words = append(append(words, "--select"), selection...)
	}
	if fullRefresh {
		words = append(words, "--full-refresh")
	}
	if scope.Target != "" {
		words = append(words, "--target", scope.Target)
	}
	if scope.Vars != "" {
		words = append(words, "--vars", string(scope.Vars))
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

var (
	notATerm  = regexp.MustCompile(`^-|^$|[\s\pC]`)
	plainWord = regexp.MustCompile(`^[\w.:+-]+$`)
)

func (o *impactOutput) Fit(room int) {
	room -= envelopeRoom + runner.SizeOf(o.Base) + runner.SizeOf(o.Command)
	total := len(o.Changed) + len(o.RemovedColumns) + len(o.Affected)
	o.Changed = o.Changed[:runner.FitCount(o.Changed, room/3)]
	o.RemovedColumns = o.RemovedColumns[:runner.FitCount(o.RemovedColumns, room/3)]
	o.Affected = o.Affected[:runner.FitCount(o.Affected, room-runner.SizeOf(o.Changed)-runner.SizeOf(o.RemovedColumns))]
	o.Omitted = total - len(o.Changed) - len(o.RemovedColumns) - len(o.Affected)
}

func (o *impactOutput) Render(w *text.Writer) {
	since := ""
	if o.Base != "" {
		since = " since " + o.Base
	}
	if len(o.Changed) == 0 {
		w.Linef("No node has changed%s.", since)
		return
	}
	var changed, affected [][]string
	for _, node := range o.Changed {
		changed = append(changed, []string{node.UniqueID, node.Reason})
	}
	var tests []string
	for _, node := range o.Affected {
		if isTest(node.UniqueID) {
			tests = append(tests, label(node.UniqueID))
		} else {
			affected = append(affected, []string{fmt.Sprint(node.Distance), node.UniqueID})
		}
	}
	w.Linef("Changed%s:", since)
	w.Table(nil, changed)
	for _, lost := range o.RemovedColumns {
		w.Linef("\n%s no longer has %s. %s", shortName(lost.UniqueID), lost.Column, readersOf(lost))
	}
	if len(affected) > 0 {
		w.Linef("\nAffected, by distance:")
		w.Table(nil, affected)
	}
	if len(tests) > 0 {
		w.Linef("\nTests affected: %s.", strings.Join(tests, ", "))
	}
	if o.Omitted > 0 {
		w.Linef("%d more did not fit.", o.Omitted)
	}
	if o.Command != "" {
		w.Linef("\nA person can build this with: %s", o.Command)
	}
}

// readersOf says what reads a removed column, and says "none" only after a whole search.
func readersOf(lost protocol.RemovedColumn) string {
	var columns, others, sentences []string
	for _, reader := range lost.ReadBy {
		if name := shortName(reader.UniqueID); reader.Use == "select" || reader.Use == "star" {
			columns = append(columns, name+"."+reader.Column)
		} else {
			others = append(others, fmt.Sprintf("%s (%s)", name, strings.ReplaceAll(reader.Use, "_", " ")))
		}
	}
	if len(columns) > 0 || len(others)+len(lost.Unchecked) == 0 {
		sentences = append(sentences, "Columns that read it: "+listOrNone(columns)+".")
	}
	if len(others) > 0 {
		sentences = append(sentences, "It is named by: "+strings.Join(others, ", ")+".")
	}
	if len(lost.Unchecked) > 0 {
		sentences = append(sentences, "Not fully searched: "+shortNames(lost.Unchecked)+".")
	}
	return strings.Join(sentences, " ")
}
