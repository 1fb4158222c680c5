package runner

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

// A Result is how a job ended. Its JSON is one object, with Output's fields among the others.
type Result struct {
	JobID    string       `json:"job_id,omitempty"`
	Status   Status       `json:"status"`
	Cached   bool         `json:"cached,omitempty"`
	Warnings []string     `json:"warnings"`
	Error    *fault.Error `json:"error,omitempty"`
	Output   Output       `json:"-"` // nil if the tool gave none
	// Deferred has the relations that were read from production, by node id.
	Deferred map[string]string `json:"deferred,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (r *Result) MarshalJSON() ([]byte, error) {
	type envelope Result
	data, err := encodeJSON((*envelope)(r))
	if err != nil || r.Output == nil {
		return data, err
	}
	own, err := encodeJSON(r.Output)
	if err != nil || len(own) <= len("{}") {
		return data, err
	}
	return slices.Concat(data[:len(data)-1], []byte(","), own[1:]), nil
}

// RenderOutput writes the tool's own part of the result.
func (r *Result) RenderOutput(w *text.Writer) {
	if r.Output != nil {
		r.Output.Render(w)
	}
}

// RenderProblems writes what was read from production, the warnings and the error.
func (r *Result) RenderProblems(w *text.Writer) {
	if len(r.Deferred) > 0 {
		w.Linef("Read from production: %s.", text.OneLine(strings.Join(slices.Compact(slices.Sorted(maps.Values(r.Deferred))), ", ")))
	}
	for _, warning := range r.Warnings {
		w.Linef("Warning: %s", warning)
	}
	e := r.Error
	if e == nil {
		return
	}
	w.Linef("Error (%s): %s", e.Code, e.Message)
	if e.Line > 0 {
		w.Linef("At: %s:%d", e.File, e.Line)
	} else if e.File != "" {
		w.Linef("At: %s", e.File)
	}
	if e.Hint != "" {
		w.Linef("Hint: %s", e.Hint)
	}
}

// bound brings the result within limit. The warnings and the error get a quarter each at most.
func (r *Result) bound(limit config.Size) {
	share := int(limit) / 4
	r.boundDeferred(share / 2)
	for i, warning := range r.Warnings {
		r.Warnings[i] = CutJSON(warning, share/4)
	}
	if n := FitCount(r.Warnings, share-64); n < len(r.Warnings) {
		r.Warnings = append(r.Warnings[:n], fmt.Sprintf("%d more warnings were left out.", len(r.Warnings)-n))
	}
	if e := r.Error; e != nil {
		e.Message, e.Hint, e.File = CutJSON(e.Message, share/2), CutJSON(e.Hint, share/4), CutJSON(e.File, share/8)
	}
	if r.Output == nil {
		return
	}
	bare := *r
	bare.Output = nil
	room := int(limit) - SizeOf(&bare)
	if fitter, ok := r.Output.(Fitter); ok {
		fitter.Fit(room)
	}
	if SizeOf(r.Output) <= room {
		return
	}
	r.Output = nil
	if r.Error == nil {
		r.Status = Failed
		r.Error = fault.New(fault.LimitExceeded, "The result is larger than %v.", limit).WithHint("Ask for less, or raise limits.result_bytes.")
	}
}

func (r *Result) boundDeferred(room int) {
	all := len(r.Deferred)
	for _, id := range slices.Sorted(maps.Keys(r.Deferred)) {
		if room -= SizeOf([]string{id, r.Deferred[id]}); room < 0 {
			delete(r.Deferred, id)
		}
	}
	if room < 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%d more relations were read from production.", all-len(r.Deferred)))
	}
}

// SizeOf returns the size of v's JSON, with the escapes that a transport may add.
func SizeOf(v any) int {
	data, _ := json.Marshal(v) // if it fails here it fails again, and is reported, when it is sent
	return len(data)
}

// FitCount returns how many of the first items fit a JSON array of room bytes.
func FitCount[T any](items []T, room int) int {
	for i, item := range items {
		if room -= SizeOf(item) + 1; room < 1 {
			return i
		}
	}
	return len(items)
}

// CutJSON shortens s until its JSON takes no more than room bytes, and marks the cut.
func CutJSON(s string, room int) string {
	cut := s
	for n := len(s); n > 0 && SizeOf(cut) > room; cut = text.Cut(s, n) {
		n = min(n-1, n*room/SizeOf(cut))
	}
	return cut
}
