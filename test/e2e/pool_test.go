package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestNothingThatAJobDoesReachesTheNext(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container is waiting", 1)

	const look = `select (select count(*) from glob('/tmp/planted*')) as files, '{{ var("planted", "no") }}' as var`
	plant := `{% if execute %}{% do run_query("copy (select 1) to '/tmp/planted.csv'") %}` +
		byDBT(`{% do adapter.config.vars.vars.update({"planted": "yes"}) %}`, "") + "{% endif %}"
	first := c.call(t, "dbt_show", args{"sql": plant + look, "vars": args{"planted": "yes"}}).mustSucceed()
	if got := first.field("rows"); got != `[[1,"yes"]]` {
		t.Fatalf("the first job planted nothing: %s", got)
	}
	if got := c.call(t, "dbt_show", args{"sql": look}).mustSucceed().field("rows"); got != `[[0,"no"]]` {
		t.Errorf("the next job saw it: %s", got)
	}

	used := regexp.MustCompile(`job has its container.* container=(\w+)`).FindAllStringSubmatch(c.Log(), -1)
	if len(used) != 2 || used[0][1] == used[1][1] {
		t.Fatalf("the jobs' containers: %v", used)
	}
	harness.Eventually(t, "the used containers are gone", func() bool {
		for _, container := range p.Containers() {
			if container.ID == used[0][1] || container.ID == used[1][1] {
				return false
			}
		}
		return true
	})
}

func TestAWaitingContainerHoldsNoLockAndSeesAReplacedDatabase(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	c := p.serve("--log-level", "debug")
	count := args{"sql": "select count(*) from {{ ref('raw_plans') }}"}
	before := c.call(t, "dbt_show", count).mustSucceed().field("rows")
	c.AwaitLog("container is waiting", 2)

	database, err := os.OpenFile(p.Path(harness.ExampleDB), os.O_RDWR, 0)
	p.Must(err)
	if err := syscall.FcntlFlock(database.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		t.Errorf("a writer can't take DuckDB's lock: %v", err)
	}
	p.Must(database.Close())

	lines := strings.SplitAfter(p.Read("seeds/raw_plans.csv"), "\n")
	p.Write("seeds/raw_plans.csv", lines[0]+lines[1])
	p.job("seed", "--select", "raw_plans").mustSucceed()
	if after := c.call(t, "dbt_show", count).mustSucceed().field("rows"); after != "[[1]]" || after == before {
		t.Errorf("rows = %s after the seed, and %s before", after, before)
	}
}

func TestADerivedParseIsReplacedWhenIdle(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container is waiting", 1)
	p.Write("models/added.sql", "select 1 as id")
	c.AwaitLog("container is waiting", 2)

	ls := func() result { return c.call(t, "dbt_ls", args{"models": "added"}).mustSucceed() }
	if first, second := ls(), ls(); first.Cached || !second.Cached {
		t.Fatalf("cached = %v, then %v", first.Cached, second.Cached)
	}
	c.AwaitLog("a clean parse replaced the derived one", 1)
	if ls().Cached {
		t.Error("an answer from the derived parse outlived it")
	}
}

func TestDamagedCachesAreRebuilt(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	want := p.job("ls").mustSucceed().field("nodes")
	if again := p.job("ls").mustSucceed(); !again.Cached || again.field("nodes") != want {
		t.Fatalf("a second process did not get the cached answer: %s", again.raw)
	}

	damaged := 0
	p.Must(filepath.WalkDir(filepath.Join(p.State, "cache"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || len(p.Read(path)) == 0 {
			return err
		}
		data := []byte(p.Read(path))
		data[len(data)/2] ^= 1
		damaged++
		p.Must(os.Remove(path))
		return os.WriteFile(path, data, 0o444)
	}))
	if rebuilt := p.job("ls").mustSucceed(); damaged == 0 || rebuilt.Cached || rebuilt.field("nodes") != want {
		t.Errorf("after %d entries were damaged: %s", damaged, rebuilt.raw)
	}
}
