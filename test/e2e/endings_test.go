package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// spin is a template that says when it has begun, and then never ends.
const spin = `{% if execute %}{% do log("SPINNING", info=true) %}{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}{% endif %} select 1`

// A background is a command that is running.
type background struct {
	*exec.Cmd
	stdout bytes.Buffer
	stderr syncBuffer
}

// startUntil starts a command, and returns once its stderr has some text.
func (p *project) startUntil(text string, args ...string) *background {
	p.t.Helper()
	b := &background{Cmd: p.command(args...)}
	b.Stdout, b.Stderr = &b.stdout, &b.stderr
	p.must(b.Start())
	p.t.Cleanup(func() { _ = b.Process.Kill() })
	eventually(p.t, "stderr has "+text, func() bool { return strings.Contains(b.stderr.String(), text) })
	return b
}

func (p *project) mustHaveNothingLeft() {
	p.t.Helper()
	owners, err := os.ReadDir(filepath.Join(p.state, "owners"))
	if left := p.containers(); err != nil || len(left)+len(owners) > 0 {
		p.t.Errorf("%d containers and %d folders are left (%v)", len(left), len(owners), err)
	}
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
		p.env = []string{tc.setting}
		if r := p.job("compile", "--inline", tc.sql).mustFail("limit_exceeded", tc.phrase); r.Status != tc.status || r.exit != tc.exit {
			t.Errorf("%s: exit %d with %s", tc.setting, r.exit, r.raw)
		}
		p.mustHaveNothingLeft()
	}
}

func TestCtrlCCancelsAJob(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	job := p.startUntil("SPINNING", "compile", "--inline", spin, "--format", "json")
	p.must(job.Process.Signal(os.Interrupt))
	_ = job.Wait()
	if r := decodeResult(t, job.stdout.Bytes(), ""); r.Status != "cancelled" || job.ProcessState.ExitCode() != 130 {
		t.Errorf("exit %d with %s", job.ProcessState.ExitCode(), r.raw)
	}
	p.mustHaveNothingLeft()
}

func TestAnMCPClientEndsAJobByCancellingOrLeaving(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.env = []string{"DBTBOX_POOL_SIZE=0"}
	c := p.serve("--log-level", "debug")
	call := &sdk.CallToolParams{Name: "dbt_compile", Arguments: args{"sql": spin}}

	ctx, cancel := context.WithCancel(t.Context())
	go c.CallTool(ctx, call) //nolint:errcheck // it is cancelled
	c.awaitLog(t, "job has its container", 1)
	cancel()
	c.awaitLog(t, "status=cancelled", 1)
	eventually(t, "the container is gone", func() bool { return len(p.containers()) == 0 })

	go c.CallTool(t.Context(), call) //nolint:errcheck // it is abandoned
	c.awaitLog(t, "job has its container", 2)
	p.must(c.stdin.Close())
	c.awaitLog(t, "status=cancelled", 2)
	_ = c.Close()
	p.mustHaveNothingLeft()
}

func TestKillNineDuringABuildLosesNothingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.write("models/stuck.sql", `{% if execute %}{% do run_query("delete from raw_rides; checkpoint") %}{% endif %}`+spin)
	before := p.fingerprint()
	build := p.startUntil("SPINNING", "build", "-s", "stuck")
	p.must(build.Process.Signal(syscall.SIGKILL))
	_ = build.Wait()
	eventually(t, "the container has ended itself", func() bool { return len(p.containers()) == 0 })
	p.mustBeUnchanged(before)

	if rows := p.job("show", "--inline", "select count(*) from raw_rides").mustSucceed().field("rows"); rows != "[[60]]" {
		t.Errorf("rows = %s", rows)
	}
	p.mustHaveNothingLeft()
}
