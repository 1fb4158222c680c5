package box_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/internal/kube"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// evaluator answers each line of Python with one of JSON.
const evaluator = `
import json, os, pathlib, socket, sys
def listing(top):
    found = {}
    for parent, folders, files in os.walk(top):
        found.update({os.path.relpath(f"{parent}/{n}", top): open(f"{parent}/{n}").read() for n in files})
        if not folders + files and parent != top:
            found[parent] = "an empty folder"
    return found
for line in sys.stdin:
    try:
        answer = eval(line)
    except OSError as exc:
        answer = exc.strerror
    print(json.dumps(answer), flush=True)
`

type engine interface {
	sandbox.Engine
	Sweep(ctx context.Context, realm string, alive func(owner string) bool) error
}

type subject struct {
	box.Box
	t       *testing.T
	engine  engine
	owner   sandbox.Owner
	answers *bufio.Reader
}

// start starts the evaluator on Docker, or under `make test-kubernetes` on the cluster.
func start(t *testing.T, outputs ...string) *subject {
	t.Helper()
	s := &subject{t: t, owner: sandbox.Owner{Realm: fmt.Sprint("test-", rand.Uint64()), ID: "owner"}}
	var err error
	if os.Getenv("DBTBOX_ENGINE_KIND") == "kubernetes" {
		s.engine, err = kube.Connect(kube.Options{Namespace: os.Getenv("DBTBOX_ENGINE_NAMESPACE"), RequestCPUs: 0.01, RequestMemory: 1 << 20, ScheduleTimeout: time.Minute})
	} else {
		s.engine, err = docker.Connect(os.Getenv("DBTBOX_ENGINE_HOST"))
	}
	must(t, err)
	s.Box, err = box.On(s.engine, t.TempDir(), func(err error) error { return err }).Start(t.Context(), box.Spec{Outputs: outputs, Spec: sandbox.Spec{
		Image: images.Recipe{}.Tag(), Program: []string{"/opt/dbtbox/bin/python", "-I", "-c", evaluator}, Owner: s.owner,
		Limits: sandbox.Limits{Memory: 128 << 20, Scratch: 1 << 20, CPUs: 1, Processes: 16},
	}})
	must(t, err)
	t.Cleanup(func() {
		must(t, s.Close().Err)
		must(t, s.Remove())
	})
	s.answers = bufio.NewReader(s)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *subject) want(expression string, want any) {
	s.t.Helper()
	_, err := fmt.Fprintln(s, expression)
	must(s.t, err)
	line, err := s.answers.ReadBytes('\n')
	must(s.t, err)
	var got any
	must(s.t, json.Unmarshal(line, &got))
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%.80s:\n%.2000s", expression, diff)
	}
}

func TestContractPutLeavesExactlyTheFilesAndMovesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	s, random := start(t), rand.New(rand.NewPCG(1, 2))
	names := [][]string{{"a", "a/b", "a/b/c.sql"}, {"d/é, \"$x\".yml"}, {"d/e/-f", "d/e"}, {"g"}} // one of each can be there
	contents := []string{"", "x", strings.Repeat("long ", 30_000)}
	modified, held := time.Unix(1_500_000_000, 123_000), map[string]string{}
	for range 25 {
		store, hashes, want := t.TempDir(), map[string]string{}, map[string]any{}
		for _, rivals := range names {
			if name, n := rivals[random.IntN(len(rivals))], random.IntN(len(contents)+1); n < len(contents) {
				hashes[name], want[name] = fmt.Sprint(n), contents[n]
				if file := filepath.Join(store, hashes[name]); hashes[name] != held[name] {
					must(t, os.WriteFile(file, []byte(contents[n]), 0o644))
					must(t, os.Chtimes(file, modified, modified))
				}
			}
		}
		must(t, s.Put(t.Context(), "work/project", box.NewTree(hashes, func(name string) string {
			if hashes[name] == held[name] {
				t.Errorf("%s is moved again", name)
			}
			return filepath.Join(store, hashes[name])
		})))
		held = hashes
		s.want(`listing("/box/work/project")`, want)
		s.want(`all(p.stat().st_mtime_ns == 1500000000000123000 for p in pathlib.Path("/box").rglob("*") if p.is_file())`, true)
	}
}

