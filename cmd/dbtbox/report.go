package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/text"
)

// report prints a result, with its problems on stderr, and returns its exit status as an error.
func report(cmd *cobra.Command, format string, result *runner.Result) error {
	var err error
	if out := cmd.OutOrStdout(); format == "json" {
		err = printJSON(out, result)
	} else {
		w := newWriter(out)
		result.RenderOutput(w)
		_, err = io.WriteString(out, w.String())
	}

	var problems text.Writer
	result.RenderProblems(&problems)
	if e := result.Error; e != nil && e.Cause != nil {
		problems.Linef("Cause: %v", e.Cause)
	}
	fmt.Fprint(cmd.ErrOrStderr(), problems.String())

	if status := statusOf(result); status != exitOK {
		return exitStatus(status)
	}
	return err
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
		return &text.Writer{Style: text.Terminal}
	}
	return &text.Writer{}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
