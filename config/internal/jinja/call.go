package jinja

import (
	"slices"
	"strings"
)

// A builtin is a filter, a test or a method. Its run gets the value that it is applied to, then
// one value for each parameter.
type builtin struct {
	parameters []parameter
	variadic   bool // it takes any number of unnamed arguments instead
	run        func([]any) (any, error)
}

// A parameter has a name and a default, which may be required{}.
type parameter struct {
	name     string
	fallback any
}

type required struct{}

// An argument is one of a call's, with its name if it has one.
type argument struct {
	name, source string
	value        expr
}

// call parses the name and the arguments of one of a table's builtins, which is applied to subject.
func (p *parser) call(kind string, table map[string]builtin, subject expr) expr {
	name := p.name()
	b, ok := table[name]
	if !ok || kind != "method" && p.at(".") {
		p.fail(unsupported("the %s %.40q", kind, name))
	}
	callee, given := "the "+kind+" "+name, p.arguments()
	if !b.variadic {
		given = p.bind(callee, b.parameters, given)
	}
	args := []expr{subject}
	for _, arg := range given {
		if b.variadic && arg.name != "" {
			p.refuse("a named argument of %s", callee)
		}
		args = append(args, arg.value)
	}
	return apply(args, func(v []any) (any, error) {
		result, err := b.run(v)
		return result, describe(err, callee, v)
	})
}

// arguments parses a list of arguments, if there is one.
func (p *parser) arguments() (all []argument) {
	if !p.accept("(") {
		return nil
	}
	p.items(")", func() {
		var arg argument
		if p.at("*") || p.at("**") {
			p.fail(unsupported("an argument with a star"))
		}
		if p.tok.kind == nameToken && p.peek("=") {
			arg.name = p.name()
			p.advance()
		}
		start := p.tok.start
		arg.value = p.expression()
		arg.source = strings.TrimSpace(p.src[start:p.tok.start])
		all = append(all, arg)
	})
	return all
}

// bind returns an argument for each parameter.
func (p *parser) bind(callee string, params []parameter, given []argument) []argument {
	bound, set := make([]argument, len(params)), make([]bool, len(params))
	for i, arg := range given {
		if arg.name != "" {
			i = slices.IndexFunc(params, func(q parameter) bool { return q.name == arg.name })
		}
		if i < 0 || i >= len(params) || set[i] {
			p.refuse("an argument of %s", callee)
			continue
		}
		bound[i], set[i] = arg, true
	}
	for i, param := range params {
		if set[i] {
			continue
		}
		if param.fallback == (required{}) {
			p.refuse("%s without the argument %q", callee, param.name)
		}
		bound[i].value = constant(param.fallback)
	}
	return bound
}
