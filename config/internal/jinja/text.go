package jinja

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// str is Python's str(v), for a value that holds no others.
func str(v any) string {
	switch v := unmark(v).(type) {
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	case float64:
		if size := math.Abs(v); size >= 1e16 || size != 0 && size < 1e-4 {
			return strconv.FormatFloat(v, 'e', -1, 64)
		}
		if v == math.Trunc(v) {
			return strconv.FormatFloat(v, 'f', 1, 64)
		}
		return strconv.FormatFloat(v, 'f', -1, 64)
	case bool:
		if v {
			return "True"
		}
		return "False"
	case nil:
		return "None"
	}
	return ""
}

// needsNoEscape matches a text that Python shows as it is, between single quotes.
var needsNoEscape = regexp.MustCompile(`^[ -&(-\[\]-~]*$`)

// toText is Python's str(v).
func toText(v any) (string, error) {
	switch v := v.(type) {
	case tuple, map[string]any:
		return "", unsupported("%s as text", typeName(v))
	case []any:
		shown := make([]string, len(v))
		for i, item := range v {
			text, err := toText(item)
			switch {
			case err != nil:
				return "", err
			case item == (undefined{}) || isText(item) && !needsNoEscape.MatchString(text):
				return "", unsupported("as text, a list whose items need escapes")
			case isText(item):
				text = "'" + text + "'"
			}
			shown[i] = text
		}
		return "[" + strings.Join(shown, ", ") + "]", nil
	}
	return str(v), nil
}

func concat(values []any) (any, error) { return join(values, "") }

func join(values []any, separator string) (any, error) {
	var b strings.Builder
	for i, v := range values {
		text, err := toText(v)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			b.WriteString(separator)
		}
		if b.WriteString(text); b.Len() > maxText {
			return nil, errTooLong
		}
	}
	return b.String(), nil
}

var (
	percentField = regexp.MustCompile(`(?s)%.?`)
	braceField   = regexp.MustCompile(`\{\{|\}\}|\{\d{0,3}\}|[{}]`)

	errArguments = errors.New("a format's fields do not match its arguments")
)

// percent is Python's format % args.
func percent(format string, args []any) (any, error) {
	next := 0
	text, err := fill(format, percentField, func(field string) (any, error) {
		switch {
		case field == "%%":
			return "%", nil
		case next == len(args):
			return nil, errArguments
		}
		arg := args[next]
		if _, isInt := arg.(int); field != "%s" && (field != "%d" || !isInt) {
			return nil, unsupported("a format's field other than %%s, or %%d of a whole number,")
		}
		next++
		return arg, nil
	})
	if err == nil && next < len(args) {
		return nil, errArguments
	}
	return text, err
}

// braces is Python's format.format(*args).
func braces(format string, args []any) (any, error) {
	next := 0
	return fill(format, braceField, func(field string) (any, error) {
		i := next
		switch field {
		case "{{", "}}":
			return field[:1], nil
		case "{", "}":
			return nil, unsupported("a format's field other than {} or {0}")
		case "{}":
			next++
		default:
			i, _ = strconv.Atoi(strings.Trim(field, "{}")) // it has only digits
		}
		if i >= len(args) {
			return nil, errArguments
		}
		return args[i], nil
	})
}

// fill replaces each of a format's fields with its value.
func fill(format string, fields *regexp.Regexp, value func(field string) (any, error)) (any, error) {
	if !fields.MatchString(format) { // Python then keeps an as_ filter's mark
		return nil, unsupported("a format with no field")
	}
	var parts []any
	end := 0
	for _, at := range fields.FindAllStringIndex(format, -1) {
		v, err := value(format[at[0]:at[1]])
		if err != nil {
			return nil, err
		}
		parts, end = append(parts, format[end:at[0]], v), at[1]
	}
	return concat(append(parts, format[end:]))
}
