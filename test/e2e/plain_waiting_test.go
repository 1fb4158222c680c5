//go:build plain

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestPlainALoopThatIsMendedHoldsUpNoCall(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %} select 1")
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container started", 1)
	spinning := regexp.MustCompile(`container started.* container=(\w+)`).FindStringSubmatch(c.Log())[1]

	p.Write("models/m.sql", "select 2 as n")
	if rows := c.call(t, "dbt_show", args{"models": "m"}).mustSucceed().field("rows"); rows != "[[2]]" {
		t.Errorf("rows = %s", rows)
	}
	harness.Eventually(t, "the spinning container is gone", func() bool {
		for _, container := range p.Containers() {
			if container.ID == spinning {
				return false
			}
		}
		return true
	})
}

func TestPlainATemplateThatUsesAllTheMemoryIsTriedOnce(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "{% set all = [] %}{% for i in range(99) %}{% do all.append(i | string * 50000000) %}{% endfor %}")
	p.Env = []string{"DBTBOX_LIMITS_MEMORY=600MiB"}
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container started", 2)
	for range 2 {
		c.call(t, "dbt_compile", nil).mustFail("limit_exceeded", "limits.memory")
	}

	p.Write("models/m.sql", "select 2 as n")
	c.AwaitLog("container is waiting", 1)
	if n := strings.Count(c.Log(), "a waiting container is replaced"); n != 1 {
		t.Errorf("%d waiting containers failed", n)
	}
}

func TestPlainACommandOutlastsASuspendedServer(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container is waiting", 1)
	command := p.startSpinning(p.Command("compile", "--inline", spin))
	c.Signal(syscall.SIGSTOP)
	defer c.Signal(syscall.SIGCONT)
	command.AwaitLog("SPINNING", 2)
	command.Signal(os.Interrupt)
	if err := command.Wait(); err == nil || !strings.Contains(command.Log(), "cancelled") {
		t.Errorf("%v: %s", err, command.Log())
	}
}

func TestPlainACancelledBuildSaysIfItWorkedInPlace(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.Write("models/stuck.sql", spin)
	for setting, inPlace := range map[string]bool{"DBTBOX_DRAIN=1": true, "DBTBOX_OUTPUT_DIRS=exports": false} {
		p.Env = []string{"DBTBOX_LIMITS_COPY_BYTES=1KiB", setting}
		build := p.startSpinning(p.Command("run", "-s", "stuck"))
		build.Signal(os.Interrupt)
		if _ = build.Wait(); strings.Contains(build.Log(), "worked on the file itself") != inPlace {
			t.Errorf("with %s: %s", setting, build.Log())
		}
	}
}

func TestPlainABuildInPlaceStopsForAnotherProgramsWAL(t *testing.T) {
	t.Parallel()
	p := tiny(t, "dev.duckdb", "select 1 as id")
	p.job("run").mustSucceed()
	p.Env = []string{"DBTBOX_LIMITS_COPY_BYTES=1KiB"}
	// With keep_open off, dbt has the file closed while it renders this.
	p.Edit(filepath.Join(p.Home, ".dbt/profiles.yml"), "type: duckdb", "type: duckdb, keep_open: false")
	p.Write("models/m.sql", `{% if execute %}{% do log("SPINNING", info=true) %}{% for a in range(99999) %}{% for b in range(999) %}{% endfor %}{% endfor %}{% endif %} select 2 as id`)
	build := p.startSpinning(p.Command("run"))
	p.Must(exec.Command("docker", "--host", p.Engine.DaemonHost(), "pause", p.Containers()[0].ID).Run())
	duckdb := func(sql string) string {
		return p.MustRun(p.Program(harness.InRepository(".tools/venv/bin/python"), "-c",
			"import duckdb, sys; print(duckdb.connect('dev.duckdb').execute(sys.argv[1]).fetchall())", sql))
	}
	duckdb("pragma disable_checkpoint_on_shutdown; create table theirs as select 7")
	p.Must(exec.Command("docker", "--host", p.Engine.DaemonHost(), "unpause", p.Containers()[0].ID).Run())
	if err := build.Wait(); err == nil || !strings.Contains(build.Log(), "Another program wrote") {
		t.Errorf("%v: %s", err, build.Log())
	}
	if got := duckdb("from theirs, m"); got != "[(7, 1)]\n" {
		t.Errorf("the database has %s", got)
	}
}
