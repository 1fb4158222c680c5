package grammar

import (
	"math"

	"github.com/sqlc-dev/oliphant/ast"
)

// The parser descends recursively, backtracks, and sets no limit on either. In Go a stack
// that overflows ends the process, so a text is judged by its tokens before it is parsed.
const (
	maxBytes   = 2 << 20
	maxTokens  = 600_000 // room for 1 MiB of ordinary SQL
	maxNesting = 10_000  // as in PostgreSQL's own parser
	maxCost    = 4 * maxTokens
)

// A group is the text within a pair of brackets, or outside them all.
type group struct {
	passes  int // how many times the parser may read each of its tokens
	nesting int // at its start
}

// measure returns an upper bound on the parser's work for a text of size bytes, counted in
// tokens read. It is more than maxCost if the tokens are too many or nest too deeply.
func measure(tokens []token, size int) (cost int) {
	if len(tokens) > maxTokens {
		return math.MaxInt
	}
	var (
		outer   []group
		current = group{passes: 1}
		deepest int // a syntax error fails a try in each group around it
		nesting int // tokens that may each have opened a level that is still open
		bodies  int // BEGIN ATOMIC, which nests without brackets and holds lists
		runEnd  int // the index past the latest run of opening parentheses
		queryAt int // runEnd, if a query starts there
		perTry  int // the passes at the start of that run
	)
	for i, t := range tokens {
		switch t.kind {
		case '(', '[':
			outer = append(outer, current)
			nesting++
			current.nesting = nesting
			once := current.passes
			if i >= runEnd {
				for runEnd = i + 1; runEnd < len(tokens) && tokens[runEnd].kind == '('; {
					runEnd++
				}
				if i > 0 && hasTwoForms(tokens[i-1].kind) {
					current.passes *= 2
				}
				perTry = current.passes
				if runEnd < len(tokens) && startsQuery(tokens[runEnd].kind) {
					queryAt = runEnd
				}
			}
			switch {
			case i+1 < queryAt: // "((select" is tried as a query, and then as an expression or a join
				current.passes += perTry
			case i+1 == queryAt && tokens[queryAt].kind == ast.Token_VALUES: // and "(values (" as a call
				current.passes *= 2
			}
			// A try that fails counts the text's characters, to place its error, and unwinds the stack.
			failure := size/1024 + nesting/64
			cost += (current.passes-once)*failure + (runEnd-i)*current.passes // with the look ahead
			if deep := min(len(outer)*current.passes, maxCost); deep > deepest {
				cost += (deep - deepest) * failure
				deepest = deep
			}
		case ')', ']':
			if n := len(outer); n > 0 {
				nesting = current.nesting - 1
				current, outer = outer[n-1], outer[:n-1]
			}
		case ',', ';':
			nesting = current.nesting
		case ast.Token_ATOMIC:
			bodies++
		case ast.Token_IDENT, ast.Token_ICONST, ast.Token_FCONST, ast.Token_SCONST, '.', '=', '<', '>',
			ast.Token_AND, ast.Token_OR, ast.Token_WHEN, ast.Token_THEN: // any number of these leave the parser as deep as a few do
		default:
			nesting++
		}
		if cost += current.passes; cost > maxCost || nesting+bodies > maxNesting {
			return math.MaxInt
		}
	}
	return cost
}

// hasTwoForms reports whether a function's arguments are tried in a syntax of its own, and then as a list.
func hasTwoForms(kind ast.Token) bool {
	return kind == ast.Token_SUBSTRING || kind == ast.Token_OVERLAY || kind == ast.Token_JSON_OBJECT
}

func startsQuery(kind ast.Token) bool {
	return kind == ast.Token_SELECT || kind == ast.Token_VALUES || kind == ast.Token_TABLE || kind == ast.Token_WITH
}
