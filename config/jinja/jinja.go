// Package jinja evaluates the part of Jinja that profiles.yml and the paths in
// dbt_project.yml use, so that the host can read them without running a
// project's code. It knows nothing of files, YAML or trust: the caller decides
// which variables a template may see.
package jinja

import (
	"errors"

	"github.com/dbtbox/dbtbox/config/internal/jinja"
)

// UnsetError reports an env_var call with neither a value nor a default.
type UnsetError struct {
	// Name is the variable's name or, where that is computed and so could
	// hold another variable's value, the expression that computes it.
	Name string
}

func (e *UnsetError) Error() string { return (*jinja.UnsetError)(e).Error() }

// Render evaluates text as dbt's native renderer does. The result is a string,
// unless text is a single expression that yields an int, float64, bool, nil,
// []any or map[string]any. A nil env has no variables. A call of var is refused.
// No error holds a variable's value.
func Render(text string, env func(string) (string, bool)) (any, error) {
	value, err := jinja.Render(text, jinja.Context{Env: env})
	if unset, ok := errors.AsType[*jinja.UnsetError](err); ok {
		return nil, (*UnsetError)(unset)
	}
	return value, err
}

// Variables lists the variables that text names in any branch, without reading
// them. A computed name is listed as the expression that computes it.
func Variables(text string) ([]string, error) { return jinja.Variables(text) }
