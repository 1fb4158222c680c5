package runner

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
)

// A Kind is a parameter's type.
type Kind string

// The kinds. The first three are named as in JSON Schema.
const (
	KindString  Kind = "string"
	KindBool    Kind = "boolean"
	KindInteger Kind = "integer"
	KindList    Kind = "string or list"
	KindYAML    Kind = "object or YAML text"

	kindNumber Kind = "number"
)

// A Param describes a field of a tool's input. It comes from the field's tags: `json` names it,
// `help` describes it, `enum` lists its choices, `flag` gives other spellings of its flag, and
// `is` lists the marks below in lower case.
type Param struct {
	Name    string
	Kind    Kind
	Help    string
	Choices []string
	Aliases []string // one of a single letter is the shorthand

	Required bool
	// Positional lets a command take it as its argument.
	Positional bool
	// Execution makes any job that sets it an EXECUTION job. Agents are not told of it.
	Execution bool
	// Operator is for the command line alone. Agents are not told of it, and can't set it.
	Operator bool
	// Legacy is accepted for callers of other servers, and not advertised.
	Legacy bool
	// Shared is common to many tools.
	Shared bool
	// Global is set on the command line by the configuration's flag of that name.
	Global bool

	index []int
}

func paramsOf(in reflect.Type) (params []Param) {
	kinds := map[reflect.Type]Kind{
		reflect.TypeFor[string](): KindString, reflect.TypeFor[bool](): KindBool,
		reflect.TypeFor[int](): KindInteger, reflect.TypeFor[*int](): KindInteger,
		reflect.TypeFor[*float64](): kindNumber, reflect.TypeFor[List](): KindList, reflect.TypeFor[YAML](): KindYAML,
	}
	for _, field := range reflect.VisibleFields(in) {
		name := jsonName(field)
		if name == "" {
			continue
		}
		kind, ok := kinds[field.Type]
		if !ok {
			panic("runner: parameter " + name + " has the unsupported type " + field.Type.String())
		}
		marks := strings.Fields(field.Tag.Get("is"))
		is := func(mark string) bool { return slices.Contains(marks, mark) }
		params = append(params, Param{
			Name: name, Kind: kind, Help: field.Tag.Get("help"),
			Choices: strings.Fields(field.Tag.Get("enum")), Aliases: strings.Fields(field.Tag.Get("flag")),
			Required: is("required"), Positional: is("positional"), Execution: is("execution"),
			Operator: is("operator"), Legacy: is("legacy"), Shared: is("shared"), Global: is("global"),
			index: field.Index,
		})
	}
	return params
}

func (p Param) decode(raw json.RawMessage, field reflect.Value, maxSize config.Size) error {
	// A null leaves the field as it is, which is how many clients omit a parameter.
	if raw != nil && json.Unmarshal(raw, field.Addr().Interface()) != nil {
		return fault.New(fault.InvalidParams, "%s must be of type %s.", p.Name, p.Kind)
	}
	value := ""
	switch field.Kind() {
	case reflect.String:
		value = field.String()
	case reflect.Slice:
		value = strings.Join(field.Interface().(List), " ")
	default:
		return nil
	}
	switch {
	case config.Size(len(value)) > maxSize:
		return fault.New(fault.LimitExceeded, "%s is %v, and the limit is %v.", p.Name, config.Size(len(value)), maxSize).
			WithHint("Send less, or raise limits.sql_bytes.")
	case strings.ContainsRune(value, 0):
		return fault.New(fault.InvalidParams, "%s contains a NUL character.", p.Name)
	case p.Required && strings.TrimSpace(value) == "":
		return fault.New(fault.InvalidParams, "%s is required.", p.Name)
	case value != "" && len(p.Choices) > 0 && !slices.Contains(p.Choices, value):
		return fault.New(fault.InvalidParams, "%s must be one of: %s.", p.Name, strings.Join(p.Choices, ", "))
	}
	return nil
}

// jsonName returns the name in a field's json tag, or "" if it has none.
func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	if name == "-" {
		return ""
	}
	return name
}
