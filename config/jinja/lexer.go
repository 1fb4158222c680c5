package jinja

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	nameToken
	symbolToken
	valueToken
)

type token struct {
	kind  tokenKind
	text  string
	value any // of a valueToken
	start int
}

// lexer reads one token ahead. Its first error sticks and ends the input, so
// that the parsers need no check after each step.
type lexer struct {
	src   string
	pos   int
	count *int // tokens read so far, shared by a template's expressions
	bare  bool // outside a template, where }} is two closing braces
	tok   token
	err   error
}

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z_]\w*`)
	numberPattern = regexp.MustCompile(`^\d[\d_]*(\.\d[\d_]*)?([eE][+-]?\d+)?`)
	symbolPattern = regexp.MustCompile(`^(?s:-?\}\}|[=!<>]=|.)`)
)

func (l *lexer) fail(err error) {
	if l.err == nil {
		l.err = err
	}
	l.tok = token{start: l.pos}
}

func (l *lexer) advance() {
	if *l.count++; *l.count > maxTokens {
		l.fail(fmt.Errorf("the template has more than the limit of %d tokens", maxTokens))
	}
	rest := strings.TrimLeft(l.src[l.pos:], " \t\r\n")
	l.pos = len(l.src) - len(rest)
	l.tok = token{start: l.pos}
	if l.err != nil || rest == "" {
		return
	}
	var err error
	switch c := rest[0]; {
	case c == '\'' || c == '"':
		l.tok.kind = valueToken
		l.tok.value, l.tok.text, err = quoted(rest)
	case '0' <= c && c <= '9':
		var ok bool
		l.tok.kind, l.tok.text = valueToken, numberPattern.FindString(rest)
		if l.tok.value, ok = number(l.tok.text); !ok {
			err = errors.New("a number is malformed or too large")
		}
	case namePattern.MatchString(rest[:1]):
		l.tok.kind, l.tok.text = nameToken, namePattern.FindString(rest)
	case l.bare:
		l.tok.kind, l.tok.text = symbolToken, rest[:1]
	default:
		l.tok.kind, l.tok.text = symbolToken, symbolPattern.FindString(rest)
	}
	l.pos += len(l.tok.text)
	if err != nil {
		l.fail(err)
	}
}

func (l *lexer) at(text string) bool { return l.tok.kind != valueToken && l.tok.text == text }

func (l *lexer) accept(text string) bool {
	found := l.at(text)
	if found {
		l.advance()
	}
	return found
}

func (l *lexer) expect(text string) {
	if !l.accept(text) {
		l.unexpected()
	}
}

func (l *lexer) unexpected() {
	switch {
	case l.tok.kind == endToken:
		l.fail(errors.New("a {{ expression is not closed"))
	case l.tok.kind == valueToken:
		l.fail(errors.New("a literal follows another value; join them with ~"))
	case l.at("."):
		l.fail(errors.New("an attribute or method (after a dot) is not supported"))
	case l.at("}}") || l.at("-}}"):
		l.fail(errors.New("an expression ends too early"))
	default:
		l.fail(fmt.Errorf("%.40q is not supported here", l.tok.text))
	}
}

// quoted reads the Python string literal that s starts with.
func quoted(s string) (value, source string, err error) {
	var b strings.Builder
	for rest := s[1:]; rest != ""; {
		switch {
		case rest[0] == s[0]:
			return b.String(), s[:len(s)-len(rest)+1], nil
		case rest[0] != '\\' || len(rest) == 1:
			b.WriteByte(rest[0])
			rest = rest[1:]
		case rest[1] == '\n':
			rest = rest[2:]
		case rest[1] == '\'' || rest[1] == '"':
			b.WriteByte(rest[1])
			rest = rest[2:]
		case strings.IndexByte(`abfnrtvxuUN01234567\`, rest[1]) >= 0:
			var r rune
			if r, _, rest, err = strconv.UnquoteChar(rest, 0); err != nil || !utf8.ValidRune(r) {
				return "", "", errors.New("a string has a backslash escape that is not supported")
			}
			b.WriteRune(r)
		default: // Python keeps an escape that it does not know.
			b.WriteByte('\\')
			rest = rest[1:]
		}
	}
	return "", "", errors.New("a string is not closed")
}
