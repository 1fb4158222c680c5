package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dbtbox/dbtbox/runner/fault"
)

// Scope is embedded in every tool's input.
type Scope struct {
	ProjectDir  string `json:"project_dir"  is:"shared global" help:"If several exist."`
	ProfilesDir string `json:"profiles_dir" is:"legacy global" help:"Accepted only if it is the operator's own."`
}

// DBTScope is embedded, in place of Scope, in the input of every tool that runs dbt.
type DBTScope struct {
	Scope
	Target string `json:"target" is:"shared global" help:"A dbt target."`
	Vars   YAML   `json:"vars"   is:"shared"        help:"dbt's --vars."`
}

func (s *Scope) scope() DBTScope    { return DBTScope{Scope: *s} }
func (s *DBTScope) scope() DBTScope { return *s }

type scoped interface{ scope() DBTScope }

// A List is given as one string or as an array of them.
type List []string

// UnmarshalJSON implements json.Unmarshaler.
func (l *List) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	if one != "" {
		*l = List{one}
	}
	return nil
}

// YAML is a mapping, given as a JSON object or as YAML text. It stays text, so that dbt is the
// one that reads it.
type YAML string

// UnmarshalJSON implements json.Unmarshaler.
func (y *YAML) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(y)) == nil {
		return nil
	}
	// Written again with sorted keys, for the sake of cache keys, and without the escapes
	// that JSON has and YAML lacks.
	var object map[string]any
	if err := decodeJSON(data, &object); err != nil {
		return err
	}
	text, err := encodeJSON(object)
	if len(object) > 0 {
		*y = YAML(text)
	}
	return err
}

// Check refuses text that is not a mapping. It doesn't quote the text, which may hold a secret.
func (y YAML) Check(name string) error {
	if _, err := y.values(); err != nil {
		return fault.New(fault.InvalidParams, "%s is not a valid YAML or JSON mapping.", name).
			WithHint("Write it like {key: value, other: 2}, with a space after each colon.")
	}
	return nil
}

// values returns the text of each scalar that is not a key.
func (y YAML) values() ([]string, error) {
	if strings.TrimSpace(string(y)) == "" {
		return nil, nil
	}
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(y), &doc); err != nil {
		return nil, err
	}
	if len(doc.Content) == 0 || doc.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("not a mapping")
	}
	return scalars(&doc), nil
}

func scalars(node *yaml.Node) (all []string) {
	if node.Kind == yaml.ScalarNode {
		return []string{node.Value}
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			all = append(all, scalars(child)...)
		}
	}
	return all
}

// decodeJSON is json.Unmarshal that keeps every digit of a number.
func decodeJSON(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// encodeJSON is json.Marshal that leaves the < and > of SQL as they are.
func encodeJSON(v any) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(b.Bytes()), err
}
