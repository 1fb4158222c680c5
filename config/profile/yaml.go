package profile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on the document once its aliases are expanded.
const (
	maxDepth    = 32
	maxExpanded = 4 << 20 // bytes
	nodeCost    = 64      // what a node counts for, beside its text
)

var linePattern = regexp.MustCompile(`^yaml: (line \d+: [^'"]*)`)

// decodeYAML reads a mapping as PyYAML does: with YAML 1.1's scalars, and with
// the last of two equal keys winning. Its errors give lines, never contents.
func decodeYAML(data []byte) (map[string]any, error) { return decoder{}.document(data) }

func (d decoder) document(data []byte) (map[string]any, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal(data, &doc); err != nil {
		if m := linePattern.FindStringSubmatch(err.Error()); m != nil {
			return nil, fmt.Errorf("invalid YAML near %s", m[1])
		}
		// The library's other messages can quote a value, such as *password.
		return nil, errors.New("invalid YAML; save it as UTF-8, indent with spaces, and quote values that start with a symbol")
	}
	if len(doc.Content) == 0 {
		return nil, errors.New("the file is empty")
	}
	d.budget = maxExpanded
	v, err := d.value(doc.Content[0], 0)
	if err != nil {
		return nil, err
	}
	profiles, ok := v.(map[string]any)
	if !ok {
		return nil, errors.New("the file is not a mapping of names to profiles")
	}
	return profiles, nil
}

type decoder struct {
	budget int
	exact  bool // refuse the scalars that are text here and something else in PyYAML
}

func (d *decoder) value(n *yaml.Node, depth int) (any, error) {
	if d.budget -= nodeCost + len(n.Value); d.budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("line %d: with its aliases expanded, the file passes the limit of %d bytes or %d levels",
			n.Line, maxExpanded, maxDepth)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return d.value(n.Alias, depth+1)
	case yaml.MappingNode:
		return d.mapping(n, depth+1)
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			var err error
			if list[i], err = d.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	default:
		if d.exact && n.Style == 0 && oddScalar.MatchString(n.Value) {
			return nil, fmt.Errorf("line %d: a time, .inf or .nan needs quotes", n.Line)
		}
		return scalar(n)
	}
}

func (d *decoder) mapping(n *yaml.Node, depth int) (map[string]any, error) {
	merged, own := map[string]any{}, map[string]any{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key is not text; put quotes around a value that starts with {{", key.Line)
		}
		d.budget -= len(key.Value)
		v, err := d.value(pair[1], depth)
		if err != nil {
			return nil, err
		}
		if key.Tag != "!!merge" {
			own[key.Value] = v
			continue
		}
		sources, ok := v.([]any)
		if !ok {
			sources = []any{v}
		}
		for _, source := range slices.Backward(sources) { // the first one wins
			m, ok := source.(map[string]any)
			if !ok {
				return nil, fmt.Errorf("line %d: << can merge only mappings", key.Line)
			}
			maps.Copy(merged, m)
		}
	}
	maps.Copy(merged, own)
	return merged, nil
}

var (
	intPattern   = regexp.MustCompile(`^[-+]?(0b[01_]+|0[0-7_]*|[1-9][\d_]*|0x[\da-fA-F_]+)$`)
	floatPattern = regexp.MustCompile(`^([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?$`)
	oddScalar    = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?([Tt]|\s+)\d\d?:.*|[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?|[-+]?\.(?i:inf|nan))$`)
)

func scalar(n *yaml.Node) (any, error) {
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		return nil, fmt.Errorf("line %d: YAML tags are not supported; a value that starts with ! needs quotes", n.Line)
	}
	if n.Style != 0 {
		return n.Value, nil
	}
	switch n.Value {
	case "", "~", "null", "Null", "NULL":
		return nil, nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true, nil
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false, nil
	}
	digits := strings.ReplaceAll(n.Value, "_", "")
	if intPattern.MatchString(n.Value) {
		if i, err := strconv.ParseInt(digits, 0, 0); err == nil {
			return int(i), nil
		}
	} else if floatPattern.MatchString(n.Value) {
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return f, nil
		}
	}
	return n.Value, nil
}
