package grammar

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestTheParserRecoversFromEachKindOfFailure(t *testing.T) {
	want, err := Parse(t.Context(), "select 1")
	if err != nil || !strings.Contains(string(want), `"SelectStmt"`) {
		t.Fatalf("%s, %v", want, err)
	}
	for sql, cause := range map[string]string{
		"select from from":                           "syntax error",
		"select " + strings.Repeat("1+", 5000) + "1": ErrTooComplex.Error(),
		strings.Repeat(" ", memoryPages<<16):         ErrTooComplex.Error(),
	} {
		if _, err := Parse(t.Context(), sql); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20s: %v, want %s", sql, err, cause)
		}
		if got, err := Parse(t.Context(), "select 1"); err != nil || string(got) != string(want) {
			t.Errorf("after %.20s: %s, %v", sql, got, err)
		}
	}
}

func TestOnlyPrecompileFillsTheCache(t *testing.T) {
	dir := t.TempDir()
	if _, err := loadPrecompiled(t.Context(), dir); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("from an empty cache: %v", err)
	}
	if err := Precompile(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	e, err := loadPrecompiled(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = e.runtime.Close(t.Context()) }()
	in, err := e.instantiate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	const sql = "with a as (select 'é') select f(x.y) from a"
	got, err := in.parse(t.Context(), sql)
	if want, _ := Parse(t.Context(), sql); err != nil || string(got) != string(want) {
		t.Errorf("compiled: %s, %v\ninterpreted: %s", got, err, want)
	}
	in.close(t.Context())

	// Sizes that would take the interpreter seconds.
	for _, tc := range []struct {
		item  string
		bytes int
		want  error
	}{{"coalesce(a.b, 1) as x,\n", 1 << 20, nil}, {"a,", 2 << 20, ErrTooComplex}, {"1+", 200_000, ErrTooComplex}} {
		if in, err = e.instantiate(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := in.parse(t.Context(), "select "+strings.Repeat(tc.item, tc.bytes/len(tc.item))+"1"); !errors.Is(err, tc.want) {
			t.Errorf("%d bytes of %q: %v, want %v", tc.bytes, tc.item, err, tc.want)
		}
		in.close(t.Context())
	}
}
