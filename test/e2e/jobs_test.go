package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/runner/records"
)

// detach submits a job, and returns its id.
func (p *project) detach(args ...string) string {
	p.t.Helper()
	out := p.cli(append(args, "--detach")...)
	if out.exit != 0 {
		p.t.Fatalf("%+v", out)
	}
	id := strings.TrimSpace(out.stdout)
	p.t.Cleanup(func() {
		p.cli("jobs", "cancel", id)
		eventually(p.t, "the detached process has ended", func() bool {
			owners, _ := os.ReadDir(filepath.Join(p.state, "owners"))
			return p.t.Failed() || len(owners) == 0
		})
	})
	return id
}

// records runs a subcommand of `dbtbox jobs`.
func (p *project) records(args ...string) []records.Record {
	p.t.Helper()
	out := p.cli(append([]string{"jobs", "--format", "json"}, args...)...)
	var list struct{ Jobs []records.Record }
	if err := json.Unmarshal([]byte(out.stdout), &list); err != nil || out.exit != 0 {
		p.t.Fatalf("%v: %+v", err, out)
	}
	return list.Jobs
}

func TestDetachedBuildsTakeTurnsAndAnAgentReadsWhyOneFailed(t *testing.T) {
	t.Parallel()
	p := tiny(t, "../warehouse.duckdb", "{{ config(materialized='table') }} select 'marker' || '-row' as text")
	p.write("models/n.sql", "select 1 as n")
	p.write("models/bad.sql", "{{ config(materialized='table') }} select text::int as n, '{{ var('v', '') }}' as v from {{ ref('m') }}")
	if out := p.cli("build", "--detach", "--vars", "["); out.exit != 2 || out.stdout != "" || !strings.Contains(out.stderr, "vars") {
		t.Errorf("a bad call: %+v", out)
	}
	good, bad := p.detach("run", "-s", "n"), p.detach("run", "-s", "+bad", "--vars", "{v: marker-var}")
	for id, want := range map[string]string{good: "OK created sql view model main.n", bad: "Conversion Error"} {
		if out := p.cli("jobs", "logs", "--follow", id); !strings.Contains(out.stdout, want) || strings.Contains(out.stdout+out.stderr, "marker") || (out.exit == 1) != (id == bad) {
			t.Errorf("want %q and no marker in the log, and the job's exit status: %+v", want, out)
		}
	}
	if r := p.records("show", good)[0]; r.Status != "succeeded" || r.Caller != "cli" || r.Class != "EXECUTION" || r.Snapshot == "" || r.Image != image || len(r.Nodes) != 1 {
		t.Errorf("%+v", r)
	}
	if all, none := p.records("list", "--limit", "2"), p.records("list", "--project-dir", p.home); len(all) != 2 || all[0].JobID != bad || len(none) > 0 {
		t.Errorf("listed %+v, and for another project %+v", all, none)
	}

	p.env = []string{"DBTBOX_POOL_SIZE=0"}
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
	killed := p.startUntil("SPINNING", "compile", "--inline", spin)
	p.must(killed.Process.Signal(syscall.SIGKILL))
	_ = killed.Wait()

	if list := p.records("list"); list[0].Status != "lost" || list[1].Status != "running" {
		t.Errorf("%+v", list)
	}
	eventually(t, "only the live job has a container", func() bool { return len(p.containers()) == 1 })
	if r := p.records("cancel", live)[0]; r.Status != "cancelled" {
		t.Errorf("%+v", r)
	}
	for id, want := range map[string]string{live: "already finished", "nonesuch": "no such job"} {
		if out := p.cli("jobs", "cancel", id); out.exit != 2 || !strings.Contains(out.stderr, want) {
			t.Errorf("cancel %s: %+v", id, out)
		}
	}
	eventually(t, "no container is left", func() bool { return len(p.containers()) == 0 })
}

func TestSIGTERMCancelsAStdioServersJobAfterTheDrainAndTellsTheClient(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.env = []string{"DBTBOX_POOL_SIZE=0", "DBTBOX_DRAIN=200ms"}
	c := p.serve()
	go func() {
		<-c.progress
		_ = c.process.Process.Signal(syscall.SIGTERM) // if it fails, so does the call
	}()
	c.call(t, "dbt_compile", args{"sql": spin}).mustFail("unavailable", "shutting down")
	p.must(c.Close())
	p.mustHaveNothingLeft()
}

func TestHTTPIsNotServedWithoutAToken(t *testing.T) {
	t.Parallel()
	if out := tiny(t, ":memory:", "select 1").cli("serve", "--http", "127.0.0.1:0"); out.exit != 2 || !strings.Contains(out.stderr, "DBTBOX_TOKEN") {
		t.Errorf("%+v", out)
	}
}
