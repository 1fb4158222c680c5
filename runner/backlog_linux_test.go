package runner_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func mustBlameTheDisk(t *testing.T, r *runner.Result) *runner.Result {
	t.Helper()
	if r.Status != runner.Failed || r.Error.Code != fault.Unavailable || !strings.Contains(r.Error.Message+r.Error.Hint, "full") {
		t.Fatalf("on a full disk a job ended as %s with %#v", r.Status, r.Error)
	}
	return r
}

// mustBeRecorded runs no job while it waits: an idle server has to catch up too.
func mustBeRecorded(t *testing.T, rig *runnertest.Rig, results ...*runner.Result) {
	t.Helper()
	store, deadline := rig.Records(), time.Now().Add(30*time.Second)
	for _, result := range results {
		for {
			record, err := store.Get(t.Context(), result.JobID)
			if record.Status == string(result.Status) {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("a job that ended as %s is recorded as %q (%v)", result.Status, record.Status, err)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func TestAFullDiskFailsJobsClearlyAndTheyAreRecordedOnceThereIsRoom(t *testing.T) {
	withOwnMounts(t, func() {
		cfg := runnertest.Config(t)
		cfg.Limits.Jobs = 1
		disk := mountSmallDisk(t, cfg.StateDir)
		asked, answer := make(chan struct{}, 2), make(chan struct{})
		rig := relaying(t, cfg, func(*sandboxtest.Call) any {
			asked <- struct{}{}
			<-answer
			return sandboxtest.Reply{Result: relayed{}}
		})
		admit := func(ctx context.Context) <-chan *runner.Result {
			admitted, ended := make(chan struct{}), make(chan *runner.Result, 1)
			go func() {
				result, _ := rig.Agent("agent").Run(ctx, runner.Request{Tool: "dbt_relay", Admitted: func(string) { close(admitted) }})
				ended <- result
			}()
			<-admitted
			return ended
		}
		running := admit(t.Context())
		<-asked
		unwanted, cancel := context.WithCancel(t.Context())
		waiting, cancelled := admit(t.Context()), admit(unwanted)

		disk.fill()
		results := []*runner.Result{rig.AsAgent("dbt_relay", `{"project_dir": "another"}`)}
		for !strings.Contains(rig.Logged(), "a refused job will not be recorded") {
			if len(results) > 2000 {
				t.Fatal("the backlog has no bound")
			}
			results = append(results, mustBlameTheDisk(t, rig.AsAgent("dbt_relay", `{}`)))
		}
		results = results[:len(results)-1]

		// The backlog is at its bound, and these three are in the records as unfinished.
		cancel()
		results = append(results, <-cancelled)
		close(answer)
		results = append(results, <-running, mustBlameTheDisk(t, <-waiting))
		if n := len(rig.Fake.Boxes()); n != 1 {
			t.Errorf("%d containers were started, though only one job could be recorded as running", n)
		}

		disk.makeRoom()
		mustBeRecorded(t, rig, results...)
		if r := rig.AsAgent("dbt_relay", `{}`); r.Status != runner.Succeeded {
			t.Errorf("with room again a job ended with %#v", r.Error)
		}
	})
}

func TestARunnerThatStartsOnAFullDiskRecordsItsJobsLater(t *testing.T) {
	withOwnMounts(t, func() {
		cfg := runnertest.Config(t)
		disk := mountSmallDisk(t, cfg.StateDir)
		disk.fill()
		rig := relaying(t, cfg, sandboxtest.Answer(`{}`))
		refused := mustBlameTheDisk(t, rig.AsAgent("dbt_relay", `{}`))

		disk.makeRoom()
		mustBeRecorded(t, rig, refused)
		if r := rig.AsAgent("dbt_relay", `{}`); r.Status != runner.Succeeded {
			t.Errorf("with room again a job ended with %#v", r.Error)
		}
	})
}
