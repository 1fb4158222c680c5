package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

// A yamlUnitTest is an entry of unit_tests in one of dbt's YAML files.
type yamlUnitTest struct {
	Name     yamlText `yaml:"name"`
	Model    yamlText `yaml:"model"`
	Versions struct {
		Include []any `yaml:"include,flow"`
	} `yaml:"versions,omitempty"`
	Overrides struct {
		Macros map[string]bool `yaml:"macros"`
	} `yaml:"overrides,omitempty"`
	Given  []yamlFixture `yaml:"given"`
	Expect yamlFixture   `yaml:"expect"`
}

type yamlFixture struct {
	Input  string     `yaml:"input,omitempty"`
	Format string     `yaml:"format,omitempty"`
	Rows   *yaml.Node `yaml:"rows"`
}

func draftUnitTests(ctx context.Context, j *job.Job, name string) (*codegenOutput, error) {
	n, err := findNode(ctx, j, name, "model")
	if err != nil {
		return nil, err
	}
	request := protocol.UnitTestsRequest{Node: n.ID}
	if request.Fingerprints, err = j.Fingerprints(ctx); err != nil {
		return nil, err
	}
	answer, err := job.Ask(ctx, j, protocol.UnitTests, request)
	if err != nil {
		return nil, err
	}
	if len(answer.Tests) == 0 {
		return nil, fault.New(fault.DBTError, "The job drafted no unit test for %s.", n.Name)
	}
	draft, err := unitTestsYAML(n.Name, answer)
	return &codegenOutput{draft, path.Join(path.Dir(n.Path), fileName(answer.Tests[0].Name)+".yml")}, err
}

func unitTestsYAML(model string, answer *protocol.UnitTestsReply) (string, error) {
	var entries []yamlUnitTest
	for _, test := range answer.Tests {
		entry := yamlUnitTest{Name: yamlText(test.Name), Model: yamlText(model), Expect: yamlFixture{Rows: nullRow(test.Expect)}}
		switch version := answer.Version.(type) {
		case json.Number:
			entry.Versions.Include = []any{&yaml.Node{Kind: yaml.ScalarNode, Value: version.String()}}
		case string:
			entry.Versions.Include = []any{yamlText(version)}
		}
		if test.Incremental != nil {
			entry.Overrides.Macros = map[string]bool{"is_incremental": *test.Incremental}
		}
		for _, given := range test.Given {
			fixture := yamlFixture{Input: jinjaText(given.Input), Rows: nullRow(given.Columns)}
			if given.AsSQL {
				fixture.Format, fixture.Rows = "sql", nullQuery(given.Columns)
			}
			entry.Given = append(entry.Given, fixture)
		}
		entries = append(entries, entry)
	}
	return yamlFile("unit_tests", entries...)
}

// nullRow returns a list of one row, with each column's type as a comment. dbt renders no key.
func nullRow(columns []protocol.Column) *yaml.Node {
	row := &yaml.Node{Kind: yaml.MappingNode}
	for _, c := range columns {
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: c.Name}
		if !plainYAML.MatchString(c.Name) || yamlWord.MatchString(c.Name) {
			key.Style = yaml.DoubleQuotedStyle
		}
		row.Content = append(row.Content, key, &yaml.Node{Kind: yaml.ScalarNode, Value: "null", LineComment: text.OneLine(c.Type)})
	}
	return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{row}}
}

// nullQuery returns a query of one row. dbt renders it twice: with its file, and as a model.
func nullQuery(columns []protocol.Column) *yaml.Node {
	items := make([]string, len(columns))
	for i, c := range columns {
		value := "null"
		if c.Type != "" {
			value = fmt.Sprintf("cast(null as %s)", jinjaText(jinjaText(c.Type)))
		}
		items[i] = value + " as " + jinjaText(jinjaText(c.SQL))
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.LiteralStyle, Value: "select\n  " + strings.Join(items, ",\n  ") + "\n"}
}
