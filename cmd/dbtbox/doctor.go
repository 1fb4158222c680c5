package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/doctor"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/text"
)

func newDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the engine, the image, the project and the connection",
		Long: `Check all that a job needs, and say how to fix what fails. The sandbox's limits are tried
from inside a container, since an engine can accept one and not enforce it.

It builds nothing, and runs only READ_ONLY jobs. It exits 2 if a check failed.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd) },
	}
}

func runDoctor(cmd *cobra.Command) error {
	out := cmd.OutOrStdout()
	format, _ := cmd.Flags().GetString("format") // for a configuration that doesn't load
	var checks []doctor.Check
	found := func(check doctor.Check) {
		if checks = append(checks, check); format != "json" {
			printCheck(out, check)
		}
	}

	a, err := newApp(cmd)
	if err == nil {
		format = a.config.Format
		err = a.withRunner(false, func(r *runner.Runner) error {
			doctor.Examine(cmd.Context(), r, a.engine, found)
			return nil
		})
	}
	if err != nil {
		found(doctor.Unconfigured(err))
	}
	if err := cmd.Context().Err(); err != nil {
		return err
	}

	ok := !slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Status == doctor.Failed })
	if format == "json" {
		if err := printJSON(out, map[string]any{"ok": ok, "checks": checks}); err != nil {
			return err
		}
	}
	if !ok {
		return exitStatus(exitUsage)
	}
	return nil
}

func printCheck(out io.Writer, check doctor.Check) {
	body := strings.TrimSpace(check.Detail)
	if check.Fix != "" {
		body += "\nFix: " + check.Fix
	}
	head := fmt.Sprintf("%-8s %-11s", check.Status, check.Name)
	fmt.Fprintln(out, head+strings.ReplaceAll(text.Clean(body), "\n", "\n"+strings.Repeat(" ", len(head))))
}
