package jinja

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var defaultFilter = builtin{parameters: []parameter{{"default_value", ""}, {"boolean", false}}, run: orDefault}

var filters = map[string]builtin{
	"as_text":   marker("as_text"),
	"as_bool":   marker("as_bool"),
	"as_number": marker("as_number"),
	"as_native": marker("as_native"),
	"lower":     textFilter(nil, lower),
	"upper":     textFilter(nil, upper),
	"trim":      textFilter(charsParameter, strip(strings.TrimFunc)),
	"replace":   textFilter(replaceParameters, replaceAny),
	"format":    {variadic: true, run: textFilter(nil, percent).run},
	"urlencode": textMethod(nil, urlEncode),
	"string":    {run: toString},
	"int":       {parameters: []parameter{{"default", 0}}, run: toInt},
	"float":     {parameters: []parameter{{"default", 0.0}}, run: toFloat},
	"default":   defaultFilter,
	"d":         defaultFilter,
	"length":    {run: length},
	"first":     {run: func(v []any) (any, error) { return item([]any{v[0], 0}) }},
	"last":      {run: func(v []any) (any, error) { return item([]any{v[0], -1}) }},
	"join":      {parameters: []parameter{{"d", ""}}, run: joinAny},
}

var tests = map[string]builtin{
	"defined":   test(func(v any) bool { return v != undefined{} }),
	"undefined": test(func(v any) bool { return v == undefined{} }),
	"none":      test(func(v any) bool { return v == nil }),
	"string":    test(isText),
}

func test(f func(any) bool) builtin {
	return builtin{run: func(v []any) (any, error) { return f(v[0]), nil }}
}

// textFilter is like textMethod, but first makes text of any value.
func textFilter(params []parameter, f textFunc) builtin {
	return builtin{parameters: params, run: func(v []any) (any, error) {
		s, err := toText(v[0])
		if err != nil {
			return nil, err
		}
		return f(s, v[1:])
	}}
}

func toString(v []any) (any, error) {
	if isText(v[0]) {
		return v[0], nil // with its mark
	}
	return toText(v[0])
}

func replaceAny(s string, args []any) (any, error) {
	old, err := toText(args[0])
	if err != nil {
		return nil, err
	}
	with, err := toText(args[1])
	if err != nil {
		return nil, err
	}
	return replace(s, []any{old, with, args[2]})
}

var urlSpelling = strings.NewReplacer("+", "%20", "%2F", "/")

func urlEncode(s string, _ []any) (any, error) { return urlSpelling.Replace(url.QueryEscape(s)), nil }

func toInt(v []any) (any, error) {
	if n, err := strconv.Atoi(strings.TrimSpace(str(v[0]))); err == nil {
		return n, nil
	}
	f, ok, err := toNumber(v[0])
	if !ok {
		return v[1], err
	}
	return whole(f)
}

func toFloat(v []any) (any, error) {
	f, ok, err := toNumber(v[0])
	if !ok {
		return v[1], err
	}
	return f, nil
}

// oddNumber matches what Python may read as a number, though decimal does not.
var oddNumber = regexp.MustCompile(`(?i)^[+-]?(inf|infinity|nan)$|^[-+._e\p{Nd}]*\p{Nd}[-+._e\p{Nd}]*$`)

// toNumber is Python's float(v). It is not ok where Jinja's filters take their default.
func toNumber(v any) (f float64, ok bool, err error) {
	if f, ok := numeric(v); ok || v == nil {
		return f, ok, nil
	}
	if !isText(v) {
		return 0, false, errTypes
	}
	s := strings.TrimSpace(str(v))
	if f, ok = decimal(s); !ok && oddNumber.MatchString(s) {
		err = errBadNumber
	}
	return f, ok, err
}

func orDefault(v []any) (any, error) {
	if v[0] == (undefined{}) || truthy(v[2]) && !truthy(v[0]) {
		return v[1], nil
	}
	return v[0], nil
}

func length(v []any) (any, error) {
	if m, ok := v[0].(map[string]any); ok {
		return len(m), nil
	}
	if items, ok := elements(v[0]); ok {
		return len(items), nil
	}
	return nil, errTypes
}

func joinAny(v []any) (any, error) {
	items, ok := elements(v[0])
	if !ok || !isText(v[1]) {
		return nil, errTypes
	}
	return join(items, str(v[1]))
}
