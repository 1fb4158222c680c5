package main

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/handoff"
	"github.com/dbtbox/dbtbox/internal/envtoken"
	"github.com/dbtbox/dbtbox/mcp"
	"github.com/dbtbox/dbtbox/runner"
)

// stdioCaller is the caller's name in the records of a stdio server's jobs.
const stdioCaller = "stdio"

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the READ_ONLY tools over MCP, on stdio or HTTP",
		Example: indent(`dbtbox serve --project-dir shop --project-dir finance
DBTBOX_TOKEN=… dbtbox serve --http 127.0.0.1:8580`),
		Args: cobra.NoArgs,
	}
	address := cmd.Flags().String("http", "", "Serve HTTP at this host:port. It needs DBTBOX_TOKEN or http.tokens.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("http") {
			return serveHTTP(cmd, *address)
		}
		return serveStdio(cmd, false)
	}
	return cmd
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
		// The client is served until the last job has ended.
		ctx, stop := context.WithCancel(context.WithoutCancel(cmd.Context()))
		defer stop()
		defer context.AfterFunc(cmd.Context(), func() {
			r.Shutdown(a.config.Drain)
			stop()
		})()
		r.Warm()
		defer a.takeCommands(cmd.Context(), r)()
		return server.ServeStdio(ctx, os.Stdin, os.Stdout)
	})
}

// serveHTTP serves the holders of the configured tokens.
func serveHTTP(cmd *cobra.Command, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("--http takes a host and a port, such as 127.0.0.1:8580, not %q", address)
	}
	a, err := newApp(cmd)
	if err != nil {
		return err
	}
	tokens, err := a.config.Tokens()
	if err != nil {
		return err
	}
	if warning := envtoken.Warning(); warning != "" {
		a.log.Warn(warning)
	}
	return a.withRunner(true, func(r *runner.Runner) error {
		opts := mcp.HTTPOptions{Options: mcp.Options{Version: version(), Log: a.log}, Config: a.config.HTTP, Load: r.Load}
		for _, token := range tokens {
			caller, err := r.Agent(token.Name).Only(token.Projects)
			if err != nil {
				return fmt.Errorf("the projects of the token %q: %w", token.Name, err)
			}
			opts.Grants = append(opts.Grants, mcp.Grant{SHA256: token.SHA256, Caller: caller})
		}
		server, err := mcp.NewHTTP(opts)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		scheme := "http"
		if a.config.HTTP.TLSCert != "" {
			scheme = "https"
		} else if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			a.log.Warn("tokens and rows cross the network unencrypted; set http.tls_cert and http.tls_key, or put a TLS proxy in front")
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Serving MCP at %s://%s/mcp\n", scheme, listener.Addr())
		r.Warm()
		defer a.takeCommands(cmd.Context(), r)()
		return server.Serve(cmd.Context(), listener, func() { r.Shutdown(a.config.Drain) })
	})
}

// takeCommands does the user's READ_ONLY commands for them, until stop is called.
func (a *app) takeCommands(ctx context.Context, r *runner.Runner) (stop func()) {
	if pool := a.config.Pool; !pool.Commands || pool.Size == 0 || a.needOneProject() != nil {
		return func() {}
	}
	stop, err := handoff.Serve(ctx, r)
	if err != nil {
		a.log.Info("commands will run by themselves", "cause", err)
		return func() {}
	}
	return stop
}
