package jinja

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A template is a parsed text.
type template struct {
	body      statement
	variables []string
}

// A statement adds to a scope's output, or sets one of its names.
type statement func(*scope) error

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// normalize treats line ends as Jinja's lexer does.
func normalize(text string) string { return strings.TrimSuffix(newlines.Replace(text), "\n") }

func parse(text string) (*template, error) {
	if len(text) > maxText {
		return nil, errTooLong
	}
	p := &parser{lexer: lexer{src: normalize(text)}}
	body, _ := p.block()
	if err := cmp.Or(p.err, p.refusal); err != nil {
		return nil, err
	}
	return &template{body, p.variables}, nil
}

var (
	tagPattern    = regexp.MustCompile(`\{([{%#])([-+]?)`)
	rawPattern    = regexp.MustCompile(`^\s*raw\s*(-?)%\}`)
	endRawPattern = regexp.MustCompile(`\{%([-+]?)\s*endraw\s*([-+]?)%\}`)

	// otherStatements are those that Jinja and dbt have beside if, set and raw.
	otherStatements = strings.Fields(`for block extends print macro include from import with autoescape call filter
		do break continue materialization docs test`)
)

// block parses up to a tag that opens with one of ends, which it returns, or else to the end of the text.
func (p *parser) block(ends ...string) (_ statement, end string) {
	var all []statement
	for p.err == nil && end == "" {
		before, kind := p.nextTag()
		all = append(all, outputText(before))
		switch {
		case kind == "" && ends != nil:
			p.fail(syntax("an {% if %} has no {% endif %}"))
		case kind == "":
			return sequence(all), ""
		case kind == "#":
			p.comment()
		case kind == "{":
			p.advance()
			all = append(all, output(p.bareTuple()))
			p.closeTag("}}")
		case rawPattern.MatchString(p.rest()):
			all = append(all, outputText(p.raw()))
		default:
			if p.advance(); slices.ContainsFunc(ends, p.at) {
				end = p.tok.text
				p.advance()
			} else {
				all = append(all, p.statement())
			}
		}
	}
	return sequence(all), end
}

// nextTag moves past the opening of the next tag, and returns the text before it and its second character.
func (p *parser) nextTag() (before, kind string) {
	before, marks := p.skipTo(tagPattern)
	if marks == nil {
		return before, ""
	}
	if marks[1] == "-" {
		before = strings.TrimRightFunc(before, isSpace)
	}
	return before, marks[0]
}

// skipTo moves past the next match, and returns the text before it and its groups, or nil if there is none.
func (p *parser) skipTo(pattern *regexp.Regexp) (before string, groups []string) {
	rest := p.rest()
	at := pattern.FindStringIndex(rest)
	if at == nil {
		p.pos = len(p.src)
		return rest, nil
	}
	p.pos += at[1]
	return rest[:at[0]], pattern.FindStringSubmatch(rest[at[0]:at[1]])[1:]
}

// closeTag ends a tag, without reading a token from the text that follows.
func (p *parser) closeTag(end string) {
	switch {
	case p.at("-" + end):
		p.skipSpace()
	case !p.at(end) && !p.at("+"+end):
		p.unexpected()
	}
}

func (p *parser) comment() {
	comment, _, ok := strings.Cut(p.rest(), "#}")
	if !ok && comment != "" { // Jinja takes an opening that ends the text
		p.fail(syntax("a {# comment is not closed"))
	}
	if p.pos = min(p.pos+len(comment)+len("#}"), len(p.src)); strings.HasSuffix(comment, "-") {
		p.skipSpace()
	}
}

func (p *parser) raw() string {
	if _, marks := p.skipTo(rawPattern); marks[0] == "-" {
		p.skipSpace()
	}
	text, marks := p.skipTo(endRawPattern)
	if marks == nil {
		p.fail(errors.New("a {% raw %} has no {% endraw %}"))
		return ""
	}
	if marks[0] == "-" {
		text = strings.TrimRightFunc(text, isSpace)
	}
	if marks[1] == "-" {
		p.skipSpace()
	}
	return text
}

func (p *parser) statement() statement {
	switch {
	case p.accept("if"):
		return p.conditional()
	case p.accept("set"):
		return p.assignment()
	case slices.ContainsFunc(otherStatements, p.at):
		p.fail(unsupported("the statement {%% %s %%}", p.tok.text))
	default:
		p.fail(syntax("a {% tag holds no statement that can stand there"))
	}
	return nil
}

// conditional parses what follows an if or an elif.
func (p *parser) conditional() statement {
	condition := p.or()
	p.closeHead()
	then, end := p.block("elif", "else", "endif")
	otherwise := sequence(nil)
	switch end {
	case "elif":
		otherwise = p.conditional()
	case "else":
		p.closeHead()
		otherwise, _ = p.block("endif")
		fallthrough
	default:
		p.closeTag("%}")
	}
	return func(s *scope) error {
		v, err := condition(s)
		switch {
		case err != nil:
			return err
		case truthy(v):
			return then(s)
		}
		return otherwise(s)
	}
}

// closeHead ends the tag that opens a branch.
func (p *parser) closeHead() {
	if p.at(",") {
		p.fail(unsupported("a tuple as a condition"))
	}
	p.accept(":")
	p.closeTag("%}")
}

func (p *parser) assignment() statement {
	name := p.name()
	_, isKeyword := keywords[name]
	if _, isFunction := functions[name]; isKeyword || isFunction || !p.accept("=") {
		p.fail(unsupported("this form of {%% set %%}"))
	}
	value := p.bareTuple()
	p.closeTag("%}")
	p.locals = append(p.locals, name)
	return func(s *scope) (err error) {
		s.locals[name], err = value(s)
		return err
	}
}

func sequence(all []statement) statement {
	return func(s *scope) error {
		for _, next := range all {
			if err := next(s); err != nil {
				return err
			}
		}
		return nil
	}
}

func outputText(text string) statement {
	if text == "" {
		return sequence(nil)
	}
	return output(constant(text))
}

func output(e expr) statement {
	return func(s *scope) error {
		s.dynamic = false
		v, err := e(s)
		// Jinja folds a constant expression into the template's text, so {{ 5 }} is not a number.
		if _, isMarked := v.(marked); err == nil && !s.dynamic && !isMarked {
			if v, err = plain(v); err == nil {
				v, err = toText(v)
			}
		}
		s.output = append(s.output, v)
		return err
	}
}
