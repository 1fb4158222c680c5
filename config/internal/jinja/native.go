package jinja

import (
	"errors"
	"regexp"
	"strings"
)

// marked is the result of one of dbt's as_ filters. It behaves as text, and is
// converted only if it turns out to be the template's whole result.
type marked struct{ filter, text string }

func marker(name string) builtin {
	return textFilter(nil, func(s string, _ []any) (any, error) { return marked{name, s}, nil })
}

func unmark(v any) any {
	if m, ok := v.(marked); ok {
		return m.text
	}
	return v
}

func (m marked) convert() (any, error) {
	if m.filter == "as_text" {
		return m.text, nil
	}
	v, err := literal(m.text)
	switch kind := typeName(v); {
	case m.filter == "as_bool" && kind != typeName(true):
		return nil, errors.New("as_bool was given a value other than True or False")
	case m.filter == "as_number" && kind != typeName(0):
		return nil, errors.New("as_number was given a value that is not a number")
	}
	return v, err
}

var (
	// mayBeLiteral matches each of Python's literals that the lexer can't read, and more.
	mayBeLiteral = regexp.MustCompile(`['"(,#{\[\\]|^\s*\.\.\.\s*$|^[-+\s\d._eE]*[jJ]\s*$|^[-+\s]*(0[xXoObB]\w+|[1-9][\d_]*|0[0_]*|[\d_]*[.eE][-+\d_eE]*)\s*$`)
	// bareWord matches a word that is no string's prefix and no call, and so is part of no literal.
	bareWord = regexp.MustCompile(`^[A-Za-z_]\w*($|\s*[^\w\s'"(#\\])`)
	// oddSpace matches white space that Python reads otherwise than Jinja does.
	oddSpace = regexp.MustCompile(`^[ \t]*[\r\n]|[\x00\v\f\x1c-\x1f\x{85}]|[^\PZ ]`)
)

// literal is dbt's use of ast.literal_eval, which gives text back where it is not a literal.
func literal(text string) (any, error) {
	trimmed := strings.TrimRight(strings.TrimLeft(text, " \t"), " \t\r\n")
	if n, ok := number(trimmed); ok {
		return n, nil
	}
	l := &literalReader{lexer: lexer{src: trimmed}}
	l.advance()
	v := l.value()
	switch whole := l.err == nil && l.tok.kind == endToken; {
	case whole && !oddSpace.MatchString(text):
		return v, nil
	case !whole && (l.sawWord || !mayBeLiteral.MatchString(text)) || trimmed == "":
		return text, nil
	}
	return nil, unsupported("as_native of a value that is not plainly a list, a mapping, a number or text")
}

type literalReader struct {
	lexer
	sawWord bool
}

func (l *literalReader) value() any {
	switch tok := l.tok; {
	case tok.kind == valueToken && !strings.ContainsAny(tok.text, "\r\n"):
		l.advance()
		return tok.value
	case l.accept("True"), l.accept("False"), l.accept("None"):
		return keywords[tok.text]
	case tok.kind == nameToken:
		l.sawWord = bareWord.MatchString(l.src[tok.start:])
	case l.accept("-"):
		if n, ok := number("-" + l.tok.text); ok && l.tok.start == tok.start+1 {
			l.advance()
			return n
		}
	case l.accept("["):
		list := []any{}
		l.items("]", func() { list = append(list, l.value()) })
		return list
	case l.accept("{"):
		var pairs []any
		l.items("}", func() {
			pairs = append(pairs, l.value())
			l.expect(":")
			pairs = append(pairs, l.value())
		})
		if m, err := mapping(pairs); err == nil {
			return m
		}
	}
	l.unexpected()
	return nil
}
