package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// tiny returns a project of one model, on DuckDB at a path.
func tiny(t *testing.T, database, model string) *project {
	t.Helper()
	p := newProject(t, map[string]string{"dbt_project.yml": "name: tiny\nprofile: tiny\n", "models/m.sql": model})
	p.Write(filepath.Join(p.Home, ".dbt/profiles.yml"), "tiny: {target: dev, outputs: {dev: {type: duckdb, path: '"+database+"'}}}")
	return p
}

func TestAPrivateProjectWithAnOddPathAndPackagesWorks(t *testing.T) {
	t.Parallel()
	p := tiny(t, "../warehouse.duckdb", "select {{ shared.answer() }} + n as n from '../data/n.csv'")
	odd := filepath.Join(p.Root, "café, and more")
	p.Must(os.Rename(p.Dir, odd))
	p.Dir = odd
	p.Write("../data/n.csv", "n\n2\n")
	p.Write("../shared/dbt_project.yml", "name: shared")
	p.Write("../shared/macros/answer.sql", "{% macro answer() %}40{% endmacro %}")
	p.Write("packages.yml", "packages: [{local: ../shared}]")
	p.job("ls").mustFail("unavailable", "dbtbox deps")

	p.Must(errors.Join(os.Mkdir(p.Path("dbt_packages"), 0o755), os.Symlink("../../shared", p.Path("dbt_packages/shared"))))
	p.job("ls").mustFail("unavailable", "allow_dirs")

	p.Write("../config.yaml", "allow_dirs: [shared]\ndata_dirs: [data]")
	p.Env = []string{"DBTBOX_CONFIG=" + filepath.Join(p.Root, "config.yaml"), "DBTBOX_PROJECT_DIR=../" + filepath.Base(odd)}
	p.Must(errors.Join(os.Chmod(p.Dir, 0o700), os.Chmod(p.Path("models/m.sql"), 0o600)))
	read := []string{"show", "--inline", "select * from {{ ref('m') }}"}
	p.job(read...).mustFail("dbt_error", "dbtbox build")
	p.job("run").mustSucceed()

	p.Must(os.Chmod(p.Path("../warehouse.duckdb"), 0o600))
	if os.Geteuid() == 0 {
		p.Must(errors.Join(os.Chown(p.Dir, 1234, 1234), os.Chown(p.Path("../warehouse.duckdb"), 1234, 1234)))
	}
	if rows := p.job(read...).mustSucceed().field("rows"); rows != "[[42]]" {
		t.Errorf("rows = %s", rows)
	}
}

func TestProjectsWithOneModelNameDoNotCrossOver(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 'first' as which")
	other := filepath.Join(p.Root, "other")
	p.Must(os.CopyFS(other, os.DirFS(p.Dir)))
	p.Write(filepath.Join(other, "models/m.sql"), "select 'other' as which")
	p.Env = []string{"DBTBOX_POOL_SIZE=0"}
	c := p.serve("serve", "--project-dir", ".", "--project-dir", "../other")

	for dir, want := range map[string]string{"project": `[["first"]]`, other: `[["other"]]`} {
		if rows := c.call(t, "dbt_show", args{"models": "m", "project_dir": dir}).mustSucceed().field("rows"); rows != want {
			t.Errorf("%s gave %s", dir, rows)
		}
	}
	c.call(t, "dbt_ls", nil).mustFail("invalid_params", "project_dir")
	c.call(t, "dbt_ls", args{"project_dir": p.Home}).mustFail("denied")
}

func TestAWriterMakesPreviewsBusyButNotCompiles(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	database, err := os.OpenFile(p.Path(harness.ExampleDB), os.O_RDWR, 0)
	p.Must(err)
	defer database.Close()
	p.Must(syscall.FcntlFlock(database.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))

	c := p.serve()
	c.call(t, "dbt_show", args{"models": "rides"}).mustFail("busy", "open for writing")
	partly := c.call(t, "dbt_compile", args{"models": "rides daily_revenue"}).mustSucceed()
	if got := partly.field("needs_connection"); got != `["model.bikeshare.daily_revenue"]` || len(partly.ids("nodes")) != 1 {
		t.Errorf("compile: %s", partly.raw)
	}
}

func TestAttachmentsParquetAndAWALAreReadAndLeftAsTheyWere(t *testing.T) {
	t.Parallel()
	p := tiny(t, "work.duckdb", "select (from logged) + (from other.t) + (from 'data/n.parquet') as n")
	p.Edit(filepath.Join(p.Home, ".dbt/profiles.yml"), "type: duckdb",
		"type: duckdb, attach: [{path: other.duckdb}, {path: unmade.duckdb}, {path: ':memory:', alias: spare}]")
	maker := tiny(t, ":memory:", "select 1")
	maker.Write("models/files.py", `
import duckdb
def model(dbt, session):
    duckdb.connect("work.duckdb").execute("pragma disable_checkpoint_on_shutdown; create table logged as select 1").close()
    duckdb.connect("other.duckdb").execute("create table t as select 20; copy (select 300) to 'n.parquet'").close()
    return session.sql("select 1")`)
	if made := maker.stockBy(stockScript, []string{"run", "-s", "files"})[0]; made.Exit != 0 {
		t.Fatal(made)
	}
	for _, name := range []string{"work.duckdb", "work.duckdb.wal", "other.duckdb", "data/n.parquet"} {
		p.Write(name, maker.Read(filepath.Base(name)))
	}
	before := p.fingerprint()

	c := p.serve()
	if rows := c.call(t, "dbt_show", args{"models": "m"}).mustSucceed().field("rows"); rows != "[[321]]" {
		t.Errorf("rows = %s", rows)
	}
	c.call(t, "dbt_show", args{"sql": "delete from other.t; commit; select 1"}).mustFail("dbt_error", "read-only")
	p.mustBeUnchanged(before)

	p.job("run").mustSucceed()
	if rows := c.call(t, "dbt_show", args{"sql": "from m"}).mustSucceed().field("rows"); rows != "[[321]]" {
		t.Errorf("after a run, rows = %s", rows)
	}
}
