package jinja

import (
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
	src    string
	pos    int
	count  int // tokens read so far
	braces int // open ones, inside which }} is two closing braces
	tok    token
	err    error
}

var (
	namePattern   = regexp.MustCompile(`^[\pL_][\pL\pN\pM_]*`)
	numberPattern = regexp.MustCompile(`^(0[xXoObB]\w+|` + digits + `(\.` + digits + `)?([eE][+-]?` + digits + `)?)`)
	tagEndPattern = regexp.MustCompile(`^(-?\}\}|[-+]?%\})`)
	symbolPattern = regexp.MustCompile(`^(?s:[=!<>]=|//|\*\*|.)`)
)

func (l *lexer) fail(err error) {
	if l.err == nil {
		l.err = err
	}
	l.tok = token{start: l.pos}
}

func (l *lexer) rest() string { return l.src[l.pos:] }

func (l *lexer) skipSpace() { l.pos = len(l.src) - len(strings.TrimLeftFunc(l.rest(), isSpace)) }

func (l *lexer) advance() {
	if l.count++; l.count > maxTokens {
		l.fail(fmt.Errorf("the template has more than the limit of %d tokens", maxTokens))
	}
	l.skipSpace()
	rest := l.rest()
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
			err = errBadNumber
		}
	case namePattern.MatchString(rest):
		l.tok.kind, l.tok.text = nameToken, namePattern.FindString(rest)
	case l.braces == 0 && tagEndPattern.MatchString(rest):
		l.tok.kind, l.tok.text = symbolToken, tagEndPattern.FindString(rest)
	default:
		l.tok.kind, l.tok.text = symbolToken, symbolPattern.FindString(rest)
		l.braces += strings.Count(l.tok.text, "{") - strings.Count(l.tok.text, "}")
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

// name consumes a name.
func (l *lexer) name() string {
	name := l.tok.text
	if l.tok.kind != nameToken {
		l.unexpected()
	}
	l.advance()
	return name
}

// items calls item for each of a list's items, which commas part, and consumes the list's end.
func (l *lexer) items(end string, item func()) {
	for l.err == nil && !l.at(end) {
		item()
		if !l.accept(",") {
			break
		}
	}
	l.expect(end)
}

func (l *lexer) unexpected() {
	switch {
	case l.tok.kind == endToken:
		l.fail(syntax("a tag is not closed"))
	case l.tok.kind == valueToken:
		l.fail(syntax("a literal follows another value"))
	case tagEndPattern.MatchString(l.tok.text):
		l.fail(syntax("an expression ends too early"))
	default:
		l.fail(syntax(fmt.Sprintf("%.40q can't stand there", l.tok.text)))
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
		case rest[1] >= utf8.RuneSelf || strings.IndexByte(`abfnrtvxuUN01234567\`, rest[1]) >= 0:
			var r rune
			if r, _, rest, err = strconv.UnquoteChar(rest, 0); err != nil || !utf8.ValidRune(r) {
				return "", "", unsupported("a string's backslash escape")
			}
			b.WriteRune(r)
		default: // Python keeps an escape that it does not know.
			b.WriteByte('\\')
			rest = rest[1:]
		}
	}
	return "", "", syntax("a string is not closed")
}
