package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/handoff"
	"github.com/dbtbox/dbtbox/internal/dbtflags"
	"github.com/dbtbox/dbtbox/runner"
)

// newToolCommand derives a tool's command from the tool.
func newToolCommand(tool *runner.Tool, name string) *cobra.Command {
	summary, _, _ := strings.Cut(tool.Description, ". ")
	cmd := &cobra.Command{
		Use:               name,
		Short:             strings.TrimSuffix(summary, "."),
		Long:              tool.Description,
		Example:           indent(tool.Example),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	params := addParams(cmd, tool)
	if params.has(dbtflags.Param) {
		addDBTFlags(cmd, tool.Command(), params)
	} else if slices.Contains(alsoInDBT, tool.Command()) {
		addDBTFlags(cmd, tool.Command(), nil)
	}
	detach := cmd.Flags().Bool("detach", false, "Print the job's id and return; see dbtbox jobs.")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args, err := params.arguments(words)
		if err != nil {
			return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
		}
		request := runner.Request{Tool: tool.Name, Args: args}
		if *detach && os.Getenv(detachedVariable) == "" {
			return startDetached()
		}
		return runJob(cmd, tool.Class(), request, *detach)
	}
	return cmd
}

// runJob runs one job as the operator, and shows its progress and its result.
func runJob(cmd *cobra.Command, class runner.Class, request runner.Request, detached bool) error {
	a, err := newApp(cmd)
	if err != nil {
		return err
	}
	if err := a.needOneProject(); err != nil {
		return err
	}
	if detached {
		return a.withRunner(false, func(r *runner.Runner) error { return runDetached(cmd, a, r.Operator(), request) })
	}

	out, errOut, format := cmd.OutOrStdout(), cmd.ErrOrStderr(), a.config.Format
	progress := newProgress(errOut, class, a.config.LogLevel)
	quiet := cmd.Flags().Changed("quiet")
	if quiet {
		progress = quietProgress(errOut)
	}
	if quiet && format != "json" {
		progress.printed = out
	}
	request.Progress = progress.show

	// What a quiet job prints is its output, which a second try would repeat.
	if class == runner.ReadOnly && a.config.Pool.Commands && progress.printed == nil {
		if answer := handoff.Try(cmd.Context(), a.config, request, newWriter(out).Style); answer != nil {
			progress.clear()
			a.log.Debug("a running server did the job, and its log has the rest")
			result, err := answer.Result()
			if err != nil {
				return err
			}
			return reportAs(out, errOut, format, result, answer.JSON, answer.Text)
		}
	}
	return a.withRunner(false, func(r *runner.Runner) error {
		result, err := r.Operator().Run(cmd.Context(), request)
		progress.clear()
		if err != nil {
			return err
		}
		if quiet && class == runner.Execution && result.Error == nil && format != "json" {
			result.Output = nil // as in dbt, a build that went well prints nothing
		}
		return report(out, errOut, format, result)
	})
}
