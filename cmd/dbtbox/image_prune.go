package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/internal/prune"
	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/jobimage"
	"github.com/dbtbox/dbtbox/runner/text"
)

func newImagePruneCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove the job images that no job would use",
		Long: `Remove dbtbox's old job images. An image stays if a container uses it, or if this dbtbox would
use it for any adapter, with your settings or with any project's pins.`,
		Example: indent("dbtbox image prune --dry-run\ndbtbox image prune"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runImagePrune(cmd, dryRun) },
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "List the images, and remove none.")
	return cmd
}

func runImagePrune(cmd *cobra.Command, dryRun bool) error {
	a, err := newApp(cmd)
	if err != nil {
		return err
	}
	pinned, err := jobimage.All(a.config.StateDir)
	if err != nil {
		return err
	}
	a.config.Image.Name = "" // a ready-made image is never pruned, and the one that it was built as may be
	current := func(adapter string) (tags []string) {
		for _, pins := range append(pinned, jobimage.Pins{}) {
			for _, settings := range []config.Image{a.config.Image, {}} {
				tags = append(tags, pins.Recipe(settings, adapter).Tag())
			}
		}
		return tags
	}
	engine, err := prune.Connect(a.engine.Endpoint().Host)
	if err != nil {
		return err
	}
	defer engine.Close()

	report, err := prune.Run(cmd.Context(), engine, prune.Options{Current: current, DryRun: dryRun})
	switch {
	case err != nil && len(report.Removed) == 0:
		return err
	case a.config.Format == "json":
		return errors.Join(err, printJSON(cmd.OutOrStdout(), report))
	}
	_, printErr := fmt.Fprint(cmd.OutOrStdout(), describePruning(report, dryRun))
	return errors.Join(err, printErr)
}

func describePruning(report prune.Report, dryRun bool) string {
	verb := "Removed"
	if dryRun {
		verb = "Would remove"
	}
	var w text.Writer
	for _, tag := range report.Removed {
		w.Linef("%s %s", verb, tag)
	}
	w.Linef("%s %d image(s) and %d build stage(s). Current: %d. Old, but in use: %d.",
		verb, len(report.Removed), report.Stages, len(report.Current), len(report.InUse))
	return w.String()
}
