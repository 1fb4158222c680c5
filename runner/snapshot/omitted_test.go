package snapshot

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatDbtWouldParseIsKeptOrStopsABuild(t *testing.T) {
	const (
		properties = "version: 2\nmodels:\n  - name: profiles\n    columns: [{name: outputs, data_type: int}]\n"
		profile    = "shop:\n  outputs:\n    dev: {type: postgres, password: " + marker + "}\n"
	)
	crowd := layout{"models/z.sql": "-> /nowhere"}
	for i := range maxWarnings {
		crowd[fmt.Sprintf("models/%d/profiles.yml", i)] = profile
	}
	for name, tt := range map[string]struct {
		files layout
		kept  []string
		stops string
	}{
		"properties":              {files: layout{"models/profiles.yml": properties}, kept: []string{"models/profiles.yml"}},
		"as Windows saves them":   {files: layout{"seeds/Profiles.YAML": "\ufeff" + strings.ReplaceAll(properties, "\n", "\r\n")}, kept: []string{"seeds/Profiles.YAML"}},
		"linked properties":       {files: layout{"models/profiles.yml": "-> ../p.yml", "p.yml": properties}, kept: []string{"models/profiles.yml"}},
		"a profile":               {files: layout{"models/profiles.yml": profile, "models/profiles.yml.old.yml": profile}},
		"a linked profile":        {files: layout{"models/profiles.yml": "-> ../p.yml", "p.yml": profile, "models/a.yml": "-> ../profiles.yml", "profiles.yml": profile}},
		"a profile called models": {files: layout{"models/profiles.yml": strings.Replace(profile, "shop", "models", 1)}},
		"both in one file":        {files: layout{"models/profiles.yml": properties + profile}, stops: "models/profiles.yml"},
		"a second document":       {files: layout{"models/profiles.yml": properties + "---\n" + profile}, stops: "models/profiles.yml"},
		"a profile in a comment":  {files: layout{"models/profiles.yml": properties + "# " + strings.ReplaceAll(profile, "\n", "\n# ")}, stops: "models/profiles.yml"},
		"invalid YAML":            {files: layout{"models/profiles.yml": "password: [" + marker}, stops: "models/profiles.yml"},
		"SQL under that name":     {files: layout{"tests/profiles.yml.sql": ""}, stops: "tests/profiles.yml.sql"},
		"a link under that name":  {files: layout{"tests/profiles.yml.sql": "-> ../a.sql", "a.sql": ""}, stops: "tests/profiles.yml.sql"},
		"a hidden folder":         {files: layout{"tests/.wip/deep/a.sql": ""}, stops: "tests/.wip"},
		"a folder like a key":     {files: layout{"models/api.key/a.yml": ""}, stops: "models/api.key"},
		"Python's cache":          {files: layout{"models/__pycache__/a.sql": ""}, stops: "models/__pycache__"},
		"nothing of dbt's":        {files: layout{"models/__pycache__/a.pyc": "", "models/.idea/a.xml": "", "models/.x/.a.sql": "", "models/.x/a.md": ""}},
		"ignored by dbt": {
			files: layout{".dbtignore": "# ours\r\n.wip/\r\n*-checkpoint.sql\r\n", "tests/.wip/a.sql": "", "models/.ipynb_checkpoints/a-checkpoint.sql": ""},
			kept:  []string{".dbtignore"},
		},
		"ignored but for one":     {files: layout{".dbtignore": "*.sql\n!b.sql", "tests/.wip/b.sql": ""}, kept: []string{".dbtignore"}, stops: "tests/.wip"},
		"a link out":              {files: layout{"tests/a.sql": "-> ../../a.sql", "../a.sql": ""}, stops: "tests/a.sql"},
		"a link to another type":  {files: layout{"tests/a.sql": "-> ../a.txt", "a.txt": ""}, stops: "tests/a.sql"},
		"a linked subfolder":      {files: layout{"tests/more": "-> ../../more", "../more/a.sql": ""}},
		"a path that links out":   {files: layout{"macros": "-> ../more", "../more/a.sql": ""}, stops: "macros"},
		"a root file linked out":  {files: layout{"vars.yml": "-> ../vars.yml", "../vars.yml": ""}, stops: "vars.yml"},
		"a hidden path":           {files: layout{projectFile: minimal + "test-paths: [.checks]", ".checks/a.sql": ""}, stops: ".checks"},
		"a path outside":          {files: layout{projectFile: minimal + "test-paths: [../checks]"}, stops: "a resource path of dbt_project.yml"},
		"docs from everywhere":    {files: layout{projectFile: minimal + "docs-paths: [.]", ".github/a.md": ""}},
		"in a package":            {files: layout{"dbt_packages/p/dbt_project.yml": "name: p", "dbt_packages/p/macros/venv/a.sql": ""}, kept: []string{"dbt_packages/p/dbt_project.yml"}, stops: "dbt_packages/p/macros/venv"},
		"among too many warnings": {files: crowd, stops: "models/z.sql"},
	} {
		t.Run(name, func(t *testing.T) {
			snap := take(t, newSource(t, tt.files, Rules{}), true)
			wantPaths(t, snap, tt.kept...)
			if got := append(snap.Omitted, "")[0]; got != tt.stops {
				t.Errorf("omitted are %q, want %q first", snap.Omitted, tt.stops)
			}
			if strings.Contains(fmt.Sprint(snap.Warnings), marker) {
				t.Errorf("a warning quotes a secret: %q", snap.Warnings)
			}
		})
	}
}

func TestAnAllowedFolderInAnotherProjectIsReadButNeverFollowed(t *testing.T) {
	files := layout{"macros": "-> ../other/lib/macros", "../other/lib/macros/m.sql": "", "../private/macros/leak.sql": marker}
	src := newSource(t, files, Rules{AllowDirs: []string{"../other/lib/macros"}})
	wantPaths(t, take(t, src, false), "macros/m.sql")

	lib := filepath.Join(src.Root(), "../other/lib")
	must(t, os.RemoveAll(lib))
	must(t, os.Symlink("../private", lib))
	restarted := src.store.Source(src.Root(), src.rules)
	defer restarted.Close()
	wantPaths(t, take(t, src, false))
	wantPaths(t, take(t, restarted, false))
}

func TestAProjectIsNotReadThroughALinkThatHasReplacedAFolderAboveIt(t *testing.T) {
	outer := newSource(t, layout{"sub/inner/dbt_project.yml": minimal, "../private/inner/dbt_project.yml": minimal}, Rules{})
	inner := outer.store.Source(outer.Root()+"/sub/inner", Rules{})
	defer inner.Close()
	take(t, inner, false)

	must(t, os.RemoveAll(outer.Root()+"/sub"))
	must(t, os.Symlink("../private", outer.Root()+"/sub"))
	for _, src := range []*Source{inner, outer.store.Source(inner.Root(), Rules{})} {
		if _, err := src.Project(); err == nil {
			t.Error("the project outside was read")
		}
	}
}
