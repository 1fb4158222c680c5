package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestProjectRendersItsSettings(t *testing.T) {
	src := newSource(t, layout{projectFile: `name: shop
profile: "{{ env_var('PROFILE') }}"
target-path: "out/{{ target.name }}"
model-paths: &paths [sql/]
macro-paths: *paths
test-paths:
`}, Rules{Env: func(name string) (string, bool) { return "ci", name == "PROFILE" }})
	p, err := src.Project()
	must(t, err)
	got := strings.Join([]string{p.Name, p.Profile, p.TargetPath, p.PackagesPath, p.ModelPaths[0], p.MacroPaths[0], p.TestPaths[0]}, " ")
	if want := "shop ci target dbt_packages sql sql tests"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABadProjectFileIsNamedWithItsLine(t *testing.T) {
	for _, tt := range []struct {
		content, message string
		line             int
	}{
		{"name: a\nb: c\n  d: e\n", "not valid YAML", 3},
		{"name: a\r\n# ü\r\n# caf\xe9\r\n", "0xe9 is not UTF-8", 3},
		{"n\x00a\x00m\x00e\x00:\x00", "UTF-16", 1},
		{"", "must hold settings", 1},
		{"name: a\nmodel-paths: models\n", "`model-paths`: it must be a list", 2},
		{"name: a\nprofile: {{ x }}\n", "quotes", 2},
		{"name: a\nmodel-paths:\n  - \"{{ env_var('UNSET') }}\"\n", "UNSET", 3},
		{strings.Repeat("#", maxYAML+1), "larger than", 0},
		{fifo, "regular file", 0},
		{"-> profiles.yml", "regular file", 0},
	} {
		src := newSource(t, layout{projectFile: tt.content, "profiles.yml": "name: " + marker}, Rules{})
		_, err := src.Capture(t.Context(), false)
		fault, ok := errors.AsType[*ProjectError](err)
		if !ok || fault.File != projectFile || fault.Line != tt.line || !strings.Contains(err.Error(), tt.message) {
			t.Errorf("%.40q: got %v, want %q at line %d", tt.content, err, tt.message, tt.line)
		}
	}
}

func TestAMissingProjectIsNotExist(t *testing.T) {
	src := newSource(t, nil, Rules{})
	for _, gone := range []string{filepath.Join(src.Root(), projectFile), src.Root()} {
		must(t, os.Remove(gone))
		_, err := src.Project()
		if _, ok := errors.AsType[*ProjectError](err); !ok || !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), src.Root()) {
			t.Errorf("got %v", err)
		}
	}
}
