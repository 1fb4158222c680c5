package outcome

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
)

func begin(t *testing.T, state, id string, keep int) *Draft {
	t.Helper()
	draft, err := Begin(state, id, keep)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { draft.file.Close() })
	return draft
}

func TestAnOutcomeIsPrivateBoundedAndAwaited(t *testing.T) {
	state := t.TempDir()
	draft := begin(t, state, "a", 1)
	if _, err := openLocked(path(state, "a"), os.O_RDONLY, unix.LOCK_SH|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
		t.Fatalf("a reader would not wait for the draft: %v", err)
	}
	finished := make(chan error)
	go func() {
		for range 100 {
			draft.Log(runner.Event{Text: strings.Repeat("x", 1<<20)})
		}
		draft.Log(runner.Event{Text: "the last line"})
		finished <- draft.Finish(&runner.Result{Status: runner.Failed, Error: fault.New(fault.DBTError, "a row").Because(errors.New("why"))})
	}()
	got, err := Read(state, "a")
	if err := errors.Join(err, <-finished); err != nil || got == nil {
		t.Fatalf("got %v, %v", got, err)
	}
	if last := got.Log[len(got.Log)-1]; last.Text != "the last line" || last.Seq != 101 || got.Cause != "why" || !strings.Contains(string(got.Result), "a row") {
		t.Errorf("got %s, the cause %q and the line %.50v", got.Result, got.Cause, last)
	}
	if info, _ := os.Stat(path(state, "a")); info.Mode().Perm() != 0o600 || info.Size() > maxLog+1000 {
		t.Errorf("the file has mode %v and %d bytes", info.Mode(), info.Size())
	}
}

func TestTheOldestOutcomesGoButNotThatOfAJobUnderWay(t *testing.T) {
	state := t.TempDir()
	for i := range 6 {
		if draft := begin(t, state, fmt.Sprint(i), 2); i > 0 {
			if err := draft.Finish(&runner.Result{}); err != nil {
				t.Fatal(err)
			}
		}
	}
	left, _ := os.ReadDir(filepath.Join(state, folder))
	if got := fmt.Sprint(left); got != "[- 0.json - 4.json - 5.json]" {
		t.Errorf("left are %s", got)
	}
}

func TestAFileIsReadOrTheReasonIsNamed(t *testing.T) {
	state := t.TempDir()
	begin(t, state, "a", 1).file.Close()
	for content, want := range map[string]string{
		`{"version":1,"result":{"status":"failed"},"text":"rows\n","log":[{"seq":1,"time":"2026-01-02T03:04:05Z","text":"a"}]}`: "rows",
		``:                         "<nil> <nil>", // its process was killed
		`{"version":1,"res`:        "is damaged",
		`{}`:                       "is damaged",
		`{"version":2,"log":true}`: "needs a newer dbtbox",
	} {
		if err := os.WriteFile(path(state, "a"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(Read(state, "a")); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", content, got)
		}
	}
}
