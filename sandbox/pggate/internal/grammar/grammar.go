// Package grammar parses SQL with oliphant, a port of PostgreSQL's parser to Go,
// and keeps a hostile text from exhausting it. It knows nothing of what a statement may do.
package grammar

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
	"github.com/sqlc-dev/oliphant/parser"
)

// ErrTooComplex means that the text would take the parser too much stack, memory or time.
var ErrTooComplex = errors.New("it is too large or too deeply nested to check")

// SyntaxError is the parser's rejection of a text.
type SyntaxError struct {
	Message  string
	Position int // in characters, from 1; 0 when unknown
}

func (e *SyntaxError) Error() string { return e.Message }

// Parse returns the tree of sql, which must be UTF-8 and hold no NUL.
func Parse(ctx context.Context, sql string) (*ast.ParseResult, error) {
	return withTokens(ctx, sql, func(tokens []token) (*ast.ParseResult, error) {
		cost := measure(tokens, len(sql))
		if cost > maxCost {
			return nil, ErrTooComplex
		}
		tree, err := parser.ParseToTree(sql)
		if e, ok := errors.AsType[*parser.Error](err); ok {
			return nil, innermost(e, sql, tokens, min(maxCost/max(cost, 1), maxTries))
		}
		return tree, err
	})
}

// maxTries is how many subqueries deep a syntax error is followed.
const maxTries = 8

// innermost finds the cause of an error at the start of a subquery, which is where the parser
// reports any error inside one. It parses the subquery alone, at most tries times.
func innermost(e *parser.Error, sql string, tokens []token, tries int) *SyntaxError {
	found := &SyntaxError{e.Message, e.Cursorpos}
	position, offset := 1, 0 // of tokens[i], in characters and in bytes
	for i := 1; i < len(tokens) && tries > 0; i++ {
		position += utf8.RuneCountInString(sql[offset:tokens[i].start])
		offset = int(tokens[i].start)
		if position != found.Position || tokens[i-1].kind != '(' || !startsQuery(tokens[i].kind) {
			continue
		}
		tries--
		start := int(tokens[i-1].start)
		_, err := parser.ParseToTree(sql[start:closing(tokens[i-1:], len(sql))])
		if e, ok := errors.AsType[*parser.Error](err); ok && e.Cursorpos > 0 {
			found = &SyntaxError{e.Message, position - utf8.RuneCountInString(sql[start:offset]) + e.Cursorpos - 1}
		}
	}
	return found
}

// closing returns the offset past the parenthesis that closes the first token, or else end.
func closing(tokens []token, end int) int {
	depth := 0
	for _, t := range tokens {
		switch t.kind {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return int(t.start) + 1
			}
		}
	}
	return end
}

// mayEndTransaction spares most texts a scan, and with it the limit on their size.
var mayEndTransaction = regexp.MustCompile(`(?is)(^|[;\r\n]|\*/)[\s\v]*(commit|end|rollback|abort|prepare)\b.*;[\s\v]*\S`)

// GoesOnAfterTransaction reports whether a statement of sql follows one that ends a transaction.
func GoesOnAfterTransaction(ctx context.Context, sql string) (bool, error) {
	if !mayEndTransaction.MatchString(sql) {
		return false, nil
	}
	return withTokens(ctx, sql, func(tokens []token) (bool, error) {
		first, ended := ast.Token(';'), false // the statement's first token, once it has one
		for _, t := range tokens {
			switch {
			case t.kind == ';':
				first = ';'
			case first == ';' && ended:
				return true, nil
			case first == ';':
				first = t.kind
				ended = first == ast.Token_COMMIT || first == ast.Token_END_P || first == ast.Token_ROLLBACK || first == ast.Token_ABORT_P
			case first == ast.Token_ROLLBACK && t.kind == ast.Token_TO:
				ended = false
			case first == ast.Token_PREPARE && t.kind == ast.Token_TRANSACTION:
				ended = true
			}
		}
		return false, nil
	})
}

// turn lets the process work on one text at a time, which bounds its memory.
var turn = make(chan struct{}, 1)

// withTokens runs work on the tokens of sql. The parser can't be interrupted, but the caller may leave early.
func withTokens[T any](ctx context.Context, sql string, work func([]token) (T, error)) (T, error) {
	var none, result T
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if r := recover(); r != nil {
				done <- fmt.Errorf("the SQL parser failed: %v", r)
			}
			<-turn
		}()
		tokens, err := scan(sql)
		if err == nil {
			result, err = work(tokens)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// A token's kind is the character itself, if it is punctuation.
type token struct {
	kind  ast.Token
	start int32 // in bytes
}

// scan returns the tokens of sql, less its comments.
func scan(sql string) ([]token, error) {
	if len(sql) > maxBytes {
		return nil, ErrTooComplex
	}
	scanned, err := oliphant.Scan(sql)
	if e, ok := errors.AsType[*parser.Error](err); ok {
		return nil, &SyntaxError{e.Message, e.Cursorpos}
	}
	tokens := make([]token, 0, len(scanned.GetTokens()))
	for _, t := range scanned.GetTokens() {
		if kind := t.GetToken(); kind != ast.Token_SQL_COMMENT && kind != ast.Token_C_COMMENT {
			tokens = append(tokens, token{kind, t.GetStart()})
		}
	}
	return tokens, err
}
