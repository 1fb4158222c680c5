package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/tools"
)

func TestACommandLineBecomesAToolsArguments(t *testing.T) {
	for line, want := range map[string]string{
		"ls":                                     `{}`,
		"ls a +b":                                `{"models":["a","+b"]}`,
		"ls -s a b --exclude c d --limit 5":      `{"exclude":["c","d"],"limit":5,"models":["a","b"]}`,
		"ls a --exclude b --select c --models d": `{"exclude":["b"],"models":["c","d","a"]}`,
		"ls --resource-type model --verbose a":   `{"models":["a"],"resource_type":["model"],"verbose":true}`,
		"ls --exclude b --limit 5 a":             `{"exclude":["b"],"limit":5,"models":["a"]}`,
		"ls --resource-types model seed":         `{"resource_type":["model","seed"]}`,
		"run -m a b --model c -s d":              `{"models":["a","c","d","b"]}`,
		"show --inline x --as-if-built=false":    `{"as_if_built":false,"sql":"x"}`,
		"describe --sql a":                       `{"node":"a","sql":true}`,
		"build -fx --vars {a:1}":                 `{"fail_fast":true,"full_refresh":true,"vars":"{a:1}"}`,
		"run-operation m --args {}":              `{"args":"{}","macro":"m"}`,
	} {
		words := strings.Fields(line)
		all, cmd := tools.All(), &cobra.Command{}
		params := addParams(cmd, all[slices.IndexFunc(all, func(tool *runner.Tool) bool { return tool.Command() == words[0] })])
		if err := cmd.ParseFlags(words[1:]); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if got, err := params.arguments(cmd.Flags().Args()); string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", line, got, err, want)
		}
	}
}
