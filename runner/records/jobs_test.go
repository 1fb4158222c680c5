package records

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func fullRecord() Record {
	return Record{
		JobID: "full", Owner: "owner-1", Caller: "cli", Project: "/srv/shop", Target: "dev", Tool: "dbt_build",
		Class: "EXECUTION", Decision: "allowed", Status: StatusFailed, Snapshot: "sha256:aa", Image: "sha256:bb",
		Cached: true, CreatedAt: time.Unix(1700000000, 1), StartedAt: time.Unix(1700000001, 0),
		FinishedAt: time.Unix(1700000002, 0), ErrorCode: "tests_failed", ErrorMessage: `it's "broken"`,
		Nodes: []Node{
			{UniqueID: "test.shop.a", Status: "fail", Message: "Got 3 results", Failures: new(int64(3)), Seconds: 0.25},
			{UniqueID: "test.shop.b", Status: "pass", Failures: new(int64(0))},
		},
	}
}

func save(t testing.TB, s *Store, records ...Record) {
	t.Helper()
	for _, r := range records {
		must(t, s.Save(t.Context(), r))
	}
}

func listIDs(t *testing.T, s *Store, f Filter) result[string] {
	records, err := s.List(t.Context(), f)
	var ids []string
	for _, r := range records {
		ids = append(ids, r.JobID)
	}
	return got(strings.Join(ids, " "), err)
}

func TestARecordChangesUntilItIsFinal(t *testing.T) {
	s := newStore(t, 10)
	for _, status := range []string{"succeeded", "failed", "denied", "timed_out", "cancelled", "lost"} {
		queued, final := Record{JobID: status, Status: StatusQueued}, fullRecord()
		final.JobID, final.Status = status, status
		save(t, s, queued)
		got(s.Get(t.Context(), status)).want(t, queued)
		save(t, s, final, queued, Record{JobID: status, Status: StatusFailed})
		got(s.Get(t.Context(), status)).want(t, final)
	}
	_, err := s.Get(t.Context(), "unknown")
	wantIs(t, err, ErrNotFound)
	for _, r := range []Record{{Status: StatusQueued}, {JobID: "a", Status: "done"}} {
		if s.Save(t.Context(), r) == nil {
			t.Errorf("saved %+v", r)
		}
	}
}

func TestACancelledContextStillSaves(t *testing.T) {
	s := newStore(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, s.Save(ctx, fullRecord()))
	got(s.Get(t.Context(), "full")).want(t, fullRecord())
}

func TestListFiltersNewestFirst(t *testing.T) {
	s := newStore(t, 10)
	save(t, s,
		Record{JobID: "2", Project: "a", Caller: "y", Status: StatusQueued, CreatedAt: time.Unix(2, 0)},
		Record{JobID: "3", Project: "b", Caller: "x", Status: StatusQueued, CreatedAt: time.Unix(3, 0)},
		Record{JobID: "1", Project: "a", Caller: "x", Status: StatusQueued, CreatedAt: time.Unix(1, 0)})
	for _, tc := range []struct {
		filter Filter
		want   string
	}{
		{Filter{}, "3 2 1"},
		{Filter{Projects: []string{"a"}}, "2 1"},
		{Filter{Projects: []string{"a"}, Limit: 1}, "2"},
		{Filter{Projects: []string{"a", "b"}, Callers: []string{"x"}}, "3 1"},
		{Filter{Projects: []string{}}, ""},
		{Filter{Callers: []string{"') OR true --"}}, ""},
	} {
		listIDs(t, s, tc.filter).want(t, tc.want)
	}
	r := fullRecord()
	save(t, s, r)
	r.Nodes = nil
	got(s.List(t.Context(), Filter{Limit: 1})).want(t, []Record{r})
}

func TestRetentionKeepsUnfinishedJobsAndTheLastToFinish(t *testing.T) {
	s := newStore(t, 2)
	save(t, s, Record{JobID: "long", Status: StatusRunning})
	for _, id := range []string{"a", "b", "c"} {
		save(t, s, Record{JobID: id, Status: StatusSucceeded})
		must(t, s.AppendLog(t.Context(), id, "line"))
	}
	listIDs(t, s, Filter{}).want(t, "c b long")
	save(t, s, Record{JobID: "long", Status: StatusSucceeded})
	listIDs(t, s, Filter{}).want(t, "c long")
	got(query(t.Context(), s.db, scanString, "SELECT job_id FROM log")).want(t, []string{"c"})
}

