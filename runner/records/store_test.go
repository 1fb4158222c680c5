package records

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t testing.TB, path string, keep int) *Store {
	t.Helper()
	s, err := Open(path, keep)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func newStore(t testing.TB, keep int) *Store { return openAt(t, t.TempDir()+"/jobs.db", keep) }

// result pairs a call's value with its error, to check both in one line.
type result[T any] struct {
	value T
	err   error
}

func got[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) want(t *testing.T, want T) {
	t.Helper()
	must(t, r.err)
	if diff := cmp.Diff(want, r.value); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("error = %v, want %v", err, want)
	}
}

func runSQL(t *testing.T, path, script string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.Exec(script)
	must(t, errors.Join(err, db.Close()))
}

func TestAVersion1StoreStillOpens(t *testing.T) {
	script, err := os.ReadFile("testdata/v1.sql")
	must(t, err)
	path := t.TempDir() + "/jobs.db"
	runSQL(t, path, string(script))
	s, r := openAt(t, path, 10), fullRecord()
	got(s.Get(t.Context(), "full")).want(t, r)
	got(s.Log(t.Context(), "full", 0)).want(t, []Line{{1, r.StartedAt, "hello"}})
	got(s.Built(t.Context(), "shop")).want(t, map[string]Built{"model.shop.orders": {"f1", `"main"."orders"`, r.FinishedAt}})
	save(t, s, Record{JobID: "new", Status: StatusSucceeded})
}

func TestOpenRefusesWhatItCannotUse(t *testing.T) {
	dir := t.TempDir()
	runSQL(t, dir+"/newer", "PRAGMA user_version = 99")
	must(t, os.WriteFile(dir+"/text", []byte(strings.Repeat("text ", 100)), 0o600))
	must(t, os.Mkdir(dir+"/folder", 0o700))
	for _, tc := range []struct {
		name string
		keep int
		want string
	}{
		{"newer", 1, "a newer dbtbox wrote them (schema version 99"},
		{"text", 1, "move it away"},
		{"folder", 1, "not a regular file"},
		{"new", 0, "at least 1"},
	} {
		if _, err := Open(dir+"/"+tc.name, tc.keep); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: error = %v, want one with %q", tc.name, err, tc.want)
		}
	}
}

func TestFilesArePrivateAndWhereTheyWereAskedFor(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?mode=memory#%41")
	save(t, openAt(t, dir+"/jobs.db", 1), fullRecord())
	entries, err := os.ReadDir(dir)
	modes := map[string]os.FileMode{}
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		modes[entry.Name()] = info.Mode()
	}
	got(modes, err).want(t, map[string]os.FileMode{
		"jobs.db": 0o600, "jobs.db-shm": 0o600, "jobs.db-wal": 0o600, "jobs.db.lock": 0o600,
	})
}

func TestTheStoreRecoversFromAFullDisk(t *testing.T) {
	s, ctx := newStore(t, 10), t.Context()
	r := Record{JobID: "a", Status: StatusRunning}
	save(t, s, r)
	_, err := s.db.Exec("PRAGMA max_page_count = 1") // SQLite reads this as "no more than now"
	must(t, err)
	r.Status, r.ErrorMessage = StatusFailed, strings.Repeat("x", maxTextBytes)
	for _, err := range []error{s.Save(ctx, r), s.AppendLog(ctx, "a", "first", r.ErrorMessage)} {
		if err == nil || !strings.Contains(err.Error(), "disk is full") {
			t.Fatalf("error = %v, want a full disk", err)
		}
	}
	got(s.Log(ctx, "a", 0)).want(t, []Line{})

	_, err = s.db.Exec("PRAGMA max_page_count = 100000")
	must(t, err)
	save(t, s, r)
	got(s.Get(ctx, "a")).want(t, r)
}

func TestProcessesShareAStoreFromItsFirstOpen(t *testing.T) {
	const processes, goroutines, jobs = 4, 2, 10
	if path := os.Getenv("RECORDS_PATH"); path != "" {
		var wg sync.WaitGroup
		for g := range goroutines {
			wg.Go(func() {
				s, ctx := openAt(t, path, 1000), t.Context()
				for j := range jobs {
					id := fmt.Sprint(os.Getpid(), g, j)
					must(t, errors.Join(
						s.Save(ctx, Record{JobID: id, Status: StatusRunning}),
						s.AppendLog(ctx, id, "line"),
						s.Save(ctx, Record{JobID: id, Status: StatusSucceeded})))
				}
			})
		}
		wg.Wait()
		return
	}
	path := t.TempDir() + "/jobs.db"
	var wg sync.WaitGroup
	for range processes {
		wg.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), "RECORDS_PATH="+path, "GORACE=atexit_sleep_ms=0")
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	wg.Wait()
	all, err := openAt(t, path, 1000).List(t.Context(), Filter{})
	statuses := map[string]int{}
	for _, r := range all {
		statuses[r.Status]++
	}
	got(statuses, err).want(t, map[string]int{StatusSucceeded: processes * goroutines * jobs})
}

func TestBuiltTablesAreKeptByWarehouse(t *testing.T) {
	s, ctx := newStore(t, 1), t.Context()
	old, rebuilt := Built{"old", "r", time.Unix(1, 0)}, Built{"new", "r", time.Unix(2, 0)}
	must(t, s.RecordBuilt(ctx, "dev", map[string]Built{"a": old, "b": old, "c": old}))
	must(t, s.RecordBuilt(ctx, "prod", map[string]Built{"a": old, "b": old}))
	must(t, s.RecordBuilt(ctx, "dev", map[string]Built{"a": rebuilt}))
	must(t, s.ForgetBuilt(ctx, "dev", []string{"b", "unknown"}))
	must(t, s.ForgetBuilt(ctx, "dev", nil))
	got(s.Built(ctx, "dev")).want(t, map[string]Built{"a": rebuilt, "c": old})
	got(s.Built(ctx, "prod")).want(t, map[string]Built{"a": old, "b": old})
}
