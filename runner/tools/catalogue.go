// Package tools is the catalogue: each tool is one value in one file. A tool says what to ask of
// its job's container and how to present the answer. It can't start a container, choose a sandbox
// or see who called: those are the runner's.
package tools

import "github.com/dbtbox/dbtbox/runner"

// All lists every tool, in the order in which they are shown.
func All() []*runner.Tool {
	return []*runner.Tool{
		ls,
		parse,
		compile,
		show,
		test,
		freshness,
		debug,
		describe,
		search,
		lineage,
		impact,
		diff,
		review,
		profileTable,
		metrics,
		queryMetrics,
		codegen,
		jobs,

		run,
		build,
		seed,
		snapshot,
		clone,
		retry,
		runOperation,
		deps,
		docs,
		clean,
	}
}

// envelopeRoom is what an output's Fit sets aside for its counts, flags and field names.
const envelopeRoom = 256
