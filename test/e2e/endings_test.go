package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// spin is a template that says when it has begun, and then never ends.
const spin = `{% if execute %}{% do log("SPINNING", info=true) %}{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}{% endif %} select 1`

// spinInABuild waits for an answer from the warehouse first, since dbt 2 enters `if execute` as it parses.
const spinInABuild = `{% if execute and run_query("select 1") | length %}` + spin + "{% endif %}"

// startSpinning starts a command whose job has spin, and returns once that has begun.
func (p *project) startSpinning(cmd *exec.Cmd) *harness.Process {
	p.t.Helper()
	job := harness.Start(p.t, cmd)
	job.AwaitLog("SPINNING", 1)
	return job
}

func TestALimitEndsAJobWithItsName(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	for _, tc := range []struct {
		setting, sql, status, phrase string
		exit                         int
	}{
		{"DBTBOX_LIMITS_OUTPUT_BYTES=64KiB", "{% for i in range(99999) %}{% do print('x' * 999) %}{% endfor %}", "failed", "limits.output_bytes", 1},
		{"DBTBOX_LIMITS_MEMORY=600MiB", "{% set all = [] %}{% for i in range(99) %}{% do all.append(i | string * 50000000) %}{% endfor %}", "failed", "limits.memory", 1},
		{"DBTBOX_TIMEOUT=3s", spin, "timed_out", "--timeout", 124},
	} {
		p.Env = []string{tc.setting}
		if r := p.job("compile", "--inline", tc.sql).mustFail("limit_exceeded", tc.phrase); r.Status != tc.status || r.exit != tc.exit {
			t.Errorf("%s: exit %d with %s", tc.setting, r.exit, r.raw)
		}
		p.MustHaveNothingLeft()
	}
}

func TestCtrlCCancelsAJob(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	var stdout bytes.Buffer
	cmd := p.Command("compile", "--inline", spin, "--format", "json")
	cmd.Stdout = &stdout
	job := p.startSpinning(cmd)
	job.Signal(os.Interrupt)
	_ = job.Wait()
	if r := decodeResult(t, stdout.Bytes(), ""); r.Status != "cancelled" || cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("exit %d with %s", cmd.ProcessState.ExitCode(), r.raw)
	}
	p.MustHaveNothingLeft()
}

func TestAnMCPClientEndsAJobByCancellingOrLeaving(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.Env = []string{"DBTBOX_POOL_SIZE=0"}
	c := p.serve("--log-level", "debug")
	call := &sdk.CallToolParams{Name: "dbt_compile", Arguments: args{"sql": spin}}

	ctx, cancel := context.WithCancel(t.Context())
	go c.CallTool(ctx, call) //nolint:errcheck // it is cancelled
	c.AwaitLog("job has its container", 1)
	cancel()
	c.AwaitLog("status=cancelled", 1)
	harness.Eventually(t, "the container is gone", func() bool { return len(p.Containers())+len(p.Pods()) == 0 })

	go c.CallTool(t.Context(), call) //nolint:errcheck // it is abandoned
	c.AwaitLog("job has its container", 2)
	p.Must(c.Stdin.Close())
	c.AwaitLog("status=cancelled", 2)
	_ = c.Close()
	p.MustHaveNothingLeft()
}

func TestKillNineDuringABuildLosesNothingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.Write("models/stuck.sql", `{% if execute %}{% do run_query("delete from raw_rides; checkpoint") %}{% endif %}`+spinInABuild)
	before := p.fingerprint()
	build := p.startSpinning(p.Command("build", "-s", "stuck"))
	build.Signal(os.Kill)
	_ = build.Wait()
	harness.Eventually(t, "the container has ended itself", func() bool { return len(p.Containers()) == 0 })
	p.mustBeUnchanged(before)

	if rows := p.job("show", "--inline", "select count(*) from raw_rides").mustSucceed().field("rows"); rows != "[[60]]" {
		t.Errorf("rows = %s", rows)
	}
	p.MustHaveNothingLeft()
}
