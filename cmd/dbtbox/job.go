package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/runner"
)

// newToolCommand derives a tool's command from the tool.
func newToolCommand(tool *runner.Tool) *cobra.Command {
	summary, _, _ := strings.Cut(tool.Description, ". ")
	cmd := &cobra.Command{
		Use:               tool.Command(),
		Short:             strings.TrimSuffix(summary, "."),
		Long:              tool.Description,
		Example:           indent(tool.Example),
		GroupID:           tool.Class().String(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	params := addParams(cmd, tool)
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args, err := params.arguments(words)
		if err != nil {
			return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
		}
		return runJob(cmd, tool.Name, args)
	}
	return cmd
}

// runJob runs one job as the operator, and shows its progress and its result.
func runJob(cmd *cobra.Command, tool string, args json.RawMessage) error {
	a, err := newApp(cmd)
	if err != nil {
		return err
	}
	if len(a.config.ProjectDirs) > 1 {
		return errors.New("several projects are configured, and a job runs on one: name it with --project-dir")
	}
	return a.withRunner(false, func(r *runner.Runner) error {
		progress := newProgress(cmd.ErrOrStderr())
		result, err := r.Operator().Run(cmd.Context(), runner.Request{Tool: tool, Args: args, Progress: progress.show})
		progress.clear()
		if err != nil {
			return err
		}
		return report(cmd, a.config.Format, result)
	})
}
