package jinja

import (
	"cmp"
	"slices"
)

// parser has one method for each level of Jinja's precedence, loosest first.
type parser struct {
	lexer
	variables []string // that env_var is asked for
	locals    []string // that {% set %} has named so far
	// refusal is the first thing that is not supported. Parsing goes on, since a text that turns out
	// not to be Jinja at all may be a password.
	refusal error
}

func (p *parser) refuse(format string, args ...any) {
	p.refusal = cmp.Or(p.refusal, unsupported(format, args...))
}

// bareTuple parses all of a tag's expression.
func (p *parser) bareTuple() expr {
	e := p.expression()
	if p.at(",") {
		p.fail(unsupported("a tuple without brackets"))
	}
	return e
}

func (p *parser) expression() expr {
	e := p.or()
	for p.accept("if") {
		condition, otherwise := p.or(), dynamic(constant(undefined{}))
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
		return negate(p.not())
	}
	return p.comparison()
}

func (p *parser) comparison() expr {
	e := p.sum()
	for n := 0; slices.ContainsFunc([]string{"==", "!=", "<", "<=", ">", ">=", "in", "not"}, p.at); n++ {
		if n > 0 {
			p.refuse("a chain of comparisons")
		}
		negated := p.accept("not")
		if negated && !p.at("in") {
			p.unexpected()
		}
		if e = p.binary(e, p.sum); negated {
			e = negate(e)
		}
	}
	return e
}

func (p *parser) sum() expr { return p.leftToRight(p.concatenation, "+", "-") }

func (p *parser) concatenation() expr { return p.leftToRight(p.product, "~") }

func (p *parser) product() expr { return p.leftToRight(p.filtered, "*", "/", "//", "%", "**") }

func (p *parser) leftToRight(operand func() expr, symbols ...string) expr {
	e := operand()
	for slices.ContainsFunc(symbols, p.at) {
		e = p.binary(e, operand)
	}
	return e
}

// binary parses an operator and its right side.
func (p *parser) binary(left expr, operand func() expr) expr {
	symbol := p.tok.text
	run, ok := operators[symbol]
	if !ok {
		p.refuse("the operator %s", symbol)
	}
	p.advance()
	return apply([]expr{left, operand()}, func(v []any) (any, error) {
		result, err := run(unmark(v[0]), unmark(v[1]))
		return result, describe(err, "the operator "+symbol, v)
	})
}

func (p *parser) filtered() expr {
	e := p.signed()
	for {
		switch {
		case p.accept("|"):
			e = p.call("filter", filters, e)
		case p.accept("is"):
			negated := p.accept("not")
			if e = p.call("test", tests, e); negated {
				e = negate(e)
			}
		case p.at("("):
			p.fail(unsupported("a call of a filter's result"))
		default:
			return e
		}
	}
}

func (p *parser) signed() expr {
	for symbol, sign := range map[string]int{"-": -1, "+": 1} {
		if p.accept(symbol) {
			return apply([]expr{p.signed()}, func(v []any) (any, error) {
				result, err := multiply(v[0], sign)
				return result, describe(err, "a sign", v)
			})
		}
	}
	return p.postfix(p.primary())
}

func (p *parser) postfix(e expr) expr {
	for {
		switch {
		case p.accept("["):
			e = p.subscript(e)
		case p.at("("):
			p.refuse("a call of a value")
			p.arguments()
		case !p.accept("."):
			return e
		case p.tok.kind == valueToken:
			p.fail(unsupported("a number after a dot"))
		case p.peek("("):
			e = dynamic(p.call("method", methods, e))
		default:
			e = apply([]expr{e, constant(p.name())}, attribute)
		}
	}
}

func (p *parser) subscript(e expr) expr {
	bound := func() expr {
		if p.at(":") || p.at("]") {
			return constant(nil)
		}
		return p.expression()
	}
	args, run := []expr{e, bound()}, item
	if p.accept(":") {
		args, run = append(args, bound()), slice
	}
	if p.at(":") || p.at(",") {
		p.fail(unsupported("a subscript with a step or a comma"))
	}
	p.expect("]")
	return apply(args, run)
}

var keywords = map[string]any{
	"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil,
}

func (p *parser) primary() expr {
	switch {
	case p.tok.kind == valueToken:
		return constant(p.value())
	case p.tok.kind == nameToken:
		return p.named()
	case p.accept("("):
		return p.bracketed()
	case p.accept("["):
		return apply(p.expressions("]"), func(v []any) (any, error) { return v, nil })
	case p.accept("{"):
		var pairs []expr
		p.items("}", func() {
			pairs = append(pairs, p.expression())
			p.expect(":")
			pairs = append(pairs, p.expression())
		})
		return apply(pairs, mapping)
	}
	p.unexpected()
	return nil
}

// value parses a number, or strings that stand side by side.
func (p *parser) value() any {
	v := p.tok.value
	p.advance()
	for isText(v) && isText(p.tok.value) {
		v = str(v) + str(p.tok.value)
		p.advance()
	}
	return v
}

func (p *parser) named() expr {
	name := p.name()
	if value, ok := keywords[name]; ok {
		return constant(value)
	}
	if f, ok := functions[name]; ok && p.at("(") {
		return dynamic(p.function(name, f))
	}
	if !slices.Contains(p.locals, name) {
		p.refuse("the name %.40q", name)
	}
	return dynamic(local(name))
}

// bracketed parses what follows an opening bracket: an expression or a tuple.
func (p *parser) bracketed() expr {
	var items []expr
	if !p.at(")") {
		if items = []expr{p.expression()}; !p.accept(",") {
			p.expect(")")
			return items[0]
		}
	}
	return apply(append(items, p.expressions(")")...), func(v []any) (any, error) { return tuple(v), nil })
}

func (p *parser) expressions(end string) (all []expr) {
	p.items(end, func() { all = append(all, p.expression()) })
	return all
}

// peek reports whether the token after this one is the given symbol.
func (p *parser) peek(symbol string) bool {
	ahead := p.lexer
	ahead.advance()
	return ahead.at(symbol)
}
