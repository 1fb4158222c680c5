// Package statement splits SQL into statements, decides from syntax alone
// whether each only reads, and lists the names through which it could run code.
// What those names mean on a server is not its business.
package statement

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/dbtbox/dbtbox/sandbox/pggate/internal/grammar"
)

// Kind says who answers a statement.
type Kind int

// The kinds. The zero value runs nothing.
const (
	Refused     Kind = iota
	Query            // for the server, once its Uses are cleared
	Transaction      // BEGIN, COMMIT and the like
	SetRowLimit      // SET or RESET dbtbox.row_limit
)

// Statement is one statement of a text.
type Statement struct {
	Kind     Kind
	SQL      string
	Offset   int    // of SQL in the text, in bytes
	Reason   string // Refused: why
	Uses     []Use  // Query: each once, in order of appearance
	Tag      string // Transaction, SetRowLimit: the command tag to answer with
	Opens    bool   // Transaction: a block is open afterwards
	RowLimit uint32 // SetRowLimit
}

// Via is a way in which a name reaches a function.
type Via string

// The ways.
const (
	Call      Via = "call"      // f(x)
	Attribute Via = "attribute" // x.f, which is a column or else f(x)
	Operator  Via = "operator"
	Type      Via = "type" // through a cast, or a domain's check
)

// Use is a name as written. Schema is empty when the search path decides.
type Use struct {
	Via          Via
	Schema, Name string
}

// Split parses text. A *grammar.SyntaxError or ctx's error is returned as such;
// a text that can't be checked comes back as one refused statement.
func Split(ctx context.Context, text string) ([]Statement, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return []Statement{{SQL: text, Reason: "it is not UTF-8 text"}}, nil
	}
	tree, err := grammar.Parse(ctx, text)
	if errors.Is(err, grammar.ErrTooComplex) {
		return []Statement{{SQL: text, Reason: err.Error()}}, nil
	} else if err != nil {
		return nil, err
	}
	var statements []Statement
	for _, raw := range tree.GetStmts() {
		start, end := int(raw.GetStmtLocation()), len(text)
		if n := int(raw.GetStmtLen()); n > 0 {
			end = start + n
		}
		s := Statement{SQL: text[start:end], Offset: start}
		s.classify(raw.GetStmt())
		statements = append(statements, s)
	}
	return statements, nil
}

func (s *Statement) classify(stmt *ast.Node) {
	switch node := stmt.GetNode().(type) {
	case *ast.Node_TransactionStmt:
		s.transaction(node.TransactionStmt)
	case *ast.Node_VariableSetStmt:
		s.set(node.VariableSetStmt)
	case *ast.Node_SelectStmt, *ast.Node_ExplainStmt, *ast.Node_VariableShowStmt:
		w := walker{seen: map[Use]bool{}}
		w.walk(stmt.ProtoReflect(), 0)
		if s.Reason = w.reason; s.Reason == "" {
			s.Kind, s.Uses = Query, w.uses
		}
	default:
		s.Reason = "only SELECT, VALUES, TABLE, SHOW and plain EXPLAIN may run"
	}
}

func (s *Statement) transaction(node *ast.TransactionStmt) {
	s.Kind = Transaction
	switch node.GetKind() {
	case ast.TransactionStmtKind_TRANS_STMT_BEGIN, ast.TransactionStmtKind_TRANS_STMT_START:
		s.Tag, s.Opens = "BEGIN", true
	case ast.TransactionStmtKind_TRANS_STMT_COMMIT:
		s.Tag, s.Opens = "COMMIT", node.GetChain()
	case ast.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		s.Tag, s.Opens = "ROLLBACK", node.GetChain()
	case ast.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		s.Tag, s.Opens = "SAVEPOINT", true
	case ast.TransactionStmtKind_TRANS_STMT_RELEASE:
		s.Tag, s.Opens = "RELEASE", true
	case ast.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		s.Tag, s.Opens = "ROLLBACK", true
	default:
		s.Kind, s.Reason = Refused, "prepared transactions outlive the job"
	}
}

func (s *Statement) set(node *ast.VariableSetStmt) {
	if node.GetName() != "dbtbox.row_limit" {
		s.Reason = "settings can't be changed"
		return
	}
	if node.GetKind() == ast.VariableSetKind_VAR_RESET {
		s.Kind, s.Tag = SetRowLimit, "RESET"
		return
	}
	if args := node.GetArgs(); len(args) == 1 {
		value := args[0].GetAConst().GetIval()
		if n := value.GetIval(); value != nil && n >= 0 {
			s.Kind, s.Tag, s.RowLimit = SetRowLimit, "SET", uint32(n)
			return
		}
	}
	s.Reason = "dbtbox.row_limit takes a whole number from 0 to 2147483647"
}
