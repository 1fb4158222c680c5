package compat

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestToolsKeepTheirClassesAndResults(t *testing.T) {
	var f facts
	for _, code := range fault.Codes {
		f.add("%s is an error code", code)
	}
	for _, statuses := range runner.Transitions {
		for _, status := range statuses {
			f.add("%s is a status", status)
		}
	}
	f.addFields("any result ", wholeSchema(t, reflect.TypeFor[runner.Result]()))
	for _, tool := range tools.All() {
		f.add("%s is %v", tool.Name, tool.Class())
		f.addFields(tool.Name+" result ", wholeSchema(t, outputType(t, tool)))
	}
	f.mustInclude(t, "results.txt")
}

func TestTheServerOffersWhatItDid(t *testing.T) {
	p := unplug(newShop(t))
	other := newShop(t)
	server := harness.Serve(t, p.Command())
	var f facts
	for tool, err := range server.Tools(t.Context(), nil) {
		p.Must(err)
		f.addJSON(t, "tool "+tool.Name+" annotations", toJSON(t, tool.Annotations))
		f.addFields("tool "+tool.Name+" output ", fromJSON[*jsonschema.Schema](t, toJSON(t, tool.OutputSchema)))
		// A parameter's type is judged by the calls that are accepted, and not by its spelling here.
		input := fromJSON[jsonschema.Schema](t, toJSON(t, tool.InputSchema))
		f.add("tool %s requires %q", tool.Name, slices.Sorted(slices.Values(input.Required)))
		for name, param := range input.Properties {
			f.add("tool %s lists the parameter %s", tool.Name, name)
			for _, choice := range param.Enum {
				f.add("tool %s lists %s = %v", tool.Name, name, choice)
			}
		}
	}
	for resource, err := range server.Resources(t.Context(), nil) {
		p.Must(err)
		f.add("resource %s is %s", resource.URI, resource.MIMEType)
	}
	for template, err := range server.ResourceTemplates(t.Context(), nil) {
		p.Must(err)
		f.add("resource %s is %s", template.URITemplate, template.MIMEType)
	}
	for projects, server := range map[string]*harness.Server{
		"one project":  server,
		"two projects": harness.Serve(t, p.Command("serve", "--project-dir", p.Dir, "--project-dir", other.Dir)),
	} {
		for prompt, err := range server.Prompts(t.Context(), nil) {
			p.Must(err)
			var required []string
			for _, argument := range prompt.Arguments {
				f.add("prompt %s, for %s, takes %s", prompt.Name, projects, argument.Name)
				if argument.Required {
					required = append(required, argument.Name)
				}
			}
			f.add("prompt %s, for %s, requires %q", prompt.Name, projects, required)
		}
	}
	f.mustInclude(t, "mcp.txt")
}

// outputType returns the Go type of a tool's output. The published schema leaves out its deeper
// fields, and nothing exported has them.
func outputType(t *testing.T, tool *runner.Tool) reflect.Type {
	t.Helper()
	field := reflect.ValueOf(tool).Elem().FieldByName("out")
	if !field.IsValid() || field.Type() != reflect.TypeFor[reflect.Type]() {
		t.Fatal("runner.Tool no longer keeps its output's type in the field out: make outputType follow it")
	}
	return *(*reflect.Type)(field.Addr().UnsafePointer())
}

func wholeSchema(t *testing.T, of reflect.Type) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.ForType(of, &jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {}},
	})
	harness.Must(t, err)
	return schema
}

// addFields adds the type of each field at any depth, and which of them are never left out.
func (f *facts) addFields(path string, s *jsonschema.Schema) {
	// Every pointer and slice has the type null too, whether or not it can be nil.
	kinds := slices.DeleteFunc(append([]string{s.Type}, s.Types...), func(kind string) bool { return kind == "" || kind == "null" })
	if s.Not != nil { // a struct's "no other field"
		return
	}
	f.add("%s is %s", path, cmp.Or(strings.Join(kinds, " or "), "anything"))
	for name, field := range s.Properties {
		f.addFields(path+"."+name, field)
	}
	for _, name := range s.Required {
		f.add("%s.%s is always there", path, name)
	}
	for _, element := range []*jsonschema.Schema{s.Items, s.AdditionalProperties} {
		if element != nil {
			f.addFields(path+"[]", element)
		}
	}
}
