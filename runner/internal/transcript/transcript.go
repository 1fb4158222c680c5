// Package transcript is all that one job says besides its output: warnings, progress and log. It
// knows who the caller is, and passes each through the job's screen on the way to them or to the
// records.
package transcript

import (
	"fmt"
	"slices"
	"sync"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/records"
)

// A Transcript is safe for concurrent use. Its fields are set once, before use.
type Transcript struct {
	Screen *untrusted.Screen
	Caller untrusted.Audience
	// Progress gets each event with the text that the caller may see.
	Progress func(event protocol.Event, text string)
	// Log gets what may be kept of each log line.
	Log func(line string)

	mu       sync.Mutex
	warnings []untrusted.Text
}

// Show returns what the caller may see of some text.
func (t *Transcript) Show(text untrusted.Text) string { return t.Screen.Text(t.Caller, text) }

// Warn adds a warning to the result.
func (t *Transcript) Warn(warning untrusted.Text) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.warnings = append(t.warnings, warning)
}

// Warnings returns the warnings for the caller, each once. It is never nil.
func (t *Transcript) Warnings() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	shown := []string{}
	for _, warning := range t.warnings {
		if text := t.Show(warning); !slices.Contains(shown, text) {
			shown = append(shown, text)
		}
	}
	return shown
}

// Emit passes an event to the job's log and to its caller.
func (t *Transcript) Emit(e protocol.Event) {
	if e.Total == 0 && !e.Printed {
		if line := t.Screen.Text(untrusted.Record, e.Text); line != untrusted.Withheld {
			t.Log(line)
		}
	}
	t.Progress(e, t.Show(e.Text))
}

// Say emits a line of the host's own.
func (t *Transcript) Say(line string) { t.Emit(protocol.Event{Text: untrusted.Sprintf("%s", line)}) }

// Conclude adds to a job's last record what may be kept of its error, which may be nil, and of its nodes.
func (t *Transcript) Conclude(record *records.Record, e *fault.Error, nodes []records.Node) {
	for _, node := range nodes {
		node.UniqueID = t.Screen.Name(node.UniqueID)
		node.Message = t.Screen.Text(untrusted.Record, untrusted.FromJob(node.Message))
		record.Nodes = append(record.Nodes, node)
	}
	if e == nil {
		return
	}
	kept := t.Screen.Error(untrusted.Record, e)
	record.ErrorCode, record.ErrorMessage = string(kept.Code), kept.Message
	if kept.File != "" {
		record.ErrorMessage += "\nAt: " + kept.File
	}
	if kept.Line > 0 {
		record.ErrorMessage += fmt.Sprintf(":%d", kept.Line)
	}
}
