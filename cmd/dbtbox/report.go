package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

// report prints a result, with its problems on errOut, and returns its exit status as an error.
func report(out, errOut io.Writer, format string, result *runner.Result) error {
	w := newWriter(out)
	if format != "json" {
		result.RenderOutput(w)
	}
	return reportAs(out, errOut, format, result, result, w.String())
}

// reportAs is report for a result whose JSON and whose output's text are given.
func reportAs(out, errOut io.Writer, format string, result *runner.Result, whole json.Marshaler, output string) (err error) {
	if format == "json" {
		err = printJSON(out, whole)
	} else {
		_, err = io.WriteString(out, output)
	}

	var problems text.Writer
	renderProblems(&problems, result)
	fmt.Fprint(errOut, problems.String())

	if status := statusOf(result); status != exitOK {
		return exitStatus(status)
	}
	return err
}

// renderProblems adds the error's cause, which only the operator is shown.
func renderProblems(w *text.Writer, result *runner.Result) {
	result.RenderProblems(w)
	if e := result.Error; e != nil && e.Cause != nil {
		w.Linef("Cause: %v", e.Cause)
	}
}

func statusOf(result *runner.Result) int {
	switch result.Status {
	case runner.Succeeded:
		return exitOK
	case runner.Denied:
		return exitDenied
	case runner.TimedOut:
		return exitTimedOut
	case runner.Cancelled:
		return exitCancelled
	}
	if result.Error == nil { // a lost job's record may have none
		return exitUsage
	}
	switch result.Error.Code {
	case fault.DBTError, fault.TestsFailed, fault.NoMatch, fault.LimitExceeded:
		return exitFailed
	}
	return exitUsage
}

// printJSON writes v on one line for a program, and indented for a person.
func printJSON(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if isTerminal(out) {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(v)
}

// newWriter returns a text.Writer in the style that suits out.
func newWriter(out io.Writer) *text.Writer {
	if isTerminal(out) {
		return &text.Writer{Style: text.Terminal + text.Style(windowWidth(out))}
	}
	return &text.Writer{}
}

// windowWidth returns 0 if w is no terminal, or one that has no size.
func windowWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return width
		}
	}
	return 0
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
