package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

type args = map[string]any

// A server is an MCP server on stdio, seen from its client.
type server struct {
	b       *testing.B
	process *exec.Cmd
	session *sdk.ClientSession
	started time.Duration // from starting the process to the end of the handshake
}

func connect(b *testing.B, cmd *exec.Cmd) *server {
	b.Helper()
	began := time.Now()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).
		Connect(b.Context(), &sdk.CommandTransport{Command: cmd, TerminateDuration: 30 * time.Second}, nil)
	must(b, err)
	s := &server{b: b, process: cmd, session: session, started: time.Since(began)}
	b.Cleanup(s.close)
	return s
}

func (s *server) close() { _ = s.session.Close() }

func (c *checkout) dbtbox() *server { return connect(c.b, c.command("dbtbox")) }

// dbtMCP starts dbt Labs' server with only the tools that run the dbt command.
func (c *checkout) dbtMCP() *server {
	cmd := c.command("dbt-mcp")
	cmd.Env = append(cmd.Env, "DBT_MCP_ENABLE_DBT_CLI=true", "DISABLE_MCP_APPS=true", "DBT_CLI_TIMEOUT=600",
		"DBT_PROJECT_DIR="+c.dir, "DBT_PATH="+c.command("dbt").Path)
	return connect(c.b, cmd)
}

// dbtCoreMCP starts the server that keeps one dbt process warm. It finds dbt in the project's .venv.
func (c *checkout) dbtCoreMCP() *server {
	must(c.b, os.Symlink(filepath.Join(repository, ".tools/peers/dbt"), filepath.Join(c.dir, ".venv")))
	cmd := c.command("dbt-core-mcp", "--project-dir", c.dir)
	cmd.Env = append(cmd.Env, "FASTMCP_CHECK_FOR_UPDATES=off", "FASTMCP_SHOW_SERVER_BANNER=false")
	return connect(c.b, cmd)
}

// call times one call. Its answer must have the wanted text, so that no failure passes for speed.
func (s *server) call(tool string, arguments args, want string) time.Duration {
	s.b.Helper()
	began := time.Now()
	result, err := s.session.CallTool(s.b.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	took := time.Since(began)
	must(s.b, err)
	if text := result.Content[0].(*sdk.TextContent).Text; result.IsError || !strings.Contains(text, want) {
		s.b.Fatalf("%s %v: want %q in:\n%.2000s", tool, arguments, want, text)
	}
	return took
}

var peakLine = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMB is the most memory that the server's own process has had resident. It needs Linux.
func (s *server) peakMB() float64 {
	s.b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
	must(s.b, err)
	kib, err := strconv.ParseFloat(string(peakLine.FindSubmatch(status)[1]), 64)
	must(s.b, err)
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

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}
