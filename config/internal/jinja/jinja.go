// Package jinja renders the templates of a profile on the host, where dbt never runs. It gives
// exactly dbt's value, or an error that names what it does not support. It has no loop, macro or
// include, and each step's work is counted, so a hostile template costs little. It knows nothing of
// files, YAML or trust: the caller decides what a template may see.
//
// It is not a library's engine, since those for Go bound no memory and have their own rules for
// values: in gonja, 'a' + 1 is "a1" and -7 // 2 is -3.
package jinja

import (
	"errors"
	"fmt"
)

const (
	maxText   = 64 << 10    // bytes in a template, and in any value made from it
	maxWork   = 8 * maxText // bytes that one evaluation may handle in all
	maxTokens = 1000        // in a template; also bounds the parser's recursion
)

var errTooLong = fmt.Errorf("the text is longer than the limit of %d bytes", maxText)

// ErrSyntax matches the errors of a text that Jinja itself can't parse.
var ErrSyntax = errors.New("it is not valid Jinja")

func syntax(reason string) error { return fmt.Errorf("%w: %s", ErrSyntax, reason) }

func unsupported(format string, args ...any) error {
	return fmt.Errorf(format+" is not supported", args...)
}

// UnsetError reports an env_var call with neither a value nor a default. Name is the variable's or,
// where that is computed and so could hold another variable's value, the expression that computes it.
type UnsetError struct{ Name string }

func (e *UnsetError) Error() string {
	return fmt.Sprintf("the environment variable %q is not set and has no default", e.Name)
}

// A Context is all that a template can read.
type Context struct {
	// Env answers env_var. If it is nil, no variable is set.
	Env func(string) (string, bool)
	// Var answers var. If it is nil, a call of var is refused.
	Var func(name string) (value any, given bool, err error)
}

// Render evaluates text as dbt's native renderer does. The result is a string, unless the template
// puts out one value only, which may be an int, float64, bool, nil, []any or map[string]any.
// No error holds a variable's value.
func Render(text string, c Context) (any, error) {
	t, err := parse(text)
	if err != nil {
		return nil, err
	}
	s := &scope{Context: c, locals: map[string]any{}}
	if err := t.body(s); err != nil {
		return nil, err
	}
	if len(s.output) != 1 {
		return s.call(s.output, concat)
	}
	switch v := s.output[0].(type) {
	case marked:
		return v.convert()
	case undefined:
		return "", nil
	default:
		return plain(v)
	}
}

// Variables lists the environment variables that text names in any branch, without reading them.
// A computed name is listed as the expression that computes it.
func Variables(text string) ([]string, error) {
	t, err := parse(text)
	if err != nil {
		return nil, err
	}
	return t.variables, nil
}
