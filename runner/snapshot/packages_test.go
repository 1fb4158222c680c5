package snapshot

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const needsShared = "packages:\n  - local: ../shared\n"

func TestPackagesAreReadByTheirOwnProjectFile(t *testing.T) {
	snap := take(t, newSource(t, layout{
		projectFile: minimal + "packages-install-path: .deps\n", "packages.yml": needsShared,
		".deps/utils/dbt_project.yml": "name: utils\nmacro-paths: [lib, ../../private]\n",
		".deps/utils/lib/m.sql":       "", ".deps/utils/macros/unused.sql": "", ".deps/utils/integration_tests/a.csv": "",
		".deps/shared": "-> ../../shared", "../shared/dbt_project.yml": "name: shared", "../shared/models/a.sql": "select 1",
		"../shared/models/profiles.yml": marker, "private/a.sql": marker, ".deps/junk/a.sql": marker,
	}, Rules{AllowDirs: []string{"../shared"}}), true)
	wantPaths(t, snap, "packages.yml", ".deps/utils/dbt_project.yml", ".deps/utils/lib/m.sql",
		".deps/shared/dbt_project.yml", ".deps/shared/models/a.sql")
}

func TestAPackageThatHoldsTheProjectDoesNotLoop(t *testing.T) {
	snap := take(t, newSource(t, layout{
		"dbt_packages/parent": "-> ../..", "../dbt_project.yml": "name: parent\nmacro-paths: [.]\n", "../m.sql": "",
	}, Rules{AllowDirs: []string{".."}}), true)
	wantPaths(t, snap, "dbt_packages/parent/dbt_project.yml", "dbt_packages/parent/m.sql", "dbt_packages/parent/my, projéct/dbt_project.yml")
}

func TestPackageFaultsSayWhatToDo(t *testing.T) {
	for name, tt := range map[string]struct {
		files layout
		is    error
		says  string
	}{
		"nothing installed": {layout{"packages.yml": needsShared}, ErrPackagesMissing, "`dbtbox deps`"},
		"dependencies.yml":  {layout{"dependencies.yml": needsShared}, ErrPackagesMissing, "`dbtbox deps`"},
		"a dead link":       {layout{"packages.yml": needsShared, "dbt_packages/shared": "-> gone"}, ErrPackagesMissing, "`dbtbox deps`"},
		"one of two locked": {layout{"package-lock.yml": "packages: [{package: a}, {package: b}]", "dbt_packages/a/dbt_project.yml": minimal}, ErrPackagesMissing, "1 of 2"},
		"outside":           {layout{"dbt_packages/shared": "-> ../../shared", "../shared/dbt_project.yml": minimal}, ErrNotAllowed, "`allow_dirs`"},
		"all outside":       {layout{"dbt_packages": "-> ../all", "../all/a/dbt_project.yml": minimal}, ErrNotAllowed, "`allow_dirs`"},
		"in .git":           {layout{"dbt_packages/a": "-> ../.git", ".git/dbt_project.yml": minimal}, ErrNotAllowed, "dbt_packages/a"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := newSource(t, tt.files, Rules{}).Capture(t.Context(), false)
			if !errors.Is(err, tt.is) || !strings.Contains(err.Error(), tt.says) || strings.Contains(err.Error(), "projéct") {
				t.Errorf("got %v, want %v with %s", err, tt.is, tt.says)
			}
		})
	}
}

func TestDepsSeesLocalPackagesWhereTheProjectNamesThem(t *testing.T) {
	files := layout{
		"packages.yml": needsShared + "  - package: a/b\n", "models/a.sql": "",
		"../shared/dbt_project.yml": minimal, "../shared/packages.yml": needsShared + "  - local: vendor/x\n", "vendor/x/dbt_project.yml": minimal,
	}
	if _, err := newSource(t, files, Rules{}).CaptureDeps(t.Context()); !errors.Is(err, ErrNotAllowed) || !strings.Contains(err.Error(), "`allow_dirs`") {
		t.Errorf("without allow_dirs: got %v", err)
	}

	src := newSource(t, files, Rules{AllowDirs: []string{"../shared"}})
	deps, err := src.CaptureDeps(t.Context())
	must(t, err)
	defer deps.Release()
	if !slices.Equal(deps.Local, []string{"../shared", "vendor/x"}) || deps.ProjectDir != "my, projéct" {
		t.Errorf("the project is %q, with the local packages %q", deps.ProjectDir, deps.Local)
	}
	want := []string{
		"my, projéct/dbt_project.yml", "my, projéct/packages.yml", "my, projéct/vendor/x/dbt_project.yml",
		"shared/dbt_project.yml", "shared/packages.yml",
	}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(deps.Files))); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

func TestDepsNeedsNothingInstalled(t *testing.T) {
	deps, err := newSource(t, layout{"packages.yml": "packages: [{package: a/b}]"}, Rules{}).CaptureDeps(t.Context())
	must(t, err)
	defer deps.Release()
	wantPaths(t, deps.Snapshot, "packages.yml")
	if deps.ProjectDir != "." {
		t.Errorf("ProjectDir = %q", deps.ProjectDir)
	}
}
