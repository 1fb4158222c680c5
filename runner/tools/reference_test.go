package tools_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/dbtflags"
	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/tools"
)

var update = flag.Bool("update", false, "rewrite the generated docs and the schema snapshots")

const (
	toolsPage         = "../../docs/tools.md"
	configurationPage = "../../docs/configuration.md"
	commandLinePage   = "../../docs/command-line.md"
	snapshotDir       = "testdata/schemas"
)

// TestDocs fails when what is generated from the catalogue and the settings is stale.
func TestDocs(t *testing.T) {
	want := map[string]string{toolsPage: toolReference(t), configurationPage: withSettings(t), commandLinePage: withFlags(t)}
	for _, tool := range tools.All() {
		want[filepath.Join(snapshotDir, tool.Name+".json")] = schemaSnapshot(t, tool)
	}
	if *update {
		check(t, os.RemoveAll(snapshotDir))
		check(t, os.MkdirAll(snapshotDir, 0o755))
		for path, content := range want {
			check(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}

	for path, content := range want {
		got, _ := os.ReadFile(path) // a missing file is a stale one
		if diff := cmp.Diff(string(got), content); diff != "" {
			t.Errorf("%s is stale: run `make docs` (-file +generated):\n%s", path, diff)
		}
	}
	snapshots, err := filepath.Glob(filepath.Join(snapshotDir, "*"))
	check(t, err)
	for _, path := range snapshots {
		if want[path] == "" {
			t.Errorf("%s is of no tool: a released tool must keep working", path)
		}
	}
}

func TestTheReferenceExplainsEveryCodeAndParameter(t *testing.T) {
	page := toolReference(t)
	for _, code := range fault.Codes {
		if !strings.Contains(page, fmt.Sprintf("\n| `%s` | ", code)) {
			t.Errorf("the error code %s has no row in testdata/tools.md.tmpl", code)
		}
	}
	for _, tool := range tools.All() {
		if tool.Description == "" || tool.Example == "" {
			t.Errorf("%s needs a description and an example", tool.Name)
		}
		for _, p := range tool.Params() {
			if p.Help == "" {
				t.Errorf("%s's %s has no help", tool.Name, p.Name)
			}
		}
	}
}

func schemaSnapshot(t *testing.T, tool *runner.Tool) string {
	data, err := json.MarshalIndent(map[string]any{
		"class": tool.Class().String(), "input": tool.InputSchema(), "output": tool.OutputSchema(),
	}, "", "  ")
	check(t, err)
	return string(data) + "\n"
}

func toolReference(t *testing.T) string {
	page := template.Must(template.New("tools.md.tmpl").Funcs(template.FuncMap{
		"summary": func(description string) string {
			first, _, _ := strings.Cut(description, ". ")
			return cell(strings.TrimSuffix(first, "."))
		},
		"params": func(tool *runner.Tool, shared bool) []runner.Param {
			return slices.DeleteFunc(slices.Clone(tool.Params()), func(p runner.Param) bool { return p.Legacy || p.Shared != shared })
		},
		"row":    paramRow,
		"fields": fields,
	}).ParseFiles("testdata/tools.md.tmpl"))

	var shared []runner.Param
	for _, tool := range tools.All() {
		for _, p := range tool.Params() {
			if p.Shared && !slices.ContainsFunc(shared, func(seen runner.Param) bool { return seen.Name == p.Name }) {
				shared = append(shared, p)
			}
		}
	}
	var b strings.Builder
	check(t, page.Execute(&b, map[string]any{"Tools": tools.All(), "Shared": shared}))
	return b.String()
}

func paramRow(p runner.Param) string {
	var flags []string
	for _, name := range append([]string{p.Name}, p.Aliases...) {
		flags = append(flags, "`"+strings.Repeat("-", min(len(name), 2))+strings.ReplaceAll(name, "_", "-")+"`")
	}
	if p.Positional {
		flags = append(flags, "or as the argument")
	}
	kind, help := string(p.Kind), cell(p.Help)
	if len(p.Choices) > 0 {
		kind = "`" + strings.Join(p.Choices, "`, `") + "`"
	}
	if p.Required {
		help += " Required."
	}
	if p.Operator {
		help += " Not for agents."
	}
	if p.Execution {
		help += " **Makes the job EXECUTION.**"
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s |", p.Name, strings.Join(flags, ", "), kind, help)
}

// fields writes an object's fields like "nodes[{name}]" and "total".
func fields(object *jsonschema.Schema) (names []string) {
	for _, name := range object.PropertyOrder {
		switch field := object.Properties[name]; {
		case field.Items != nil:
			name += "[{" + strings.Join(fields(field.Items), ", ") + "}]"
		case field.Type == "array":
			name += "[]"
		case field.Type == "object":
			name += "{" + strings.Join(fields(field), ", ") + "}"
		}
		names = append(names, name)
	}
	return names
}

var settingsTable = regexp.MustCompile(`(?m)^\| Setting \| Default \|.*\n(\|.*\n)*`)

// withSettings returns the configuration page with its table of settings written afresh.
func withSettings(t *testing.T) string {
	page, err := os.ReadFile(configurationPage)
	check(t, err)
	if !settingsTable.Match(page) {
		t.Fatalf("%s has no table of settings", configurationPage)
	}
	code := func(prefix, s string) string {
		if s == "" {
			return ""
		}
		return "`" + prefix + s + "`"
	}
	var table strings.Builder
	table.WriteString("| Setting | Default | Flag | Meaning |\n|---|---|---|---|\n")
	for _, s := range config.Settings() {
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", s.Key, code("", s.Default), code("--", s.Flag), cell(s.Help))
	}
	return settingsTable.ReplaceAllLiteralString(string(page), table.String())
}

// withFlags returns the command line's page with its last table written afresh, a row for each reason.
func withFlags(t *testing.T) string {
	const head = "| Flags | What dbtbox does |\n|---|---|\n"
	page, err := os.ReadFile(commandLinePage)
	check(t, err)
	prose, _, _ := strings.Cut(string(page), head)
	var fates []string
	flags := map[string][]string{}
	for _, f := range dbtflags.All() {
		fate, names := "Passes them to dbt.", f.Names[:1]
		if f.Fate != dbtflags.Passed {
			fate = map[dbtflags.Fate]string{dbtflags.NoEffect: "Takes them, to no effect. ", dbtflags.Refused: "Refuses them"}[f.Fate]
			if f.Fate == dbtflags.Refused && f.Commands != nil {
				fate += " on `" + strings.Join(f.Commands, "`, `") + "`"
			}
			if f.Harmless != nil {
				fate += ", but for `" + strings.Join(f.Harmless, "` and `") + "`"
			}
			fate, names = strings.TrimSuffix(fate, ". ")+". "+f.Note, f.Names
		}
		if flags[fate] == nil {
			fates = append(fates, fate)
		}
		for _, name := range names {
			if len(name) > 1 && !strings.HasPrefix(name, "deprecated-") && name != "v-version" {
				flags[fate] = append(flags[fate], "`--"+name+"`")
			}
		}
	}
	table := head
	for _, fate := range fates {
		table += fmt.Sprintf("| %s | %s |\n", strings.Join(flags[fate], ", "), fate)
	}
	return prose + table
}

// cell keeps plain text from being read as Markdown.
var cell = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "~", `\~`).Replace

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
