package grammar

import (
	"errors"
	"strings"
	"testing"
)

func nest(before, middle, after string, times int) string {
	return strings.Repeat(before, times) + middle + strings.Repeat(after, times)
}

// Unchecked, each of these would take seconds or far longer, or hundreds of megabytes of stack or heap.
func TestATextThatWouldExhaustTheParserIsRefused(t *testing.T) {
	for _, sql := range []string{
		strings.Repeat(" ", maxBytes+1),
		"select " + nest("a,", "1", "", maxTokens/2),
		"select " + nest("(", "1", ")", 20_000),
		"select " + nest("f(1,", "1", ")", 20_000),
		"select array" + nest("[", "1", "]", 20_000),
		"select " + nest("not ", "a", "", 20_000),
		"select " + nest("- ", "a", "", 20_000),
		"select " + nest("case when a then ", "1", " end", 20_000),
		"select from " + nest("a join ", "a", " on b", 20_000),
		nest("create function f() begin atomic select 1, 2;", "", "end;", 20_000),
		"select " + nest("substring(", "a", ", 1)", 60),
		"select " + nest("overlay /* */ (", "a", ", 1)", 60),
		"select " + nest("json_object(", "a", ")", 60),
		"select " + nest("((select ", "1", ") + 1)", 60),
		"select " + nest("(values (", "1", ") + 1)", 60),
		"select " + nest("((select 1) + 1),", "1", "", 50_000),
		"select " + nest("a in ((select ", "1", "), 1)", 60),
		"select from " + nest("((select from ", "a", ") a join b on c)", 60),
	} {
		if _, err := Parse(t.Context(), sql); !errors.Is(err, ErrTooComplex) {
			t.Errorf("%.50s: %v", sql, err)
		}
	}
}

func TestLargeOrdinarySQLIsParsed(t *testing.T) {
	for _, sql := range []string{
		"select " + nest("coalesce(a.b, 1) as x,\n", "1", "", 1<<20/23),
		"select * from (values " + nest("(-1, 'a'::text, null),", "(1)", "", 30_000) + ") v",
		"select case " + nest("when a.b = 1 then 'x' ", "end", "", 20_000),
		"select " + nest("(select ", "1", ")", 200),
		"select " + nest("substring(", "a", ", 1)", 8),
		"select from " + nest("(", "(select 1)", " union (select 2))", 100) + " u",
		"select " + nest("substring(a, 1, 2), (select 1),", "1", "", 3000),
		"select '" + strings.Repeat("(", 1<<20) + "'",
	} {
		if _, err := Parse(t.Context(), sql); err != nil {
			t.Errorf("%.50s: %v", sql, err)
		}
	}
}

func TestASyntaxErrorIsPlacedWhereTheServerPlacesIt(t *testing.T) {
	for _, marked := range []string{
		"select 'é' from ^from",
		"select 'é' from ( /* é */ select 1 from ^from) x",
		"with a as (select (select 'é' where 1 in (select 1 +^))) table a",
		"select ((select 1 from ^from))",
		"select coalesce(^select 1)",
		"select ^'unended",
	} {
		before, after, _ := strings.Cut(marked, "^")
		_, err := Parse(t.Context(), before+after)
		if e, ok := errors.AsType[*SyntaxError](err); !ok || e.Position != len([]rune(before))+1 {
			t.Errorf("%s: %#v", marked, err)
		}
	}
}

func TestStatementsAfterATransactionsEndAreFound(t *testing.T) {
	for sql, want := range map[string]bool{
		"commit; select 1":                             true,
		"select 1;/* x */END -- y\n;select 2":          true,
		"-- x\rabort and chain;;select 1":              true,
		"rollback; select 1":                           true,
		"prepare transaction 'x'; select 1":            true,
		"begin; select 1; commit; -- done":             false,
		"rollback to a; select 1":                      false,
		"prepare p as select 1; execute p":             false,
		"select case when a then 1\nend; select 2":     false,
		"select '; commit; x', $$;\nend; y$$; table t": false,
	} {
		if got, err := GoesOnAfterTransaction(t.Context(), sql); got != want || err != nil {
			t.Errorf("%q: %t, %v", sql, got, err)
		}
	}
}
