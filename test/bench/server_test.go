package bench

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

type args = map[string]any

// A server is an MCP server on stdio, in a checkout.
type server struct {
	*harness.Server
	c       *checkout
	started time.Duration // from starting the process to the end of the handshake
}

func (c *checkout) serve(cmd *exec.Cmd) *server {
	s := &server{c: c}
	s.started = timed(func() { s.Server = harness.Serve(c.b, cmd) })
	return s
}

func (s *server) close() { _ = s.Close() } // how a server exits is not measured

func (c *checkout) dbtbox() *server { return c.serve(c.Command()) }

// dbtMCP starts dbt Labs' server with only the tools that run the dbt command.
func (c *checkout) dbtMCP() *server {
	cmd := c.peer("dbt-mcp")
	cmd.Env = append(cmd.Env, "DBT_MCP_ENABLE_DBT_CLI=true", "DISABLE_MCP_APPS=true", "DBT_CLI_TIMEOUT=600",
		"DBT_PROJECT_DIR="+c.Dir, "DBT_PATH="+c.peer("dbt").Path)
	return c.serve(cmd)
}

// dbtCoreMCP starts the server that keeps one dbt process warm. It finds dbt in the project's .venv.
func (c *checkout) dbtCoreMCP() *server {
	c.Must(os.Symlink(harness.InRepository(".tools/peers/dbt"), c.Path(".venv")))
	cmd := c.peer("dbt-core-mcp", "--project-dir", c.Dir)
	cmd.Env = append(cmd.Env, "FASTMCP_CHECK_FOR_UPDATES=off", "FASTMCP_SHOW_SERVER_BANNER=false")
	return c.serve(cmd)
}

// call times one call. Its answer must have the wanted text, so that no failure passes for speed.
func (s *server) call(tool string, arguments args, want string) time.Duration {
	s.c.b.Helper()
	reply, err := s.Call(s.c.b.Context(), tool, arguments, nil)
	s.c.Must(err)
	if reply.IsError || !strings.Contains(reply.Text, want) {
		s.c.b.Fatalf("%s %v: want %q in:\n%.2000s", tool, arguments, want, reply.Text)
	}
	return reply.Took
}

// The calls of dbtbox that are compared.

func (s *server) show(n int) time.Duration {
	sql, answer := s.c.query(n)
	return s.call("dbt_show", args{"sql": sql}, answer)
}

// burst sends new previews at once, and returns the time until the last answer.
func (s *server) burst(first int) time.Duration {
	return atOnce(burstSize, func(i int) {
		sql, answer := s.c.query(first + i)
		if reply, err := s.Call(s.c.b.Context(), "dbt_show", args{"sql": sql}, nil); err != nil || !strings.Contains(reply.Text, answer) {
			s.c.b.Errorf("want %q, got %v and %+v", answer, err, reply)
		}
	})
}

// rest waits until the machine has been nearly idle for a second, which is when the pool is full.
func (s *server) rest() {
	idle := func() (seconds float64) {
		var up float64
		_, err := fmt.Sscan(s.c.Read("/proc/uptime"), &up, &seconds)
		s.c.Must(err)
		return seconds
	}
	for range 30 {
		before := idle()
		if time.Sleep(time.Second); idle()-before > float64(runtime.NumCPU())-0.3 {
			return
		}
	}
	s.c.b.Log("the machine is busy with something else")
}

// firstCall starts a server with empty caches, and times its first preview.
func (c *checkout) firstCall(n int, env ...string) time.Duration {
	c.Must(os.RemoveAll(c.State))
	cmd := c.Command()
	cmd.Env = append(cmd.Env, env...)
	s := c.serve(cmd)
	defer s.close()
	return s.show(n)
}

func (s *server) peerShow(n int) time.Duration {
	sql, answer := s.c.query(n)
	return s.call("show", args{"sql_query": sql}, answer)
}

func (s *server) compile(want string) time.Duration {
	return s.call("dbt_compile", args{"models": s.c.model}, want)
}

func (s *server) ls(int) time.Duration {
	return s.call("dbt_ls", args{"resource_type": "model"}, "model.")
}

func (s *server) backToBack() timings {
	return repeat(30, 0, func(i int) time.Duration { return s.show(200 + i) })
}

func (c *checkout) showByCLI(n int) time.Duration {
	sql, answer := c.query(n)
	return timed(func() {
		if out := c.MustRun(c.Command("show", "--inline", sql)); !strings.Contains(out, answer) {
			c.b.Fatalf("want %q in:\n%s", answer, out)
		}
	})
}

var peakLine = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMB is the most memory that the server's own process has had resident. It needs Linux.
func (s *server) peakMB() float64 {
	s.c.b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID))
	s.c.Must(err)
	kib, err := strconv.ParseFloat(string(peakLine.FindSubmatch(status)[1]), 64)
	s.c.Must(err)
	return kib * 1024 / 1e6
}

// repeat takes n samples, each after a pause.
func repeat(n int, pause time.Duration, sample func(i int) time.Duration) (all timings) {
	for i := range n {
		time.Sleep(pause)
		all = append(all, sample(i))
	}
	return all
}

// inTurn takes n samples each of two contestants, 0 and 1, by turns and each after a pause.
func inTurn(n int, pause time.Duration, sample func(who, i int) time.Duration) (first, second timings) {
	all := repeat(2*n, pause, func(i int) time.Duration { return sample(i%2, i/2) })
	for pair := range slices.Chunk(all, 2) {
		first, second = append(first, pair[0]), append(second, pair[1])
	}
	return first, second
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}
