package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// detach submits a job, and returns its id.
func (p *project) detach(args ...string) string {
	p.t.Helper()
	id := strings.TrimSpace(p.MustRun(p.Command(append(args, "--detach")...)))
	p.t.Cleanup(func() {
		p.CLI("jobs", "cancel", id)
		harness.Eventually(p.t, "the detached process has ended", func() bool {
			owners, _ := os.ReadDir(filepath.Join(p.State, "owners"))
			return p.t.Failed() || len(owners) == 0
		})
	})
	return id
}

func TestDetachedBuildsTakeTurnsAndAnAgentReadsWhyOneFailed(t *testing.T) {
	t.Parallel()
	p := tiny(t, "../warehouse.duckdb", "{{ config(materialized='table') }} select 'marker' || '-row' as text")
	p.Write("models/n.sql", "select 1 as n")
	p.Write("models/bad.sql", "{{ config(materialized='table') }} select text::int as n, '{{ var('v', '') }}' as v from {{ ref('m') }}")
	if out := p.CLI("build", "--detach", "--vars", "["); out.Exit != 2 || out.Stdout != "" || !strings.Contains(out.Stderr, "vars") {
		t.Errorf("a bad call: %+v", out)
	}
	good, bad := p.detach("run", "-s", "n"), p.detach("run", "-s", "+bad", "--vars", "{v: marker-var}")
	for id, want := range map[string]string{good: byDBT("OK created sql view model main.n", "OK model n"), bad: "Conversion Error"} {
		if out := p.CLI("jobs", "logs", "--follow", id); !strings.Contains(out.Stdout, want) || strings.Contains(out.Stderr, "marker") != (id == bad) || (out.Exit == 1) != (id == bad) {
			t.Errorf("want %q in the log, the whole error, and the job's exit status: %+v", want, out)
		}
	}
	if r := p.Records("show", good)[0]; r.Status != "succeeded" || r.Caller != "cli" || r.Class != "EXECUTION" || r.Snapshot == "" || r.Image != harness.Image(t) || len(r.Nodes) != 1 {
		t.Errorf("%+v", r)
	}
	if all, none := p.Records("list", "--limit", "2"), p.Records("list", "--project-dir", p.Home); len(all) != 2 || all[0].JobID != bad || len(none) > 0 {
		t.Errorf("listed %+v, and for another project %+v", all, none)
	}

	p.Env = []string{"DBTBOX_POOL_SIZE=0"}
	c := p.serve()
	if why := c.call(t, "dbt_jobs", args{"job_id": bad}).mustSucceed(); !strings.Contains(why.text, "models/bad.sql") || strings.Contains(why.raw, "marker") {
		t.Errorf("dbt_jobs: %s", why.raw)
	}
	// Each job worked on a copy of the file, so had they not taken turns, one's table would be gone.
	if rows := c.call(t, "dbt_show", args{"sql": "select n, text from n, m"}).mustSucceed().field("rows"); rows != `[[1,"marker-row"]]` {
		t.Errorf("rows = %s", rows)
	}
}

func TestAnotherTerminalCancelsALiveJobAndFindsAKilledOneLost(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	live := p.detach("compile", "--inline", spin)
	killed := p.startSpinning(p.Command("compile", "--inline", spin))
	killed.Signal(os.Kill)
	_ = killed.Wait()

	if list := p.Records("list"); list[0].Status != "lost" || list[1].Status != "running" {
		t.Errorf("%+v", list)
	}
	harness.Eventually(t, "only the live job has a container", func() bool { return len(p.Containers()) == 1 })
	if r := p.Records("cancel", live)[0]; r.Status != "cancelled" {
		t.Errorf("%+v", r)
	}
	for id, want := range map[string]string{live: "already finished", "nonesuch": "no such job"} {
		if out := p.CLI("jobs", "cancel", id); out.Exit != 2 || !strings.Contains(out.Stderr, want) {
			t.Errorf("cancel %s: %+v", id, out)
		}
	}
	harness.Eventually(t, "no container is left", func() bool { return len(p.Containers()) == 0 })
}

func TestSIGTERMCancelsAStdioServersJobAfterTheDrainAndTellsTheClient(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.Env = []string{"DBTBOX_POOL_SIZE=0", "DBTBOX_DRAIN=200ms"}
	c := p.serve()
	go func() {
		<-c.progress
		c.Signal(syscall.SIGTERM)
	}()
	c.call(t, "dbt_compile", args{"sql": spin}).mustFail("unavailable", "shutting down")
	p.Must(c.Close())
	p.MustHaveNothingLeft()
}

func TestHTTPIsNotServedWithoutAToken(t *testing.T) {
	t.Parallel()
	if out := tiny(t, ":memory:", "select 1").CLI("serve", "--http", "127.0.0.1:0"); out.Exit != 2 || !strings.Contains(out.Stderr, "DBTBOX_TOKEN") {
		t.Errorf("%+v", out)
	}
}
