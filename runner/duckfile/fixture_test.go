package duckfile

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

const header = "checksumDUCK"

// TestMain doubles as another process, which does one thing to a database,
// prints how it went and keeps its locks until its input ends.
func TestMain(m *testing.M) {
	role, path, ok := strings.Cut(os.Getenv("DUCKFILE_PEER"), " ")
	if !ok {
		os.Exit(m.Run())
	}
	f, err := unix.Open(path, unix.O_RDWR, 0)
	if err == nil {
		// This is how DuckDB locks.
		lock := unix.Flock_t{Type: map[string]int16{"read": unix.F_RDLCK, "write": unix.F_WRLCK}[role]}
		err = unix.FcntlFlock(uintptr(f), unix.F_SETLK, &lock)
	}
	fmt.Println(err == nil)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

type peer struct {
	pid    int
	locked bool
	stop   func()
}

func startPeer(t *testing.T, role, path string) peer {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "DUCKFILE_PEER="+role+" "+path)
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	stop := func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(stop)
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return peer{cmd.Process.Pid, line == "true\n", stop}
}

func canLock(t *testing.T, role, path string) bool {
	t.Helper()
	p := startPeer(t, role, path)
	p.stop()
	return p.locked
}

type fixture struct {
	*Lender
	t    testing.TB
	path string
}

func newFixture(t testing.TB) fixture {
	state := t.TempDir()
	project, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return fixture{NewLender(state+"/scratch", state+"/locks"), t, project + "/dev.duckdb"}
}

func (f fixture) dst() string { return f.t.TempDir() + "/dev.duckdb" }

func (f fixture) share() *Loan { return f.keep(f.Share(f.t.Context(), f.path, f.dst(), 0)) }

func (f fixture) checkout() *Loan { return f.keep(f.Checkout(f.t.Context(), f.path, f.dst(), 0)) }

func (f fixture) keep(loan *Loan, err error) *Loan {
	f.t.Helper()
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, loan.Close()) })
	return loan
}

// moveToAnotherFileSystem puts the database where no link can reach the state folder.
func (f *fixture) moveToAnotherFileSystem() {
	dir, err := os.MkdirTemp("/dev/shm", "duckfile")
	if err != nil {
		f.t.Skipf("no second file system: %v", err)
	}
	f.t.Cleanup(func() { must(f.t, os.RemoveAll(dir)) })
	f.path = dir + "/dev.duckdb"
}

// files maps what follows the database's name to that file's content.
type files map[string]string

func write(t testing.TB, path string, mode os.FileMode, content files) {
	t.Helper()
	for suffix, text := range content {
		must(t, os.WriteFile(path+suffix, []byte(text), mode))
		must(t, os.Chmod(path+suffix, mode))
	}
}

// wantFolder checks everything in the folder of path, so strays fail too.
func wantFolder(t *testing.T, path string, want files) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	got := files{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(filepath.Dir(path), entry.Name()))
		must(t, err)
		got[strings.TrimPrefix(entry.Name(), filepath.Base(path))] = string(data)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("folder of %s (-want +got):\n%s", path, diff)
	}
}

func stat(t *testing.T, path string) *unix.Stat_t {
	t.Helper()
	var s unix.Stat_t
	must(t, unix.Lstat(path, &s))
	return &s
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
