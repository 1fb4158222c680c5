package main

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func surfaceOfFiles(t *testing.T, files map[string]string) surface {
	t.Helper()
	tree := fstest.MapFS{"go.mod": {Data: []byte("module m\ngo 1.26\n")}}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	s, err := surfaceOf(dir)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOnlyFieldsMayBeAddedToThePublicSurface(t *testing.T) {
	released := surfaceOfFiles(t, map[string]string{"a/a.go": `package a; type T struct{}; type I interface{ sealed() }`})
	today := surfaceOfFiles(t, map[string]string{
		"a/a.go": `package a
			type T struct{ Field int; inner }
			type I interface{ sealed(); More() }
			type inner struct{ PromotedField int }
			func (inner) Promoted() {}
			func (T) ByValue() {}
			func (*T) ByPointer() {}
			func (T) private() {}
			const Name = 1`,
		"a/internal/b/b.go": `package b; const Hidden = 1`,
		"cmd/c/main.go":     `package main; func main() {}; const Hidden = 1`,
		"empty/e.go":        `package empty`,
		"test/quiet/q.go":   `package quiet`,
		"test/loud/l.go":    `package loud; var Helper int`,
		"tests/t_test.go":   `package tests`,
	})
	want := []string{
		"m/a.I.More: added", "m/a.Name: added", "m/a.T.ByPointer: added", "m/a.T.ByValue: added", "m/a.T.Promoted: added",
		"package m/empty: added", "m/test/loud.Helper: added",
	}
	if diff := cmp.Diff(want, growth(released, today)); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAPackageThatOfferedNothingMayBeRemoved(t *testing.T) {
	released := surface{"m/a": {names: []string{"T"}}, "m/suite": {}}
	report := "- ./b.F: removed\n- package m/a: removed\n- package m/suite: removed\n- package m/cmd/demo: removed\n"
	if diff := cmp.Diff([]string{"./b.F: removed", "package m/a: removed"}, breaks(report, released)); diff != "" {
		t.Error(diff)
	}
}
