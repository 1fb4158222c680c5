package jinja

import (
	"errors"
	"fmt"
	"strings"
)

// An expr is a parsed expression, ready to be evaluated.
type expr func(*scope) (any, error)

// A scope is one evaluation's state.
type scope struct {
	Context
	locals  map[string]any
	output  []any
	dynamic bool // the expression so far is not one that Jinja takes for a constant
	work    int
}

// call hands values to f. Every value that grows passes through here, so this is where size is bounded.
func (s *scope) call(values []any, f func([]any) (any, error)) (any, error) {
	total := 0
	for _, v := range values {
		if total += size(v); total > maxText {
			return nil, errTooLong
		}
	}
	if s.work += total; s.work > maxWork {
		return nil, fmt.Errorf("the template handles more than the limit of %d bytes", maxWork)
	}
	return f(values)
}

func size(v any) int {
	total := 1
	if items, ok := sequenceOf(v); ok {
		for _, item := range items {
			total += 1 + size(item)
		}
	} else if m, ok := v.(map[string]any); ok {
		for key, item := range m {
			total += 1 + len(key) + size(item)
		}
	} else {
		total = len(str(v))
	}
	return total
}

func constant(v any) expr { return func(*scope) (any, error) { return v, nil } }

func dynamic(e expr) expr {
	return func(s *scope) (any, error) {
		s.dynamic = true
		return e(s)
	}
}

func local(name string) expr {
	return func(s *scope) (any, error) {
		v, ok := s.locals[name]
		if !ok {
			return nil, fmt.Errorf("the name %.40q is set only in a branch that was not taken", name)
		}
		return v, nil
	}
}

// apply evaluates args in order and hands their values to f.
func apply(args []expr, f func([]any) (any, error)) expr {
	return func(s *scope) (_ any, err error) {
		values := make([]any, len(args))
		for i, arg := range args {
			if values[i], err = arg(s); err != nil {
				return nil, err
			}
		}
		return s.call(values, f)
	}
}

func choose(condition, then, otherwise expr) expr {
	return func(s *scope) (any, error) {
		v, err := condition(s)
		switch {
		case err != nil:
			return nil, err
		case truthy(v):
			return then(s)
		}
		return otherwise(s)
	}
}

func negate(e expr) expr { return choose(e, constant(false), constant(true)) }

// shortCircuit yields left if its truth is decisive, and right otherwise.
func shortCircuit(left, right expr, decisive bool) expr {
	return func(s *scope) (any, error) {
		if v, err := left(s); err != nil || truthy(v) == decisive {
			return v, err
		}
		return right(s)
	}
}

// errTypes is for values that an operation does not take, here or in Python.
var errTypes = errors.New("wrong types")

// describe turns errTypes into an error that names the operation and the types, but no value.
func describe(err error, operation string, values []any) error {
	if !errors.Is(err, errTypes) {
		return err
	}
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = typeName(v)
	}
	return unsupported("%s on (%s)", operation, strings.Join(names, ", "))
}
