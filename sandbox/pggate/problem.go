package pggate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// A problem is an error whose every word the client may see.
type problem struct{ pgproto3.ErrorResponse }

func (p *problem) Error() string { return p.Message }

func newProblem(sqlState, message string) *problem {
	return &problem{pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: sqlState, Message: message}}
}

func refusal(reason, sql string) *problem {
	message := "dbtbox refused this statement in a read-only job: " + reason
	if sql != "" {
		message += ": " + excerpt(sql)
	}
	return newProblem("25006", message)
}

// excerpt returns the start of sql as one printable line, less the comment that dbt puts first.
func excerpt(sql string) string {
	const length = 200
	sql = strings.TrimSpace(sql)
	if strings.HasPrefix(sql, "/*") {
		if _, rest, ok := strings.Cut(sql, "*/"); ok {
			sql = strings.TrimSpace(rest)
		}
	}
	var line []rune
	for word := range strings.FieldsFuncSeq(sql, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		line = append(append(line, ' '), []rune(word)...)
		if len(line) > length {
			return string(line[1:length]) + "…"
		}
	}
	return strings.TrimSpace(string(line))
}

// unavailable records cause, which may name the host or a file, and returns
// what the client may know of it. A failure that follows from ctx's end is no fault.
func (g *Gateway) unavailable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	g.record(fmt.Errorf("%w: %w", ErrUnavailable, cause))
	message := "dbtbox could not connect to the Postgres server, or lost its connection"
	if e, ok := errors.AsType[*pgconn.PgError](cause); ok {
		message = "the Postgres server turned dbtbox's login away (SQLSTATE " + e.Code + ")"
	}
	return newProblem("08006", message+"; `dbtbox doctor` shows the cause")
}

func (g *Gateway) exceeded(what string) *problem {
	g.record(fmt.Errorf("%w: %s", ErrLimit, what))
	return newProblem("54000", "dbtbox stopped at a limit: "+what)
}

func (g *Gateway) timedOut() *problem {
	what := fmt.Sprintf("it ran longer than %s; narrow the query or raise the timeout", g.policy.StatementTimeout)
	g.record(fmt.Errorf("%w: %s", ErrTimeout, what))
	return newProblem("57014", "dbtbox stopped this statement: "+what)
}
