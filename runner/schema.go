package runner

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// InputSchema describes the parameters that agents are told of.
func (t *Tool) InputSchema() *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, p := range t.Params() {
		if p.Execution || p.Operator || p.Legacy {
			continue
		}
		s.Properties[p.Name] = p.schema()
		s.PropertyOrder = append(s.PropertyOrder, p.Name)
		if p.Required {
			s.Required = append(s.Required, p.Name)
		}
	}
	return s
}

// OutputSchema describes the tool's results, failures included. Models read it on every turn, so
// it stops at the fields of a list's items, and leaves out what any other tool's would repeat. The
// tag `schema:"flat"` leaves out the fields of a list's items too, and `schema:"-"` a whole field.
// On an embedded struct, either holds for each of its fields.
func (t *Tool) OutputSchema() *jsonschema.Schema {
	s := schemaOf(t.out, 2)
	for name, kind := range map[string]string{"job_id": "string", "status": "string", "warnings": "array", "error": "object"} {
		s.Properties[name] = &jsonschema.Schema{Type: kind}
	}
	return s
}

var rawMessage = reflect.TypeFor[json.RawMessage]()

// schemaOf describes t's JSON, with the fields of objects down to a depth.
func schemaOf(t reflect.Type, depth int) *jsonschema.Schema {
	switch kind := t.Kind(); {
	case t == rawMessage || kind == reflect.Interface:
		return &jsonschema.Schema{}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem(), depth) // such fields are omitted when nil
	case kind == reflect.String || t.Implements(textMarshaler):
		return &jsonschema.Schema{Type: "string"}
	case kind == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case kind == reflect.Float64:
		return &jsonschema.Schema{Type: "number"}
	case kind == reflect.Slice && depth > 0 && t.Elem().Kind() == reflect.Struct:
		return &jsonschema.Schema{Type: "array", Items: schemaOf(t.Elem(), depth)}
	case kind == reflect.Slice:
		return &jsonschema.Schema{Type: "array"}
	case kind == reflect.Map || kind == reflect.Struct && depth == 0:
		return &jsonschema.Schema{Type: "object"}
	case kind == reflect.Struct:
		s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
		for _, field := range reflect.VisibleFields(t) {
			tag := t.Field(field.Index[0]).Tag.Get("schema")
			if name := jsonName(field); name != "" && tag != "-" {
				s.Properties[name] = schemaOf(field.Type, depth-1)
				if tag == "flat" {
					s.Properties[name].Items = nil
				}
				s.PropertyOrder = append(s.PropertyOrder, name)
			}
		}
		return s
	}
	return &jsonschema.Schema{Type: "integer"}
}

var textMarshaler = reflect.TypeFor[interface{ MarshalText() ([]byte, error) }]()

// schema gives one type, though a list or a mapping is taken in two forms. Gemini's API refuses a
// list of types, and an object with no properties.
func (p Param) schema() *jsonschema.Schema {
	s := &jsonschema.Schema{Description: p.Help}
	switch p.Kind {
	case KindList:
		s.Type, s.Items = "array", &jsonschema.Schema{Type: "string"}
	case KindYAML:
		s.Type = "string"
	default:
		s.Type = string(p.Kind)
	}
	for _, choice := range p.Choices {
		s.Enum = append(s.Enum, choice)
	}
	return s
}
