// Package jinja evaluates the small part of Jinja that profiles.yml and the
// paths in dbt_project.yml use, so that the host can read them without running
// a project's code. It knows nothing of files, YAML or trust: the caller
// decides which variables a template may see.
package jinja

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

const (
	maxText   = 64 << 10    // bytes in a template, and in any value made from it
	maxWork   = 8 * maxText // bytes that one evaluation may handle in all
	maxTokens = 1000        // in a template; also bounds the parser's recursion
)

var errTooLong = fmt.Errorf("the text is longer than the limit of %d bytes", maxText)

// UnsetError reports an env_var call with neither a value nor a default.
type UnsetError struct {
	// Name is the variable's name or, where that is computed and so could
	// hold another variable's value, the expression that computes it.
	Name string
}

func (e *UnsetError) Error() string {
	return fmt.Sprintf("the environment variable %q is not set and has no default", e.Name)
}

// Render evaluates text as dbt's native renderer does. The result is a string,
// unless text is a single expression that yields an int, float64, bool or nil,
// or, through as_native, a []any or map[string]any. A nil env has no variables.
// No error holds a variable's value.
func Render(text string, env func(string) (string, bool)) (any, error) {
	t, err := parse(text)
	if err != nil {
		return nil, err
	}
	s := &scope{env: env}
	if len(t.parts) == 1 {
		v, err := t.parts[0](s)
		if err != nil {
			return nil, err
		}
		return typed(v, s.readEnv)
	}
	joined, err := concat(t.parts)(s)
	if err != nil {
		return nil, err
	}
	return joined, nil
}

// Variables lists the variables that text names in any branch, without reading
// them. A computed name is listed as the expression that computes it.
func Variables(text string) ([]string, error) {
	t, err := parse(text)
	if err != nil {
		return nil, err
	}
	return t.variables, nil
}

// typed gives a lone expression's value the type that dbt gives it.
func typed(v any, readEnv bool) (any, error) {
	if m, ok := v.(marked); ok {
		return m.convert()
	}
	// Jinja folds a constant expression into the template's text.
	if v == (undefined{}) || !readEnv {
		return str(v), nil
	}
	return v, nil
}

type template struct {
	parts     []expr
	variables []string
	tokens    int
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func parse(text string) (*template, error) {
	if len(text) > maxText {
		return nil, errTooLong
	}
	rest := strings.TrimSuffix(newlines.Replace(text), "\n") // as Jinja's lexer does
	t := &template{}
	for {
		start := nextTag(rest)
		if start < 0 {
			t.addText(rest)
			return t, nil
		}
		before, kind := rest[:start], rest[start+1]
		rest = rest[start+2:]
		if strings.HasPrefix(rest, "-") {
			before, rest = strings.TrimRightFunc(before, unicode.IsSpace), rest[1:]
		} else {
			rest = strings.TrimPrefix(rest, "+")
		}
		t.addText(before)

		var trim bool
		var err error
		switch kind {
		case '#':
			rest, trim, err = skipComment(rest)
		case '{':
			rest, trim, err = t.addExpression(rest)
		default:
			err = errors.New("a {% … %} statement is not supported; write {{ a if condition else b }}")
		}
		if err != nil {
			return nil, err
		}
		if trim {
			rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		}
	}
}

func nextTag(s string) int {
	for i := 0; i+1 < len(s); i++ {
		if s[i] == '{' && strings.IndexByte("{%#", s[i+1]) >= 0 {
			return i
		}
	}
	return -1
}

func skipComment(s string) (rest string, trim bool, err error) {
	comment, rest, ok := strings.Cut(s, "#}")
	if !ok {
		return "", false, errors.New("a {# comment is not closed")
	}
	return rest, strings.HasSuffix(comment, "-"), nil
}

func (t *template) addText(s string) {
	if s != "" {
		t.parts = append(t.parts, constant(s))
	}
}

func (t *template) addExpression(s string) (rest string, trim bool, err error) {
	p := &parser{template: t, lexer: lexer{src: s, count: &t.tokens}}
	p.advance()
	e := p.expression()
	if !p.at("}}") && !p.at("-}}") {
		p.unexpected()
	}
	if p.err != nil {
		return "", false, p.err
	}
	t.parts = append(t.parts, e)
	return s[p.pos:], p.at("-}}"), nil
}
