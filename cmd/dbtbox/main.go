// Dbtbox lets an agent that you don't trust work on a dbt project. With no arguments it is an MCP
// server on stdio; with them it is a command line. This package owns the commands, the wiring and
// what a terminal shows.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dbtbox/dbtbox/runner/text"
)

// The exit statuses.
const (
	exitOK        = 0
	exitFailed    = 1 // dbt reported a failure
	exitUsage     = 2 // bad usage or set-up
	exitDenied    = 3
	exitTimedOut  = 124
	exitCancelled = 130
)

// An exitStatus ends a command that has already said what went wrong.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second signal ends the process at once. Its containers then end themselves.
	context.AfterFunc(ctx, stop)
	// A reader that leaves, such as head, must not end the process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)

	err := newRoot().ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, "dbtbox:", text.Clean(err.Error()))
	if ctx.Err() != nil {
		return exitCancelled
	}
	return exitUsage
}
