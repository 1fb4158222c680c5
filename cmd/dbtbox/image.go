package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/sandbox/pggate"
)

func newImageCommand() *cobra.Command {
	image := &cobra.Command{Use: "image", Short: "Manage the job image"}
	image.AddCommand(&cobra.Command{
		Use:   "build",
		Short: "Build the job image, unless the engine has it",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return buildImage(cmd) },
	})
	return image
}

func buildImage(cmd *cobra.Command) error {
	a, err := newApp(cmd)
	if err != nil {
		return err
	}
	ctx, recipe := cmd.Context(), images.Recipe{}
	present, err := a.engine.HasImage(ctx, recipe.Tag())
	if err == nil && !present {
		err = a.engine.Build(ctx, recipe, func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) })
	}
	if err != nil {
		return err
	}
	if err := pggate.Precompile(ctx, runner.ParserDir(a.config)); err != nil {
		a.log.Warn("the Postgres gateway's parser was not precompiled, so it will be slower", "cause", err)
	}
	fmt.Fprintln(cmd.OutOrStdout(), recipe.Tag())
	return nil
}
