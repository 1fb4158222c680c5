// Package untrusted owns what may be shown of a job's text, and to whom.
//
// A container's messages can quote a password or a warehouse's rows, and the host's can name its
// paths. So both are held as a Text, which can't be printed or marshalled. A Screen is the only
// way to read one, and it asks who the audience is.
//
// Rows, SQL and names are what a caller asked for, and are no Text. Package text keeps all of them
// from driving a terminal.
package untrusted

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/dbtbox/dbtbox/runner/fault"
)

// A Text is a message that has not been screened. The zero value is empty.
type Text struct {
	s string
	// Who wrote it. Both are set for a message of the host's that quotes a container's.
	job, host bool
}

// FromJob returns what a container wrote.
func FromJob(s string) Text { return Text{s: s, job: true} }

// Sprintf returns a message of the host's. Any Text among args is formatted as its content.
func Sprintf(format string, args ...any) Text {
	made := Text{host: true}
	args = slices.Clone(args)
	for i, arg := range args {
		if quoted, ok := arg.(Text); ok {
			args[i], made.job = quoted.s, made.job || quoted.job
		}
	}
	made.s = fmt.Sprintf(format, args...)
	return made
}

// Errorf is fault.New for a message that may quote a Text.
func Errorf(code fault.Code, format string, args ...any) *fault.Error {
	t := Sprintf(format, args...)
	return &fault.Error{Code: code, Message: t.s, FromJob: t.job, FromHost: true}
}

// Message returns an error's message. It is empty for nil.
func Message(err error) Text {
	e, ok := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
		return Text{}
	case !ok:
		return Text{s: err.Error(), host: true}
	}
	// A dbt_error that the host wrote may quote a project's file, or a container.
	return Text{s: e.Message, job: e.FromJob || e.Code == fault.DBTError, host: e.FromHost || !e.FromJob}
}

// IsZero reports whether t is empty.
func (t Text) IsZero() bool { return t.s == "" }

// Format implements fmt.Formatter, so that no verb prints the content by mistake.
func (Text) Format(f fmt.State, _ rune) { fmt.Fprint(f, Withheld) }

// MarshalJSON implements json.Marshaler, so that a Text that is put in a result fails it.
func (Text) MarshalJSON() ([]byte, error) { return nil, errors.New("untrusted text was not screened") }

// UnmarshalJSON implements json.Unmarshaler, for a container's messages.
func (t *Text) UnmarshalJSON(data []byte) error {
	t.job = true
	return json.Unmarshal(data, &t.s)
}

// Stored is a container's text that a cache keeps for a later job, whose Screen it then passes.
// It is only for containers that have had no login.
type Stored []Text

// MarshalJSON implements json.Marshaler.
func (s Stored) MarshalJSON() ([]byte, error) {
	lines := make([]string, len(s))
	for i, t := range s {
		lines[i] = t.s
	}
	return json.Marshal(lines)
}

// A Failure is a container's account of an error.
type Failure struct {
	Code    fault.Code `json:"code"`
	Message Text       `json:"message"`
	Hint    Text       `json:"hint,omitzero"`
	File    string     `json:"file,omitempty"`
	Line    int        `json:"line,omitempty"`
}

// Err returns the failure as an error that is marked as a container's, that can't pass for a
// decision of the runner's, and that points nowhere outside the project.
func (f *Failure) Err() *fault.Error {
	return (&fault.Error{Code: f.Code, Message: f.Message.s, Hint: f.Hint.s, File: f.File, Line: f.Line}).Distrusted()
}
