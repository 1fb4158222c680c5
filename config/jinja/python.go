package jinja

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// This file holds Python's rules for values, which Jinja inherits.

// undefined is the value of "a if false", with no else.
type undefined struct{}

func str(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case marked:
		return v.text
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

func isText(v any) bool {
	switch v.(type) {
	case string, marked:
		return true
	}
	return false
}

func truthy(v any) bool {
	if isText(v) {
		return str(v) != ""
	}
	f, _ := float(v)
	return f != 0
}

func equal(a, b any) bool {
	if isText(a) || isText(b) {
		return isText(a) && isText(b) && str(a) == str(b)
	}
	x, aIsNumber := float(a)
	y, bIsNumber := float(b)
	if aIsNumber && bIsNumber {
		return x == y
	}
	return a == b
}

const digits = `\d+(_\d+)*`

var (
	decimalPattern = regexp.MustCompile(`^[+-]?(` + digits + `(\.(` + digits + `)?)?|\.` + digits + `)([eE][+-]?\d+)?$`)
	integerPattern = regexp.MustCompile(`^[+-]?(0+|[1-9][\d_]*|0[xXoObB]\w+)$`)
)

// float is Python's float(v), less infinities and NaN.
func float(v any) (float64, bool) {
	if b, ok := v.(bool); ok {
		if b {
			return 1, true
		}
		return 0, true
	}
	s := strings.TrimSpace(str(v))
	if !decimalPattern.MatchString(s) {
		return 0, false
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	return f, err == nil
}

// number reads a numeric literal.
func number(s string) (any, bool) {
	if integerPattern.MatchString(s) {
		n, err := strconv.ParseInt(s, 0, 0)
		return int(n), err == nil
	}
	f, ok := float(s)
	return f, ok && strings.ContainsAny(s, ".eE")
}

// literal is ast.literal_eval, giving text back where it is not a literal.
func literal(text string) any {
	if n, ok := number(strings.TrimSpace(text)); ok {
		return n
	}
	l := &lexer{src: text, count: new(int), bare: true}
	l.advance()
	v := l.literal()
	if l.err != nil || l.tok.kind != endToken {
		return text
	}
	return v
}

func (l *lexer) literal() any {
	switch tok := l.tok; {
	case tok.kind == valueToken:
		l.advance()
		return tok.value
	case l.accept("True"), l.accept("False"), l.accept("None"):
		return keywords[tok.text]
	case l.accept("-"):
		if n, ok := number("-" + l.tok.text); ok {
			l.advance()
			return n
		}
	case l.accept("["):
		list := []any{}
		l.items("]", func() { list = append(list, l.literal()) })
		return list
	case l.accept("{"):
		mapping := map[string]any{}
		l.items("}", func() {
			key := str(l.literal())
			l.expect(":")
			mapping[key] = l.literal()
		})
		return mapping
	}
	l.unexpected()
	return nil
}

func (l *lexer) items(end string, item func()) {
	for l.err == nil && !l.at(end) {
		item()
		if !l.accept(",") {
			break
		}
	}
	l.expect(end)
}
