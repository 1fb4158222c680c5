package jinja

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An expr is a parsed expression, ready to be evaluated.
type expr func(*scope) (any, error)

type scope struct {
	env     func(string) (string, bool)
	readEnv bool
	work    int
}

// parser has one method for each level of Jinja's precedence, loosest first.
type parser struct {
	lexer
	template *template
}

func (p *parser) expression() expr {
	e := p.or()
	for p.accept("if") {
		condition, otherwise := p.or(), constant(undefined{})
		if p.accept("else") {
			otherwise = p.expression()
		}
		e = choose(condition, e, otherwise)
	}
	return e
}

func (p *parser) or() expr {
	e := p.and()
	for p.accept("or") {
		e = shortCircuit(e, p.and(), true)
	}
	return e
}

func (p *parser) and() expr {
	e := p.not()
	for p.accept("and") {
		e = shortCircuit(e, p.not(), false)
	}
	return e
}

func (p *parser) not() expr {
	if p.accept("not") {
		return choose(p.not(), constant(false), constant(true))
	}
	return p.comparison()
}

func (p *parser) comparison() expr {
	e := p.concatenation()
	want := p.at("==")
	if !p.accept("==") && !p.accept("!=") {
		return e
	}
	return apply([]expr{e, p.concatenation()}, func(v []any) (any, error) {
		return equal(v[0], v[1]) == want, nil
	})
}

func (p *parser) concatenation() expr {
	parts := []expr{p.filtered()}
	for p.accept("~") {
		parts = append(parts, p.filtered())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return concat(parts)
}

func (p *parser) filtered() expr {
	e := p.primary()
	for p.accept("|") {
		name := p.tok
		f, ok := filters[name.text]
		switch {
		case name.kind != nameToken:
			p.unexpected()
		case !ok:
			p.fail(fmt.Errorf("the filter %.40q is not supported", name.text))
		}
		p.advance()
		args, _ := p.arguments(name.text, f.parameters)
		e = apply(append([]expr{e}, args...), f.run)
	}
	return e
}

var keywords = map[string]any{
	"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil,
}

func (p *parser) primary() expr {
	tok := p.tok
	switch value, isKeyword := keywords[tok.text]; {
	case tok.kind == valueToken:
		p.advance()
		return constant(tok.value)
	case isKeyword:
		p.advance()
		return constant(value)
	case p.accept("-"):
		if n, ok := number("-" + p.tok.text); ok {
			p.advance()
			return constant(n)
		}
		p.fail(errors.New("a minus sign is supported only before a number"))
	case p.accept("("):
		e := p.expression()
		p.expect(")")
		return e
	case p.accept("env_var"):
		return p.envVar()
	case tok.kind == nameToken:
		p.fail(fmt.Errorf("the name %.40q is not supported; only env_var is", tok.text))
	default:
		p.unexpected()
	}
	return nil
}

func (p *parser) envVar() expr {
	args, sources := p.arguments("env_var", []parameter{{"var", required{}}, {"default", nil}})
	if p.err != nil {
		return nil
	}
	shown := sources[0]
	if strings.IndexAny(shown, `'"`) == 0 {
		if name, source, _ := quoted(shown); source == shown {
			shown = name
		}
	}
	p.template.variables = append(p.template.variables, shown)
	return func(s *scope) (any, error) {
		s.readEnv = true
		return apply(args, func(v []any) (any, error) {
			if s.env != nil {
				if value, ok := s.env(str(v[0])); ok {
					return value, nil
				}
			}
			if v[1] == nil {
				return nil, &UnsetError{Name: shown}
			}
			return v[1], nil
		})(s)
	}
}

// A parameter has a name and a default, which may be required{}.
type parameter struct {
	name     string
	fallback any
}

type required struct{}

// arguments parses an optional argument list and returns, for each parameter,
// its expression and its source text.
func (p *parser) arguments(callee string, params []parameter) (args []expr, sources []string) {
	args, sources = make([]expr, len(params)), make([]string, len(params))
	if p.accept("(") {
		for position := 0; p.err == nil && !p.at(")"); position++ {
			i := position
			if name, ok := p.keyword(); ok {
				i = slices.IndexFunc(params, func(q parameter) bool { return q.name == name })
			}
			if i < 0 || i >= len(params) || args[i] != nil {
				p.fail(fmt.Errorf("%s is given an argument that is not supported", callee))
				break
			}
			start := p.tok.start
			args[i] = p.expression()
			sources[i] = strings.TrimSpace(p.src[start:p.tok.start])
			if !p.accept(",") {
				break
			}
		}
		p.expect(")")
	}
	for i, param := range params {
		if args[i] != nil {
			continue
		}
		if param.fallback == (required{}) {
			p.fail(fmt.Errorf("%s needs the argument %q", callee, param.name))
		}
		args[i] = constant(param.fallback)
	}
	return args, sources
}

// keyword consumes the "name=" of a keyword argument.
func (p *parser) keyword() (string, bool) {
	name, rest := p.tok.text, strings.TrimLeft(p.src[p.pos:], " \t\n")
	if p.tok.kind != nameToken || !strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, "==") {
		return "", false
	}
	p.advance()
	p.advance()
	return name, true
}

func constant(v any) expr { return func(*scope) (any, error) { return v, nil } }

// apply evaluates args in order and hands their values to f. Every value that
// grows passes through here, so this is where size is bounded.
func apply(args []expr, f func([]any) (any, error)) expr {
	return func(s *scope) (any, error) {
		values, size := make([]any, len(args)), 0
		for i, arg := range args {
			v, err := arg(s)
			if err != nil {
				return nil, err
			}
			if size += len(str(v)); size > maxText {
				return nil, errTooLong
			}
			values[i] = v
		}
		if s.work += size; s.work > maxWork {
			return nil, fmt.Errorf("the template handles more than the limit of %d bytes", maxWork)
		}
		return f(values)
	}
}

func concat(parts []expr) expr {
	return apply(parts, func(values []any) (any, error) {
		var b strings.Builder
		for _, v := range values {
			b.WriteString(str(v))
		}
		return b.String(), nil
	})
}

func choose(condition, then, otherwise expr) expr {
	return func(s *scope) (any, error) {
		v, err := condition(s)
		switch {
		case err != nil:
			return nil, err
		case truthy(v):
			return then(s)
		}
		return otherwise(s)
	}
}

// shortCircuit yields left if its truth is decisive, and right otherwise.
func shortCircuit(left, right expr, decisive bool) expr {
	return func(s *scope) (any, error) {
		if v, err := left(s); err != nil || truthy(v) == decisive {
			return v, err
		}
		return right(s)
	}
}
