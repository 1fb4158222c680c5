package harness

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/mcpclient"
)

// A Process is a command in the background. If it outlasts its test, it is killed.
type Process struct {
	PID int

	tb     testing.TB
	cmd    *exec.Cmd
	log    syncBuffer
	exited chan struct{}
	err    error // once exited
}

// Start starts a command, and keeps its standard error as its log. A test that fails shows the
// log, and a data race in the log fails the test.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{tb: tb, cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr, cmd.WaitDelay = &p.log, 10*time.Second // a child that it leaves may hold the log open
	Must(tb, cmd.Start())
	p.PID = cmd.Process.Pid
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.Signal(os.Kill)
		<-p.exited
		if tb.Failed() || strings.Contains(p.Log(), "DATA RACE") {
			tb.Errorf("the log of %s:\n%s", cmd, p.Log())
		}
	})
	return p
}

// Signal signals the process, unless it has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait waits for the process to exit, and returns how it did, as [exec.Cmd.Wait] does. It may be called again.
func (p *Process) Wait() error {
	p.tb.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.tb.Fatalf("%s did not exit", p.cmd)
	}
	return p.err
}

// Log returns what the process has written to its standard error so far.
func (p *Process) Log() string { return p.log.String() }

// AwaitLog waits until the log has some text n times.
func (p *Process) AwaitLog(text string, n int) {
	p.tb.Helper()
	logged := func() bool { return strings.Count(p.Log(), text) >= n }
	Poll(func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return logged()
		}
	})
	if !logged() {
		p.tb.Fatalf("the log does not have %q %d times", text, n)
	}
}

// A Server is an MCP server on stdio, with its client.
type Server struct {
	*Process
	*mcpclient.Client
	Stdin *os.File // closing it leaves without a word
}

// Serve starts an MCP server on stdio, and connects to it. The client leaves when the test ends.
func Serve(tb testing.TB, cmd *exec.Cmd) *Server {
	tb.Helper()
	// The command's own pipes would close as it exits, perhaps before its last answer is read.
	itsStdin, stdin, err := os.Pipe()
	Must(tb, err)
	stdout, itsStdout, err := os.Pipe()
	Must(tb, err)
	cmd.Stdin, cmd.Stdout = itsStdin, itsStdout
	s := &Server{Process: Start(tb, cmd), Stdin: stdin}
	itsStdin.Close()
	itsStdout.Close()
	s.Client, err = mcpclient.Stdio(tb.Context(), stdout, stdin)
	Must(tb, err)
	tb.Cleanup(func() { _ = s.Close() }) // the test may have killed it
	return s
}

// Close leaves as a client does, and waits for the server to exit.
func (s *Server) Close() error {
	s.Client.Close()
	return s.Wait()
}

var serving = regexp.MustCompile(`Serving MCP at (\S+)/mcp\n`)

// ServeHTTP starts dbtbox as a service on loopback, and returns the root of its URLs.
func (p *Project) ServeHTTP() (_ *Process, url string) {
	p.tb.Helper()
	service := Start(p.tb, p.Command("serve", "--http", "127.0.0.1:0"))
	service.AwaitLog("/mcp\n", 1)
	return service, serving.FindStringSubmatch(service.Log())[1]
}

// A syncBuffer can be read while a process writes it.
type syncBuffer struct {
	mu sync.Mutex
	b  strings.Builder
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}
