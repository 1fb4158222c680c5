package jinja

import (
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

var (
	charsParameter    = []parameter{{"chars", nil}}
	affixParameter    = []parameter{{"affix", required{}}}
	splitParameters   = []parameter{{"sep", nil}, {"maxsplit", -1}}
	replaceParameters = []parameter{{"old", required{}}, {"new", required{}}, {"count", -1}}
)

// methods are those of Python's str, and the get of its dict.
var methods = map[string]builtin{
	"lower":        textMethod(nil, lower),
	"upper":        textMethod(nil, upper),
	"strip":        textMethod(charsParameter, strip(strings.TrimFunc)),
	"lstrip":       textMethod(charsParameter, strip(strings.TrimLeftFunc)),
	"rstrip":       textMethod(charsParameter, strip(strings.TrimRightFunc)),
	"startswith":   textMethod(affixParameter, hasAffix(strings.HasPrefix)),
	"endswith":     textMethod(affixParameter, hasAffix(strings.HasSuffix)),
	"removeprefix": textMethod(affixParameter, removeAffix(strings.TrimPrefix)),
	"removesuffix": textMethod(affixParameter, removeAffix(strings.TrimSuffix)),
	"split":        textMethod(splitParameters, split),
	"replace":      textMethod(replaceParameters, replace),
	"join":         textMethod([]parameter{{"iterable", required{}}}, joinTexts),
	"format":       {variadic: true, run: textMethod(nil, braces).run},
	"get":          {parameters: []parameter{{"key", required{}}, {"default", nil}}, run: get},
}

// A textFunc gets a text, and one value for each parameter.
type textFunc func(s string, args []any) (any, error)

func textMethod(params []parameter, f textFunc) builtin {
	return builtin{parameters: params, run: func(v []any) (any, error) {
		if !isText(v[0]) {
			return nil, errTypes
		}
		return f(str(v[0]), v[1:])
	}}
}

// Unlike package strings, and like Python, these follow Unicode's special cases, such as ß.
func lower(s string, _ []any) (any, error) { return cases.Lower(language.Und).String(s), nil }
func upper(s string, _ []any) (any, error) { return cases.Upper(language.Und).String(s), nil }

func strip(trim func(string, func(rune) bool) string) textFunc {
	return func(s string, args []any) (any, error) {
		if args[0] == nil {
			return trim(s, isSpace), nil
		}
		if !isText(args[0]) {
			return nil, errTypes
		}
		chars := map[rune]bool{}
		for _, r := range str(args[0]) {
			chars[r] = true
		}
		return trim(s, func(r rune) bool { return chars[r] }), nil
	}
}

func allText(values []any) bool {
	return !slices.ContainsFunc(values, func(v any) bool { return !isText(v) })
}

func hasAffix(has func(s, affix string) bool) textFunc {
	return func(s string, args []any) (any, error) {
		if several, ok := args[0].(tuple); ok {
			args = several
		}
		if !allText(args) {
			return nil, errTypes
		}
		return slices.ContainsFunc(args, func(affix any) bool { return has(s, str(affix)) }), nil
	}
}

func removeAffix(remove func(s, affix string) string) textFunc {
	return func(s string, args []any) (any, error) {
		if !allText(args) {
			return nil, errTypes
		}
		return remove(s, str(args[0])), nil
	}
}

func split(s string, args []any) (any, error) {
	var parts []string
	switch most, isInt := args[1].(int); {
	case isInt && most < 0 && args[0] == nil:
		parts = strings.FieldsFunc(s, isSpace)
	case !isInt || !isText(args[0]) || str(args[0]) == "":
		return nil, errTypes
	case most < 0:
		parts = strings.Split(s, str(args[0]))
	default:
		parts = strings.SplitN(s, str(args[0]), min(most, len(s))+1)
	}
	list := make([]any, len(parts))
	for i, part := range parts {
		list[i] = part
	}
	return list, nil
}

func replace(s string, args []any) (any, error) {
	most, isInt := args[2].(int)
	if !isInt || !allText(args[:2]) {
		return nil, errTypes
	}
	old, with := str(args[0]), str(args[1])
	if len(s)+strings.Count(s, old)*(len(with)-len(old)) > maxText {
		return nil, errTooLong
	}
	return strings.Replace(s, old, with, most), nil
}

func joinTexts(separator string, args []any) (any, error) {
	items, ok := elements(args[0])
	if !ok || !allText(items) {
		return nil, errTypes
	}
	return join(items, separator)
}

func get(v []any) (any, error) {
	m, ok := v[0].(map[string]any)
	if !ok || !isText(v[1]) {
		return nil, errTypes
	}
	if found, ok := m[str(v[1])]; ok {
		return found, nil
	}
	return v[2], nil
}
