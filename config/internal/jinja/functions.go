package jinja

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A function is one of dbt's. Its run gets one value for each parameter, and a name for the first
// that is safe to show.
type function struct {
	parameters []parameter
	run        func(s *scope, shown string, v []any) (any, error)
}

// noDefault is the default of a var that was given none.
type noDefault struct{}

var functions = map[string]function{
	"env_var":  {[]parameter{{"var", required{}}, {"default", nil}}, envVar},
	"var":      {[]parameter{{"var_name", required{}}, {"default", noDefault{}}}, cliVar},
	"fromjson": {[]parameter{{"string", required{}}, {"default", nil}}, fromJSON},
}

func (p *parser) function(name string, f function) expr {
	bound := p.bind(name, f.parameters, p.arguments())
	shown := p.show(bound[0].source)
	if name == "env_var" {
		p.variables = append(p.variables, shown)
	}
	args := []expr{bound[0].value, bound[1].value}
	return func(s *scope) (any, error) {
		return apply(args, func(v []any) (any, error) {
			if !isText(v[0]) {
				return nil, describe(errTypes, name, v[:1])
			}
			return f.run(s, shown, v)
		})(s)
	}
}

// show returns the value of a string literal, and the source of any other expression.
func (p *parser) show(source string) string {
	if strings.IndexAny(source, `'"`) == 0 {
		if value, whole, _ := quoted(source); whole == source {
			return value
		}
	}
	if p.locals != nil { // one of which would pass for a variable's own name
		return "{{ " + source + " }}"
	}
	return source
}

func envVar(s *scope, shown string, v []any) (any, error) {
	if s.Env != nil {
		if value, ok := s.Env(str(v[0])); ok {
			return value, nil
		}
	}
	if v[1] == nil {
		return nil, &UnsetError{Name: shown}
	}
	return v[1], nil
}

var tagEnds = regexp.MustCompile(`[#}%]\}`)

func cliVar(s *scope, shown string, v []any) (any, error) {
	if s.Var == nil {
		return nil, errors.New(`the name "var" is not supported here`)
	}
	value, ok, err := s.Var(str(v[0]))
	text, _ := value.(string)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the var %q: %w", shown, err)
	case !ok && v[1] == (noDefault{}):
		return nil, fmt.Errorf("the var %q is not in --vars and has no default", shown)
	case !ok:
		return v[1], nil
	case tagPattern.MatchString(text):
		return nil, fmt.Errorf("the var %q holds a template, which is refused for safety: it could read any of the host's variables", shown)
	case tagEnds.MatchString(text): // dbt renders this too
		return normalize(text), nil
	}
	return value, nil
}

// pythonOnlyJSON is what Python's json module reads and Go's doesn't, or not in the same way.
var pythonOnlyJSON = regexp.MustCompile(`(^|[\s:,\[])(NaN|-?Infinity)|\\u[dD][89a-fA-F]`)

func fromJSON(_ *scope, _ string, v []any) (any, error) {
	text := str(v[0])
	if pythonOnlyJSON.MatchString(text) || strings.Count(text, "[")+strings.Count(text, "{") > maxTokens {
		return nil, unsupported("JSON with NaN, Infinity, a surrogate or over %d brackets", maxTokens)
	}
	if !json.Valid([]byte(text)) {
		return v[1], nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, unsupported("this JSON")
	}
	return plain(value)
}
