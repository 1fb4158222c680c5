package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/images"
)

// release is set by the linker in a release build.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and the tag of the default job image",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			image := images.Recipe{}.Tag()
			if format, _ := cmd.Flags().GetString("format"); format == "json" {
				return printJSON(cmd.OutOrStdout(), map[string]string{"version": version(), "image": image})
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "dbtbox %s\nimage %s\n", version(), image)
			return err
		},
	}
}
