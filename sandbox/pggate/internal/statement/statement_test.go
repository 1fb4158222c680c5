package statement

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/sandbox/pggate/internal/grammar"
)

func TestSplitKeepsEachStatementsTextAndNamesApart(t *testing.T) {
	got, err := Split(t.Context(), `select S.F('é;'), x.y; select 1 into t; select f()::"T"; commit`)
	want := []Statement{
		{Kind: Query, SQL: "select S.F('é;'), x.y", Uses: []Use{{Call, "s", "f"}, {Attribute, "", "y"}}},
		{Kind: Refused, SQL: "select 1 into t", Offset: 24, Reason: "SELECT INTO creates a table"},
		{Kind: Query, SQL: `select f()::"T"`, Offset: 41, Uses: []Use{{Call, "", "f"}, {Type, "", "T"}}},
		{Kind: Transaction, SQL: "commit", Offset: 58, Tag: "COMMIT"},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

// FuzzSplit checks that what is sent on as a query is, read alone, that same one query.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{
		"select 1; delete from t", `select e'\';', $a$;$a$ /* ; */ -- ;` + "\n; table t", "explain (verbose) select (x).f::t[]",
		"with d as (delete from t) select 'é' union select f(1)", "set dbtbox.row_limit = 1; begin", "select json_table('1', '$' columns (a int))",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		statements, err := Split(t.Context(), text)
		if _, syntax := errors.AsType[*grammar.SyntaxError](err); err != nil && !syntax {
			t.Fatal(err)
		}
		for _, s := range statements {
			if !strings.HasPrefix(text[s.Offset:], s.SQL) || (s.Kind == Refused) != (s.Reason != "") {
				t.Fatalf("inconsistent: %+v", s)
			}
			if s.Kind != Query {
				continue
			}
			alone, err := Split(t.Context(), s.SQL)
			if err != nil || len(alone) != 1 || alone[0].Kind != Query || !slices.Equal(alone[0].Uses, s.Uses) {
				t.Fatalf("%+v reads alone as %+v, %v", s, alone, err)
			}
		}
	})
}
