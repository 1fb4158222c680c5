package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dbtbox/dbtbox/mcp"
	"github.com/dbtbox/dbtbox/runner"
)

// stdioCaller is the caller's name in the records of a stdio server's jobs.
const stdioCaller = "stdio"

func newServeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "serve",
		Short:   "Serve the READ_ONLY tools over MCP",
		Example: indent("dbtbox serve --project-dir shop --project-dir finance"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return serveStdio(cmd, false) },
	}
}

// serveStdio serves one client, or with check only shows that it could.
func serveStdio(cmd *cobra.Command, check bool) error {
	a, err := newApp(cmd)
	if err != nil {
		return err
	}
	return a.withRunner(true, func(r *runner.Runner) error {
		server, err := mcp.New(r.Agent(stdioCaller), mcp.Options{Version: version(), Log: a.log})
		if err != nil {
			return err
		}
		if check {
			tools, err := server.Check(cmd.Context())
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "The MCP server initialises, with %d read-only tools.\n", tools)
			}
			return err
		}
		if term.IsTerminal(int(os.Stdin.Fd())) {
			fmt.Fprintln(cmd.ErrOrStderr(), "Waiting for an MCP client on stdin. For the commands, press Ctrl-C and run `dbtbox --help`.")
		}
		// The SDK waits for its handlers, so their jobs must be ended first.
		defer context.AfterFunc(cmd.Context(), r.CancelJobs)()
		r.Warm()
		return server.ServeStdio(cmd.Context(), os.Stdin, os.Stdout)
	})
}
