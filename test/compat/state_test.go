package compat

import (
	"context"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestTheReleasedStateFolderOpensWhole(t *testing.T) {
	p := unplug(newShop(t))
	restoreState(t, p, fixture(t, "state.json", func() string { return saveState(t, runJobs(t)) }))

	var f facts
	add := func(subject, document string) { f.addJSON(t, subject, strings.ReplaceAll(document, p.Root, rootMark)) }
	add("jobs list", p.MustRun(p.Command("jobs", "list", "--format", "json")))
	for _, job := range p.Records("list") {
		add("jobs show "+job.JobID, p.MustRun(p.Command("jobs", "show", job.JobID, "--format", "json")))
		log := p.CLI("jobs", "logs", "--follow", job.JobID, "--format", "json")
		add("jobs logs "+job.JobID, "["+strings.Join(lines(log.Stdout), ",")+"]")
		f.add("jobs logs --follow %s, which %s (%s), exits with %d", job.JobID, job.Status, job.ErrorCode, log.Exit)
	}

	// Without --yes, trust succeeds only if the pin is there already.
	if out := p.CLI("trust", "--format", "json"); out.Exit != 0 {
		t.Errorf("the released pin no longer trusts the profile: %s", out.Stderr)
	} else {
		add("trust", out.Stdout)
	}

	for _, target := range []string{"dev", "pg"} {
		found := withNotes(t, p, target, func(ctx context.Context, job *runner.Job) (runner.Notes, error) { return job.Notes(ctx) })
		if len(found) == 0 {
			t.Errorf("the released notes on the target %s are not found", target)
		}
		add("notes on "+target, toJSON(t, found))
	}
	f.mustInclude(t, "state.txt")

	// A job gets as far as the engine, past the released cache, and is recorded with the others.
	before := len(p.Records("list"))
	out := p.CLI("ls", "--format", "json")
	if result := fromJSON[harness.Envelope](t, out.Stdout); result.Error.Code != "unavailable" || !strings.Contains(out.Stdout+out.Stderr, "no.sock") {
		t.Errorf("a new job failed for more than the lack of an engine: %s%s", out.Stdout, out.Stderr)
	}
	if n := len(p.Records("list")); n != before+1 {
		t.Errorf("there are %d records after one more job, and there were %d", n, before)
	}
}

// runJobs fills a state folder, by running real jobs that end in different ways.
func runJobs(t *testing.T) *harness.Project {
	p := newShop(t)
	run := func(exit int, command string) {
		if out := p.CLI(strings.Fields(command)...); out.Exit != exit {
			t.Fatalf("dbtbox %s: %+v", command, out)
		}
	}
	run(3, "ls --target pg")
	run(0, "trust --yes")
	run(2, "show")
	run(0, "ls")
	run(0, "ls")
	run(1, "compile -s nothing")
	run(124, "run-operation slow --timeout 1ms")
	run(0, "jobs cancel "+p.MustRun(p.Command("run-operation", "slow", "--detach")))
	run(1, "run")
	run(1, "test")

	// These go through the runner alone, since a real Postgres's port would differ in each recording.
	withNotes(t, p, "pg", func(ctx context.Context, job *runner.Job) (runner.Notes, error) {
		return nil, job.KeepNotes(ctx, runner.Notes{"model.shop.orders": "code:rows"})
	})
	return p
}

type noOutput struct{}

func (*noOutput) Render(*text.Writer) {}

// withNotes calls use as an EXECUTION job on one of the project's targets.
func withNotes(t *testing.T, p *harness.Project, target string, use func(context.Context, *runner.Job) (runner.Notes, error)) (notes runner.Notes) {
	t.Helper()
	tool := runner.Define(runner.Definition[runner.DBTScope, noOutput]{
		Name: "dbt_notes",
		Run: func(ctx context.Context, job *runner.Job, _ *runner.DBTScope) (_ *noOutput, err error) {
			notes, err = use(ctx, job)
			return nil, err
		},
	})
	t.Run("notes on "+target, func(t *testing.T) {
		cfg := loadConfig(t, p, map[string]string{"DBTBOX_PROJECT_DIR": p.Dir, "DBTBOX_STATE_DIR": p.State, "DBTBOX_TARGET": target})
		rig := runnertest.New(t, &sandboxtest.Engine{}, runner.Options{Config: cfg, Tools: []*runner.Tool{tool}})
		if result := rig.AsOperator(tool.Name, "{}"); result.Error != nil {
			t.Error(result.Error)
		}
	})
	return notes
}
