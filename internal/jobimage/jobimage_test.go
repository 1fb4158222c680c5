package jobimage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject returns a project's folder, and its requirements file.
func newProject(t *testing.T, requirements string) (dir, file string) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	file = filepath.Join(dir, "requirements.txt")
	must(t, os.WriteFile(file, []byte(requirements), 0o644))
	return dir, file
}

func TestJobsKeepThePinsThatWereTakenWhateverBecomesOfTheFile(t *testing.T) {
	project, file := newProject(t, "dbt-core==1.11.7\npandas==2.2.3")
	cfg := &config.Config{StateDir: t.TempDir(), Image: config.Image{DBTVersion: "1.10"}}
	tagOf := func(project string) string {
		recipe, err := Recipe(cfg, project, "duckdb")
		must(t, err)
		return recipe.Tag()
	}
	unpinned := tagOf(project)

	taken, _, err := Take(project, file, "")
	must(t, err)
	must(t, Save(cfg.StateDir, project, taken))
	recipe := taken.Recipe(cfg.Image, "duckdb")
	if recipe.DBTVersion != "" || recipe.Tag() == unpinned || taken.Drift() != "" {
		t.Fatalf("the recipe is %+v, and the drift %q", recipe, taken.Drift())
	}

	must(t, os.WriteFile(file, []byte("dbt-core==1.11.7\nother==1"), 0o644))
	if tagOf(project) != recipe.Tag() || tagOf(project+"-other") != unpinned || !strings.Contains(taken.Drift(), "has changed") {
		t.Errorf("after an edit, jobs get %s, and the drift is %q", tagOf(project), taken.Drift())
	}
	again, _, err := Take(project, file, "")
	if got := again.Since(taken); err != nil || !slices.Equal(got, []string{"other==1"}) {
		t.Errorf("new are %q: %v", got, err)
	}

	must(t, Save(cfg.StateDir, project, Pins{}))
	if tagOf(project) != unpinned {
		t.Error("the pins were not forgotten")
	}
}

func TestTheSettingChoosesDBTOnlyIfThePinsDoNot(t *testing.T) {
	for _, tc := range []struct{ content, flag, want string }{
		{"pandas", "", "1.10"}, {"pandas", "1.11", "1.11"}, {"dbt-core==1.9.4\npandas", "1.12", "1.12"}, {"dbt-core==1.11.7", "", ""},
	} {
		project, file := newProject(t, tc.content)
		taken, _, err := Take(project, file, tc.flag)
		if got := taken.Recipe(config.Image{DBTVersion: "1.10"}, "duckdb").DBTVersion; err != nil || got != tc.want {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}

func TestAFileThatIsNotTakenIsNamedWithTheCause(t *testing.T) {
	project, old := newProject(t, "dbt-core==1.9.4")
	_, outside := newProject(t, "pandas")
	must(t, os.Symlink(outside, project+"/link"))
	must(t, syscall.Mkfifo(project+"/fifo", 0o600))
	for file, want := range map[string]string{
		old: "dbt-core==1.9.4, which dbtbox does not take from a file", project + "/link": "link", project + "/fifo": "not a regular file",
	} {
		if _, _, err := Take(project, file, ""); err == nil || !strings.HasPrefix(err.Error(), file) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

func TestPinsThatCannotBeReadAreNotPassedOver(t *testing.T) {
	for _, stored := range []string{"", "{", `{"version": 2}`} {
		cfg := &config.Config{StateDir: t.TempDir()}
		must(t, Save(cfg.StateDir, "/shop", Pins{File: "uv.lock"}))
		must(t, os.WriteFile(fileOf(cfg.StateDir, "/shop"), []byte(stored), 0o600))
		_, err := Recipe(cfg, "/shop", "duckdb")
		if _, errAll := All(cfg.StateDir); err == nil || errAll == nil {
			t.Errorf("%q: %v, %v", stored, err, errAll)
		}
	}
}
