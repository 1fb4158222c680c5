// Package fault is the error object of a job's result. Every layer under the runner can make
// one, so it depends on none of them.
package fault

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// A Code says what kind of thing went wrong. Programs may rely on it.
type Code string

// The codes.
const (
	InvalidParams Code = "invalid_params"
	Denied        Code = "denied"
	NoMatch       Code = "no_match"
	DBTError      Code = "dbt_error"
	TestsFailed   Code = "tests_failed"
	LimitExceeded Code = "limit_exceeded"
	Busy          Code = "busy"
	Unavailable   Code = "unavailable"
	Internal      Code = "internal_error"
)

// Codes lists every code.
var Codes = []Code{InvalidParams, Denied, NoMatch, DBTError, TestsFailed, LimitExceeded, Busy, Unavailable, Internal}

// An Error says what happened, to what, and what to do next.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	File    string `json:"file,omitempty"` // relative to the project
	Line    int    `json:"line,omitempty"`

	// Cause is for the operator only: it goes to the log and the terminal, and never to an agent.
	Cause error `json:"-"`
	// FromHost marks a message that may name the host's paths, which agents aren't shown.
	FromHost bool `json:"-"`
	// FromJob marks a message that a container wrote, which may quote the warehouse's rows.
	FromJob bool `json:"-"`
}

// New returns an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Wrap returns an error whose message is err's, which was written on the host for a user to read.
func Wrap(code Code, err error) *Error {
	return &Error{Code: code, Message: err.Error(), FromHost: true}
}

// WithHint sets what to do next, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Because sets the cause, and returns e.
func (e *Error) Because(cause error) *Error {
	e.Cause = cause
	return e
}

// Distrusted corrects an error that a container sent, so that it can't pass for a decision of the
// runner's or point outside the project. It returns e.
func (e *Error) Distrusted() *Error {
	e.FromJob = true
	if !slices.Contains(Codes, e.Code) || e.Code == Denied {
		e.Code = DBTError
	}
	if !filepath.IsLocal(e.File) {
		e.File, e.Line = "", 0
	}
	return e
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Cause }

// CodeOf returns err's code: "" for nil, and Internal for an error that has none.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Internal
}
