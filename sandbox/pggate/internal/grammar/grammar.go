// Package grammar runs PostgreSQL's own parser, as go-pgquery builds it for
// WebAssembly. It knows nothing of what a statement may do.
//
// It hosts the module itself, because go-pgquery's wrapper compiles it in every
// process (about 270 MB and seconds), sets no memory limit, lends it our stdout,
// and reuses its memory after a trap.
package grammar

import (
	"context"
	"errors"
	"fmt"
)

// ErrTooComplex means that the text outgrew the parser's stack or memory.
var ErrTooComplex = errors.New("it is too large or too deeply nested to check")

// SyntaxError is the parser's rejection of a text.
type SyntaxError struct {
	Message  string
	Position int // in characters, from 1; 0 when unknown
}

func (e *SyntaxError) Error() string { return e.Message }

// keepBelow is the memory past which an instance is dropped after use, since
// WebAssembly memory never shrinks.
const keepBelow = 16 << 20

// One instance serves the process, which bounds memory. Whoever holds turn owns it.
var (
	turn    = make(chan struct{}, 1)
	current *instance
)

// Parse returns libpg_query's JSON tree for sql, which must hold no NUL.
func Parse(ctx context.Context, sql string) ([]byte, error) {
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	type result struct {
		tree []byte
		err  error
	}
	// The caller may leave early. Making the module itself interruptible would slow every parse.
	done := make(chan result, 1)
	go func() {
		defer func() { <-turn }()
		tree, err := parse(context.WithoutCancel(ctx), sql)
		done <- result{tree, err}
	}()
	select {
	case r := <-done:
		return r.tree, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func parse(ctx context.Context, sql string) (tree []byte, err error) {
	if current == nil {
		e, err := sharedEngine()
		if err == nil {
			current, err = e.instantiate(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("start the SQL parser: %w", err)
		}
	}
	tree, err = current.parse(ctx, sql)
	if errors.Is(err, ErrTooComplex) || current.parser.Memory().Size() > keepBelow {
		current.close(ctx)
		current = nil
	}
	return tree, err
}
