package tools

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dbtbox/dbtbox/runner/graph"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

// A yamlEntry is a model, a source, a table or a column in one of dbt's YAML files.
type yamlEntry struct {
	Name        yamlText        `yaml:"name"`
	Database    yamlText        `yaml:"database,omitempty"`
	Quote       bool            `yaml:"quote,omitempty"`
	Quoting     map[string]bool `yaml:"quoting,omitempty"`
	DataType    yamlText        `yaml:"data_type,omitempty"`
	Description yamlDescription `yaml:"description"`
	Columns     []yamlEntry     `yaml:"columns,omitempty"`
	Tables      []yamlEntry     `yaml:"tables,omitempty"`
}

// A yamlText is still the same text after dbt has read it as YAML and rendered it as Jinja.
type yamlText string

var (
	plainYAML   = regexp.MustCompile(`^[A-Za-z_][\w ]*$`)
	yamlWord    = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$| $`)
	jinjaMark   = regexp.MustCompile(`\{[{%#]|[}%#]\}`)
	notFileName = regexp.MustCompile(`[^\pL\pN_]+`)
)

// MarshalYAML implements yaml.Marshaler. dbt's YAML 1.1 gives more plain scalars a meaning than
// the library's 1.2 does.
func (t yamlText) MarshalYAML() (any, error) {
	if plainYAML.MatchString(string(t)) {
		return string(t), nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: jinjaText(string(t))}, nil
}

// A yamlDescription is written as its template, if it has one.
type yamlDescription protocol.Description

// MarshalYAML implements yaml.Marshaler.
func (d yamlDescription) MarshalYAML() (any, error) {
	if d.Template == "" {
		return yamlText(d.Text).MarshalYAML()
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: d.Template}, nil
}

// jinjaText returns a template that renders as s.
func jinjaText(s string) string {
	if jinjaMark.MatchString(s) {
		return "{{ " + jinjaString(s) + " }}"
	}
	return s
}

// jinjaString returns a literal. Jinja reads the escapes that text.OneLine writes.
func jinjaString(s string) string {
	return "'" + text.OneLine(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s)) + "'"
}

func fileName(name string) string { return notFileName.ReplaceAllString(strings.ToLower(name), "_") }

func modelYAML(n *graph.Node, columns []protocol.Column, described *protocol.DescriptionsReply) (string, error) {
	entry := yamlEntry{Name: yamlText(n.Name), Description: yamlDescription(described.Node), Columns: columnEntries(columns)}
	for i, c := range columns {
		entry.Columns[i].Description = yamlDescription(described.Columns[c.Name])
	}
	return yamlFile(n.Type+"s", entry)
}

func sourceYAML(database, schema string, tables []protocol.Table) (string, error) {
	source := yamlEntry{Name: yamlText(schema), Database: yamlText(database)}
	for _, t := range tables {
		entry := yamlEntry{Name: yamlText(t.Name), Columns: columnEntries(t.Columns)}
		if t.SQL != t.Name {
			entry.Quoting = map[string]bool{"identifier": true}
		}
		source.Tables = append(source.Tables, entry)
	}
	return yamlFile("sources", source)
}

func columnEntries(columns []protocol.Column) (entries []yamlEntry) {
	for _, c := range columns {
		entries = append(entries, yamlEntry{Name: yamlText(c.Name), Quote: c.SQL != c.Name, DataType: yamlText(c.Type)})
	}
	return entries
}

func yamlFile[Entry any](key string, entries ...Entry) (string, error) {
	var b strings.Builder
	b.WriteString("version: 2\n\n")
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(map[string][]Entry{key: entries}), encoder.Close())
	return b.String(), err
}

const stagingTemplate = `with source as (
    select * from {{ source(%s, %s) }}
),

renamed as (
    select
        %s
    from source
)

select * from renamed
`

func stagingModel(source *graph.Node, columns []protocol.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = jinjaText(c.SQL)
	}
	return fmt.Sprintf(stagingTemplate, sourceArgument(source.Source), sourceArgument(source.Name), strings.Join(names, ",\n        "))
}

// sourceArgument keeps a name with escapes from dbt's static parser, which doesn't undo them.
func sourceArgument(name string) string {
	if literal := jinjaString(name); strings.Contains(literal, `\`) {
		return "(" + literal + ")"
	}
	return jinjaString(name)
}
