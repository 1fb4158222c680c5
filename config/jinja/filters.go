package jinja

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// A filter's run gets the filtered value, then one value for each parameter.
type filter struct {
	parameters []parameter
	run        func([]any) (any, error)
}

var filters = map[string]filter{
	"as_text":   marker("as_text"),
	"as_bool":   marker("as_bool"),
	"as_number": marker("as_number"),
	"as_native": marker("as_native"),
	"lower":     textFilter(strings.ToLower),
	"upper":     textFilter(strings.ToUpper),
	"trim":      textFilter(strings.TrimSpace),
	"string":    textFilter(func(s string) string { return s }),
	"int":       {[]parameter{{"default", 0}}, toInt},
	"float":     {[]parameter{{"default", 0.0}}, toFloat},
	"replace":   {[]parameter{{"old", required{}}, {"new", required{}}}, replace},
	"default":   {[]parameter{{"default_value", ""}, {"boolean", false}}, orDefault},
}

func textFilter(f func(string) string) filter {
	return filter{run: func(v []any) (any, error) { return f(str(v[0])), nil }}
}

func marker(name string) filter {
	return filter{run: func(v []any) (any, error) { return marked{name, str(v[0])}, nil }}
}

// marked is the result of one of dbt's as_ filters. It behaves as text, and is
// converted only if it turns out to be the template's whole result.
type marked struct{ filter, text string }

func (m marked) convert() (any, error) {
	if m.filter == "as_text" {
		return m.text, nil
	}
	v := literal(m.text)
	switch v.(type) {
	case bool:
		if m.filter != "as_number" {
			return v, nil
		}
	case int, float64:
		if m.filter != "as_bool" {
			return v, nil
		}
	}
	switch m.filter {
	case "as_bool":
		return nil, errors.New("as_bool was given a value other than True or False")
	case "as_number":
		return nil, errors.New("as_number was given a value that is not a number")
	}
	return v, nil
}

func toInt(v []any) (any, error) {
	if n, err := strconv.Atoi(strings.TrimSpace(str(v[0]))); err == nil {
		return n, nil
	}
	f, ok := float(v[0])
	switch {
	case !ok:
		return v[1], nil
	case math.Abs(f) >= 1<<53:
		return nil, errors.New("int was given a number that is too large")
	}
	return int(f), nil
}

func toFloat(v []any) (any, error) {
	if f, ok := float(v[0]); ok {
		return f, nil
	}
	return v[1], nil
}

func replace(v []any) (any, error) {
	s, old, with := str(v[0]), str(v[1]), str(v[2])
	if len(s)+strings.Count(s, old)*(len(with)-len(old)) > maxText {
		return nil, errTooLong
	}
	return strings.ReplaceAll(s, old, with), nil
}

func orDefault(v []any) (any, error) {
	if v[0] == (undefined{}) || truthy(v[2]) && !truthy(v[0]) {
		return v[1], nil
	}
	return v[0], nil
}