func TestContractABoxIsConfined(t *testing.T) {
	t.Parallel()
	s := start(t)
	must(t, s.Copy(t.Context(), "saved/one", strings.NewReader("kept")))
	for _, write := range []string{
		`open("/box/saved/one", "w")`, `open("/box/new", "w")`, `os.remove("/box/saved/one")`, `os.chmod("/box/saved/one", 0o666)`, `open("/var/tmp/new", "w")`,
	} {
		s.want(write, "Read-only file system")
	}
	s.want(`listing("/box")`, map[string]any{"saved/one": "kept"})
	s.want(`pathlib.Path("/tmp/small").write_text("ok")`, 2.0)
	s.want(`pathlib.Path("/tmp/large").write_bytes(bytes(2 << 20))`, "No space left on device")
	s.want(`[os.getpid(), os.getuid() != 0, os.path.exists("/out")]`, []any{1.0, true, false})
	s.want(`(l := socket.create_server(("127.0.0.1", 0))) and socket.create_connection(l.getsockname()).getpeername()[0]`, "127.0.0.1")
	s.want(`len("`+strings.Repeat("x", 3<<20)+`" * 1) and "y" * 200_000`, strings.Repeat("y", 200_000))
	if !s.Intact() {
		t.Error("the box is not intact")
	}
}

func TestContractAnOutputIsCollectedAfterTheEnd(t *testing.T) {
	t.Parallel()
	s := start(t, "target")
	s.want(`os.umask(0) * 0 or os.makedirs("/out/target/run") or pathlib.Path("/out/target/run/m.sql").write_text("z" * 100_000)`, 100_000.0)
	must(t, s.Close().Err)
	dir, err := s.Collect(t.Context(), "target")
	must(t, err)
	if data, err := os.ReadFile(filepath.Join(dir, "run/m.sql")); len(data) != 100_000 {
		t.Errorf("got %d bytes: %v", len(data), err)
	}
	must(t, s.Remove())
	if _, err := os.Stat(dir); err == nil {
		t.Error("the output outlasts its box")
	}
}

func TestContractAPrivateOutputIsNotLeftOutInSilence(t *testing.T) {
	t.Parallel()
	for _, private := range []string{"/out/target/run", "/out/target/run/m.sql"} {
		s := start(t, "target")
		s.want(`os.umask(0) * 0 or os.makedirs("/out/target/run") or pathlib.Path("/out/target/run/m.sql").touch() or os.chmod("`+private+`", 0o700) or 1`, 1.0)
		must(t, s.Close().Err)
		if dir, err := s.Collect(t.Context(), "target"); err == nil {
			if _, err := os.Stat(filepath.Join(dir, "run/m.sql")); errors.Is(err, os.ErrNotExist) {
				t.Errorf("%s was left out", private)
			}
		}
	}
}

func TestContractAnExitHasItsStatusAndItsLastWords(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, err := fmt.Fprintln(s, `os.write(2, b"last words") and os._exit(7)`)
	must(t, err)
	_, _ = io.Copy(io.Discard, s)
	if exit := s.Close(); exit != (sandbox.Exit{Code: 7, Stderr: "last words"}) {
		t.Errorf("got %+v", exit)
	}
}

func TestContractASweepEndsOnlyTheBoxesOfTheDead(t *testing.T) {
	t.Parallel()
	s := start(t)
	must(t, s.engine.Sweep(t.Context(), s.owner.Realm, func(string) bool { return true }))
	must(t, s.engine.Sweep(t.Context(), "another", func(string) bool { return false }))
	s.want("1 + 1", 2.0)
	must(t, s.engine.Sweep(t.Context(), s.owner.Realm, func(id string) bool { return id != s.owner.ID }))
	if rest, _ := io.ReadAll(s.answers); len(rest) > 0 {
		t.Errorf("the box said %q", rest)
	}
}
