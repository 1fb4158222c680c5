package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestAServerDoesACommandsJob(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select '{{ env_var('REGION', 'none') }}' as region")
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container is waiting", 1)

	p.Env = []string{"REGION=north"}
	if r := p.job("show", "-s", "m").mustSucceed(); r.field("rows") != `[["none"]]` || !strings.Contains(r.field("warnings"), "--env REGION") {
		t.Errorf("got %s", r.raw)
	}
	if out := p.CLI("compile", "-s", "absent"); out.Exit != 1 || !strings.Contains(out.Stderr, "no_match") {
		t.Errorf("got %+v", out)
	}
	c.AwaitLog("caller=cli", 2)

	p.Env = []string{"DBTBOX_POOL_COMMANDS=false"}
	if p.job("ls", "--resource-type", "wrong"); strings.Count(c.Log(), "caller=cli") != 2 {
		t.Error("pool.commands did not keep the job from the server")
	}
}

func TestKillNineDuringABuildInPlaceLeavesAWholeDatabase(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.Env = []string{"DBTBOX_LIMITS_COPY_BYTES=1KiB"}
	p.Must(os.Chmod(p.Path(harness.ExampleDB), 0o600))
	before, err := os.Stat(p.Path(harness.ExampleDB))
	p.Must(err)
	p.Write("models/stuck.sql", `{% if execute %}{% do run_query("create table kept as select 1; checkpoint; create table lost as from range(1000000)") %}{% endif %}`+spinInABuild)
	build := p.startSpinning(p.Command("build", "-s", "stuck"))
	during, err := os.Stat(p.Path(harness.ExampleDB))
	p.Must(err)
	build.Signal(os.Kill)
	_ = build.Wait()
	harness.Eventually(t, "the container has ended itself", func() bool { return len(p.Containers()) == 0 })

	want := "[[60,1]]"
	if during.Mode() == before.Mode() { // it worked on a copy
		if want = "[[60,0]]"; os.Getenv("DBTBOX_ENGINE_RUNTIME") == "" && runtime.GOOS == "linux" {
			t.Error("the file was not lent in place")
		}
	}
	const count = "select count(*), (select count(*) from duckdb_tables() where table_name in ('kept', 'lost')) from raw_rides"
	if rows := p.job("show", "--inline", count).mustSucceed().field("rows"); rows != want {
		t.Errorf("rows = %s, want %s", rows, want)
	}
	p.job("seed", "-s", "raw_plans").mustSucceed()
	if after, err := os.Stat(p.Path(harness.ExampleDB)); err != nil || after.Mode() != before.Mode() {
		t.Errorf("the database is now %v: %v", after, err)
	}
	p.MustHaveNothingLeft()
}
