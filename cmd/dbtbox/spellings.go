package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/runner"
)

// dbt's other spellings of a tool's command and of its parameter. A flag of one letter is a shorthand.
var (
	commandSpellings = map[string][]string{
		"ls":        {"list"},
		"freshness": {"source freshness", "source snapshot-freshness"},
		"docs":      {"docs generate"},
	}
	flagSpellings = map[string][]string{
		"models": {"model", "m"},
	}
	// alsoInDBT are dbt's commands too, though they can hand it no option.
	alsoInDBT = []string{"clean", "debug", "deps"}
)

// addTool adds a tool's command to root, and again under each other spelling, which help leaves out.
func addTool(root *cobra.Command, tool *runner.Tool) {
	cmd := newToolCommand(tool, tool.Command())
	cmd.GroupID = tool.Class().String()
	root.AddCommand(cmd)
	for _, spelling := range commandSpellings[tool.Command()] {
		first, second, nested := strings.Cut(spelling, " ")
		if !nested {
			cmd.Aliases = append(cmd.Aliases, spelling)
			continue
		}
		parent, _, _ := root.Find([]string{first})
		if parent == root {
			parent = &cobra.Command{Use: first, Short: "Commands as dbt spells them", Hidden: true, Args: cobra.NoArgs}
			parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
			allowLeadingDBTFlags(parent)
			root.AddCommand(parent)
		}
		parent.AddCommand(newToolCommand(tool, second))
	}
	if tool.Command() == "docs" {
		cmd.AddCommand(newDocsServeCommand())
	}
}
