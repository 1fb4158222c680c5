package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/tools"
)

const operationGroup = "operation"

func newRoot() *cobra.Command {
	var check bool
	root := &cobra.Command{
		Use:   "dbtbox",
		Short: "Run dbt in throwaway containers, for agents and for you",
		Long: `dbtbox runs real dbt in a throwaway container for each job.

With no command it is an MCP server on stdio, which offers only the READ_ONLY tools.

Exit status: 0 succeeded, 1 dbt reported a failure, 2 bad usage or set-up,
3 denied, 124 timed out, 130 cancelled.`,
		Example: indent(`dbtbox --project-dir ~/analytics     # serve MCP
dbtbox show -s orders --limit 5
dbtbox build -s +orders`),
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return serveStdio(cmd, check) },
	}
	root.Flags().BoolVar(&check, "test", false, "Initialise the MCP server, then exit.")
	config.AddFlags(root.PersistentFlags())
	allowLeadingDBTFlags(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
			if reason, ok := errors.AsType[refusal](err); ok {
				return fmt.Errorf("--%s is refused. %w", invalid.GetFlag().Name, reason)
			}
		}
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	// These fail only for a flag that doesn't exist.
	for _, name := range []string{"project-dir", "profiles-dir", "state-dir"} {
		_ = root.MarkPersistentFlagDirname(name)
	}
	completeWith(root, "format", "text", "json")
	completeWith(root, "log-level", "debug", "info", "warn", "error")

	cobra.EnableCommandSorting = false
	root.AddGroup(
		&cobra.Group{ID: runner.ReadOnly.String(), Title: "READ_ONLY jobs, which agents can run too:"},
		&cobra.Group{ID: runner.Execution.String(), Title: "EXECUTION jobs, which only you can run:"},
		&cobra.Group{ID: operationGroup, Title: "Operation:"},
	)
	for _, tool := range tools.All() {
		if tool.Command() != jobsCommand { // a person's view of the records is wider, and is no job
			addTool(root, tool)
		}
	}
	for _, cmd := range []*cobra.Command{
		newServeCommand(),
		newJobsCommand(),
		newDoctorCommand(),
		newRegisterCommand(),
		newTrustCommand(),
		newImageCommand(),
		newVersionCommand(),
	} {
		cmd.GroupID = operationGroup
		root.AddCommand(cmd)
	}
	root.SetHelpCommandGroupID(operationGroup)
	root.SetCompletionCommandGroupID(operationGroup)
	return root
}

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// indent sets examples in from the margin, as cobra expects.
func indent(lines string) string { return "  " + strings.ReplaceAll(lines, "\n", "\n  ") }
