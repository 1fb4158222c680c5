package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/clients"
	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/access"
	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/kube"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

func newRegisterCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "register [" + strings.Join(clients.Names(), "|") + "]",
		Short: "Build the job image, and print the configuration for your MCP client",
		Long: `Build the job image, and print the configuration that has an MCP client serve this project,
with the flags and settings that this command was given. It changes no client's files.

With a client's name, standard output has only that client's command or JSON.`,
		Example: indent(`dbtbox register
dbtbox register claude-code | sh
dbtbox register cursor --project-dir ~/analytics --env-file ~/.dbt/analytics.env`),
		ValidArgs: clients.Names(),
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), knownClient),
		RunE:      runRegister,
	}
}

func knownClient(_ *cobra.Command, names []string) error {
	if len(names) > 0 && !slices.Contains(clients.Names(), names[0]) {
		return fmt.Errorf("%q is not a client that dbtbox knows: choose from %s", names[0], strings.Join(clients.Names(), ", "))
	}
	return nil
}

func runRegister(cmd *cobra.Command, names []string) error {
	a, err := newApp(cmd)
	if err != nil {
		return err
	}
	server, err := a.stdioServer(cmd)
	if err != nil {
		return err
	}
	entries, err := clients.Entries(server, names...)
	if err != nil {
		return err
	}
	profiles, needs, err := a.readProfiles()
	if err != nil {
		return err
	}
	pins, err := a.savedPins(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if a.config.Image.Name == "" && a.config.Engine.Kind == "docker" {
		if _, err := a.buildImages(cmd, a.recipesFor(needs, pins)); err != nil {
			return err
		}
	}

	out, notes := cmd.OutOrStdout(), cmd.ErrOrStderr()
	switch {
	case a.config.Format == "json":
		err = printJSON(out, map[string]any{"server": server, "clients": entries})
	case len(names) == 1:
		fmt.Fprintf(notes, "%s: %s\n", entries[0].Title, entries[0].How)
		_, err = fmt.Fprintln(out, entries[0].Text)
	default:
		for _, entry := range entries {
			_, printErr := fmt.Fprintf(out, "%s: %s\n\n%s\n\n", entry.Title, entry.How, indent(entry.Text))
			err = errors.Join(err, printErr)
		}
	}
	if lack := access.MissingReader(a.config, profiles.Targets); lack != "" {
		fmt.Fprintln(notes, "Warning:", lack)
	}
	for _, target := range profiles.Targets {
		if now, other := access.Explain(a.config, target); now != "" {
			fmt.Fprintf(notes, "%s\n%s\n", now, other)
			break
		}
	}
	if lost := onlyInThisShell(slices.Concat(profiles.Variables, a.config.Env.Allow), server); lost != nil {
		fmt.Fprintf(notes, "Warning: the project uses %s from this shell, which a client started elsewhere won't see. "+
			"Put the values in a file outside the project, and register with --env-file.\n", strings.Join(lost, ", "))
	}
	return err
}

// stdioServer returns how a client starts a server that has our configuration and our engine.
func (a *app) stdioServer(cmd *cobra.Command) (clients.Server, error) {
	binary, err := os.Executable()
	if err != nil {
		return clients.Server{}, fmt.Errorf("find the dbtbox binary: %w", err)
	}
	for _, dir := range a.config.ProjectDirs {
		if _, err := os.Lstat(filepath.Join(dir, "dbt_project.yml")); err == nil && config.Within(dir, binary) {
			return clients.Server{}, fmt.Errorf("%s is inside the project, where an agent could replace it: install it elsewhere", binary)
		}
	}
	invocation, err := a.config.StdioInvocation(cmd.Root().PersistentFlags())
	if err != nil {
		return clients.Server{}, err
	}
	for _, name := range slices.Concat(docker.Variables, kube.Variables) {
		if value := os.Getenv(name); value != "" {
			invocation.Env[name] = value
		}
	}
	return clients.Server{Command: binary, Args: append([]string{"serve"}, invocation.Flags...), Env: invocation.Env}, nil
}

// onlyInThisShell returns those of the variables that we have and the server is not given. Their
// values may be secrets, so they are never put in a client's configuration.
func onlyInThisShell(variables []string, server clients.Server) (lost []string) {
	for _, name := range variables {
		if _, set := os.LookupEnv(name); set && server.Env[name] == "" && !slices.Contains(lost, name) {
			lost = append(lost, name)
		}
	}
	return lost
}