func TestAHugeResultIsCutButKeepsItsFailures(t *testing.T) {
	s, long := newStore(t, 1), strings.Repeat("€", maxTextBytes)
	nodes := slices.Repeat([]Node{{UniqueID: "model.a", Status: "success", Message: long}}, 200)
	nodes = append(nodes, Node{UniqueID: "model.z", Status: "error", Message: long, Seconds: math.NaN()})
	save(t, s, Record{JobID: "a", Status: StatusFailed, Target: long, ErrorMessage: long, Nodes: nodes})
	r, err := s.Get(t.Context(), "a")
	must(t, err)

	last := r.Nodes[len(r.Nodes)-1]
	for _, text := range []string{r.Target, r.ErrorMessage, last.Message} {
		if len(text) > maxTextBytes || !utf8.ValidString(text) || !strings.HasSuffix(text, clipMark) {
			t.Errorf("a text of %d bytes was not cut cleanly", len(text))
		}
	}
	stored, err := json.Marshal(r.Nodes)
	must(t, err)
	if len(stored) > maxNodesBytes || last.UniqueID != "model.z" || len(r.Nodes)+r.NodesOmitted != len(nodes) {
		t.Errorf("%d nodes in %d bytes, ending in %s; %d omitted", len(r.Nodes), len(stored), last.UniqueID, r.NodesOmitted)
	}
	if nodes[0].Message != long {
		t.Error("Save changed its caller's nodes")
	}
}

func TestACancelRequestReachesOnlyTheOwnerOfAnUnfinishedJob(t *testing.T) {
	path, ctx := t.TempDir()+"/jobs.db", t.Context()
	server, cli := openAt(t, path, 10), openAt(t, path, 10)
	save(t, server, Record{JobID: "a", Owner: "me", Status: StatusQueued}, Record{JobID: "b", Owner: "me", Status: StatusQueued})
	must(t, cli.RequestCancel(ctx, "a"))
	save(t, server, Record{JobID: "a", Owner: "me", Status: StatusRunning})
	got(server.CancelRequested(ctx, "me")).want(t, []string{"a"})
	got(server.CancelRequested(ctx, "other")).want(t, []string{})

	save(t, server, Record{JobID: "a", Owner: "me", Status: StatusCancelled})
	got(server.CancelRequested(ctx, "me")).want(t, []string{})
	wantIs(t, cli.RequestCancel(ctx, "a"), ErrFinished)
	wantIs(t, cli.RequestCancel(ctx, "unknown"), ErrNotFound)
}

func TestOnlyADeadOwnersUnfinishedJobsAreLost(t *testing.T) {
	s := newStore(t, 10)
	save(t, s,
		Record{JobID: "a", Owner: "dead", Status: StatusQueued},
		Record{JobID: "b", Owner: "dead", Status: StatusRunning},
		Record{JobID: "c", Owner: "dead", Status: StatusSucceeded},
		Record{JobID: "d", Owner: "alive", Status: StatusRunning})
	alive := func(owner string) bool { return owner == "alive" }
	got(s.MarkLost(t.Context(), alive)).want(t, 2)
	got(s.MarkLost(t.Context(), alive)).want(t, 0)
	for id, want := range map[string]string{"a": StatusLost, "b": StatusLost, "c": StatusSucceeded, "d": StatusRunning} {
		r, err := s.Get(t.Context(), id)
		got(r.Status, err).want(t, want)
	}
}

// BenchmarkSave follows jobs through their states in a store at its retention limit.
func BenchmarkSave(b *testing.B) {
	s, r := newStore(b, 1000), fullRecord()
	step := func(i int) {
		if r.Status = []string{StatusQueued, StatusRunning, StatusSucceeded}[i%3]; r.Status == StatusQueued {
			r.JobID, r.CreatedAt = rand.Text(), time.Now()
		}
		must(b, s.Save(b.Context(), r))
	}
	for i := range 3000 {
		step(i)
	}
	for i := 0; b.Loop(); i++ {
		step(i)
	}
}
