package main

import (
	"encoding/json"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/dbtflags"
)

// For each command, each spelling of each option, and whether it is a switch.
const listOptions = `
import click, json
from dbt.cli.main import cli
def walk(command, words):
    if isinstance(command, click.Group):
        for name, each in command.commands.items():
            yield from walk(each, [*words, name])
    else:
        options = [p for p in command.params if isinstance(p, click.Option)]
        yield " ".join(words), {name: p.is_flag for p in options for name in p.opts + p.secondary_opts}
print(json.dumps(dict(walk(cli, []))))`

func TestEachOfDBTsOptionsIsTakenOrRefusedWithAReason(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "docker", "run", "--rm", "--network=none", "--pull=never",
		"--entrypoint=python", config.Image{}.Recipe("duckdb").Tag(), "-c", listOptions).Output()
	var commands map[string]map[string]bool
	if err != nil || json.Unmarshal(output, &commands) != nil || len(commands["build"]) < 50 {
		t.Fatalf("dbt's list was not found: %v (`make setup` builds the job image)", err)
	}
	delete(commands, "init") // it makes a project, and dbtbox works on one
	for name, options := range commands {
		cmd, rest, err := newRoot().Find(strings.Fields(name))
		if err != nil || len(rest) > 0 {
			t.Errorf("dbt %s is no command: %v", name, err)
			continue
		}
		cmd.InheritedFlags() // which merges them
		for option, isSwitch := range options {
			flag := cmd.Flags().Lookup(strings.TrimPrefix(option, "--"))
			if len(option) == 2 {
				flag = cmd.Flags().ShorthandLookup(option[1:])
			}
			switch {
			case flag == nil:
				t.Errorf("dbt %s %s is unknown: give it a fate in internal/dbtflags", name, option)
			case isSwitch != (flag.NoOptDefVal != ""):
				t.Errorf("dbt %s %s: only one of dbt and dbtbox takes a value", name, option)
			}
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			value, isDBTs := flag.Value.(dbtValue)
			if _, inDBT := options["--"+flag.Name]; isDBTs && value.Fate == dbtflags.Passed && !inDBT {
				t.Errorf("dbt %s has no --%s to be passed", name, flag.Name)
			} else if isDBTs && value.Fate != dbtflags.Passed && value.Note == "" {
				t.Errorf("dbt %s --%s needs a reason", name, flag.Name)
			}
		})
	}
}

func TestDBTsFlagsReachTheJobAsOptions(t *testing.T) {
	for line, want := range map[string]string{
		"build --resource-types model seed -s a b": `{"dbt_options":["--resource-type=model","--resource-type=seed"],"models":["a","b"]}`,
		"build -s a --warn-error b":                `{"dbt_options":["--warn-error"],"models":["a","b"]}`,
		"run --sample=--defer -q":                  `{"dbt_options":["--sample=--defer","--quiet"]}`,
		"compile -f --no-use-colors":               `{"dbt_options":["--full-refresh"]}`,
		"test --log-format TEXT --no-defer -x":     `{"dbt_options":["--fail-fast"],"no_defer":true}`,
		"ls -m a b --output name":                  `{"model":["a","b"],"output_as":"name"}`,
	} {
		words := strings.Fields(line)
		cmd, _, _ := newRoot().Find(words[:1])
		if err := cmd.ParseFlags(words[1:]); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		params := cmd.Flags().Lookup("vars").Value.(paramValue).params
		if got, err := params.arguments(cmd.Flags().Args()); string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", line, got, err, want)
		}
	}
}

func TestASwitchOfDBTsMayComeBeforeTheCommand(t *testing.T) {
	for line, want := range map[string]string{
		"--warn-error run":                      "dbtbox run",
		"-q --no-use-colors docs generate":      "dbtbox docs generate",
		"--log-format text source -d freshness": "dbtbox source freshness",
	} {
		if cmd, _, err := newRoot().Find(strings.Fields(line)); err != nil || cmd.CommandPath() != want {
			t.Errorf("%s: %s, %v", line, cmd.CommandPath(), err)
		}
	}
}

func TestARefusedFlagSaysWhy(t *testing.T) {
	for line, want := range map[string]string{
		"run --log-format json":          "--log-format is refused. The log is always text",
		"ls --target-path t":             "`dbtbox parse --target-path`",
		"deps --warn-error":              notPassed,
		"--warn-error":                   "It needs a command",
		"run --fail-fast --no-fail-fast": "none of the others",
		"run --warn-error=false":         "takes no value",
		"docs serve --host 0.0.0.0":      "loopback",
	} {
		root := newRoot()
		root.SetOut(io.Discard)
		root.SetArgs(slices.Concat(strings.Fields(line), []string{"--state-dir", t.TempDir()}))
		if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
