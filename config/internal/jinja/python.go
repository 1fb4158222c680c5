package jinja

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// This file holds Python's rules for values, which Jinja inherits. A value is a string, marked,
// int, float64, bool, nil, undefined, []any, tuple or map[string]any.

// undefined is the value of "a if false" with no else, and of an item that is not there.
type undefined struct{}

type tuple []any

var errBadNumber = errors.New("a number is malformed or too large")

func typeName(v any) string {
	switch v.(type) {
	case string, marked:
		return "text"
	case int, float64:
		return "a number"
	case bool:
		return "a boolean"
	case nil:
		return "none"
	case []any:
		return "a list"
	case tuple:
		return "a tuple"
	case map[string]any:
		return "a mapping"
	}
	return "an undefined value"
}

func isText(v any) bool {
	_, ok := unmark(v).(string)
	return ok
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || '\x1c' <= r && r <= '\x1f' }

func sequenceOf(v any) ([]any, bool) {
	if t, ok := v.(tuple); ok {
		return t, true
	}
	list, ok := v.([]any)
	return list, ok
}

// elements returns the items of a list or a tuple, or the characters of a text.
func elements(v any) ([]any, bool) {
	if !isText(v) {
		return sequenceOf(v)
	}
	all := []any{}
	for _, r := range str(v) {
		all = append(all, string(r))
	}
	return all, true
}

func truthy(v any) bool {
	if items, ok := sequenceOf(v); ok {
		return len(items) > 0
	}
	switch v := unmark(v).(type) {
	case string:
		return v != ""
	case map[string]any:
		return len(v) > 0
	case int:
		return v != 0
	}
	f, _ := numeric(v)
	return f != 0
}

func equal(a, b any) bool {
	if x, y, ok := numbers(a, b); ok {
		return x == y
	}
	switch a := unmark(a).(type) {
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case tuple:
		b, ok := b.(tuple)
		return ok && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	default:
		return a == unmark(b)
	}
}

// plain copies a value into the types that a caller knows.
func plain(v any) (_ any, err error) {
	switch v := v.(type) {
	case marked:
		return nil, unsupported("%s inside a list or a mapping", v.filter)
	case tuple, undefined:
		return nil, unsupported("%s in a result", typeName(v))
	case json.Number:
		if n, ok := number(v.String()); ok {
			return n, nil
		}
		return nil, errBadNumber
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			if list[i], err = plain(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		m := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if m[key], err = plain(v[key]); err != nil {
				return nil, err
			}
		}
		return m, nil
	default:
		return v, nil
	}
}

// maxWhole bounds the whole numbers that are computed with, so that a float64 holds each exactly.
const maxWhole = 1 << 53

func isWhole(v any) bool {
	_, isInt := v.(int)
	_, isBool := v.(bool)
	return isInt || isBool
}

func whole(f float64) (any, error) {
	if math.Abs(f) >= maxWhole {
		return nil, errBadNumber
	}
	return int(f), nil
}

// numeric returns the value of a number or a boolean.
func numeric(v any) (float64, bool) {
	switch v := v.(type) {
	case int:
		return float64(v), -maxWhole < v && v < maxWhole
	case float64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

func numbers(a, b any) (x, y float64, ok bool) {
	x, aIsNumber := numeric(a)
	y, bIsNumber := numeric(b)
	return x, y, aIsNumber && bIsNumber
}

const digits = `\d+(_\d+)*`

var (
	decimalPattern = regexp.MustCompile(`^[+-]?(` + digits + `(\.(` + digits + `)?)?|\.` + digits + `)([eE][+-]?` + digits + `)?$`)
	integerPattern = regexp.MustCompile(`^[+-]?(0(_?0)*|[1-9][\d_]*|0[xXoObB]\w+)$`)
)

// decimal is Python's float(s), for a finite number in ASCII.
func decimal(s string) (float64, bool) {
	f, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	return f, err == nil && decimalPattern.MatchString(s)
}

// number reads a numeric literal.
func number(s string) (any, bool) {
	if integerPattern.MatchString(s) {
		n, err := strconv.ParseInt(s, 0, 0)
		return int(n), err == nil
	}
	f, ok := decimal(s)
	return f, ok && strings.ContainsAny(s, ".eE")
}
