package jinja

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
)

var errByZero = errors.New("a number is divided by zero")

var operators = map[string]func(a, b any) (any, error){
	"==": equality(true),
	"!=": equality(false),
	"<":  ordering(-1),
	"<=": ordering(-1, 0),
	">":  ordering(1),
	">=": ordering(0, 1),
	"in": within,
	"~":  func(a, b any) (any, error) { return concat([]any{a, b}) },
	"+":  add,
	"-":  arithmetic(func(x, y float64) float64 { return x - y }),
	"*":  multiply,
	"/":  divide,
	"//": floored(func(quotient, _ int) int { return quotient }),
	"%":  modulo,
}

var (
	sum       = arithmetic(func(x, y float64) float64 { return x + y })
	multiply  = arithmetic(func(x, y float64) float64 { return x * y })
	remainder = floored(func(_, remainder int) int { return remainder })
)

func equality(want bool) func(a, b any) (any, error) {
	return func(a, b any) (any, error) { return equal(a, b) == want, nil }
}

// ordering returns a comparison that is true for these results of cmp.Compare.
func ordering(results ...int) func(a, b any) (any, error) {
	return func(a, b any) (any, error) {
		if x, y, ok := numbers(a, b); ok {
			return slices.Contains(results, cmp.Compare(x, y)), nil
		}
		if isText(a) && isText(b) {
			return slices.Contains(results, cmp.Compare(str(a), str(b))), nil
		}
		return nil, errTypes
	}
}

func within(a, b any) (any, error) {
	if items, ok := sequenceOf(b); ok {
		return slices.ContainsFunc(items, func(item any) bool { return equal(a, item) }), nil
	}
	switch m, isMapping := b.(map[string]any); {
	case isText(a) && isText(b):
		return strings.Contains(str(b), str(a)), nil
	case isText(a) && isMapping:
		_, found := m[str(a)]
		return found, nil
	}
	return nil, errTypes
}

func add(a, b any) (any, error) {
	x, aIsList := a.([]any)
	y, bIsList := b.([]any)
	switch {
	case aIsList && bIsList:
		return append(append([]any{}, x...), y...), nil
	case isText(a) && isText(b):
		return str(a) + str(b), nil
	}
	return sum(a, b)
}

// arithmetic returns an operator whose result is whole if both of its sides are.
func arithmetic(f func(x, y float64) float64) func(a, b any) (any, error) {
	return func(a, b any) (any, error) {
		x, y, ok := numbers(a, b)
		switch {
		case !ok:
			return nil, errTypes
		case isWhole(a) && isWhole(b):
			return whole(f(x, y))
		}
		return finite(f(x, y))
	}
}

func divide(a, b any) (any, error) {
	x, y, ok := numbers(a, b)
	switch {
	case !ok:
		return nil, errTypes
	case y == 0:
		return nil, errByZero
	}
	return finite(x / y)
}

// floored returns an operator that picks from Python's divmod of whole numbers.
func floored(pick func(quotient, remainder int) int) func(a, b any) (any, error) {
	return func(a, b any) (any, error) {
		x, y, ok := numbers(a, b)
		switch {
		case !ok || !isWhole(a) || !isWhole(b):
			return nil, errTypes
		case y == 0:
			return nil, errByZero
		}
		quotient, remainder := int(x)/int(y), int(x)%int(y)
		if remainder != 0 && (remainder < 0) != (y < 0) {
			return pick(quotient-1, remainder+int(y)), nil
		}
		return pick(quotient, remainder), nil
	}
}

func modulo(a, b any) (any, error) {
	if !isText(a) {
		return remainder(a, b)
	}
	args, ok := b.(tuple)
	if !ok {
		args = tuple{b}
	}
	return percent(str(a), args)
}

func finite(f float64) (any, error) {
	if math.IsInf(f, 0) {
		return nil, errBadNumber
	}
	return f, nil
}

// mapping makes one from its keys and values in turn.
func mapping(pairs []any) (any, error) {
	m := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		if !isText(pair[0]) {
			return nil, unsupported("a mapping's key that is not text")
		}
		m[str(pair[0])] = pair[1]
	}
	return m, nil
}

// dictAttributes are Python's, which Jinja finds before a key of the same name, or in its absence.
var dictAttributes = strings.Fields("clear copy fromkeys get items keys pop popitem setdefault update values")

func isDictAttribute(name string) bool {
	return slices.Contains(dictAttributes, name) || strings.HasPrefix(name, "_")
}

// attribute is v[0].name, for the name in v[1].
func attribute(v []any) (any, error) {
	if _, ok := v[0].(map[string]any); !ok || isDictAttribute(str(v[1])) {
		return nil, unsupported("the attribute %.40q of %s", v[1], typeName(v[0]))
	}
	return item(v)
}

// item is v[0][v[1]]. As in Jinja, one that is not there is undefined.
func item(v []any) (any, error) {
	if m, ok := v[0].(map[string]any); ok && isText(v[1]) {
		if found, ok := m[str(v[1])]; ok {
			return found, nil
		} else if !isDictAttribute(str(v[1])) {
			return undefined{}, nil
		}
	}
	items, isSequence := elements(v[0])
	i, isIndex := v[1].(int)
	switch {
	case !isSequence || !isIndex:
		return nil, describe(errTypes, "a subscript", v)
	case i < -len(items) || i >= len(items):
		return undefined{}, nil
	}
	return items[(i+len(items))%len(items)], nil
}

// slice is v[0][v[1]:v[2]].
func slice(v []any) (any, error) {
	items, ok := elements(v[0])
	bounds := []int{0, len(items)}
	for i, bound := range v[1:] {
		switch n, isIndex := bound.(int); {
		case isIndex && n < 0:
			bounds[i] = max(n+len(items), 0)
		case isIndex:
			bounds[i] = min(n, len(items))
		case bound != nil:
			ok = false
		}
	}
	if !ok {
		return nil, describe(errTypes, "a slice", v)
	}
	items = items[bounds[0]:max(bounds[0], bounds[1])]
	switch v[0].(type) {
	case []any:
		return items, nil
	case tuple:
		return tuple(items), nil
	}
	return concat(items)
}
