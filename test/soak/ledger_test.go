package soak

import (
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// A ledger is what the clients saw, to hold the server's records to.
type ledger struct {
	t     *testing.T
	kills int

	mu       sync.Mutex
	answered map[string]reply // by job id
	outcomes map[string]int
	calls    int
}

func newLedger(t *testing.T) *ledger {
	return &ledger{t: t, answered: map[string]reply{}, outcomes: map[string]int{}}
}

func (l *ledger) enter(got reply, outcome string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls++
	l.outcomes[outcome]++
	if got.err != nil {
		return
	}
	if other, taken := l.answered[got.result.JobID]; taken {
		l.t.Errorf("two calls share a job:\n%v\n%v", other, got)
	}
	l.answered[got.result.JobID] = got
}

func (l *ledger) mustBeRight(got reply) {
	switch {
	case !got.right():
		l.t.Errorf("want the code %q and %s: %v", got.kind.code, got.kind.has(got.call), got)
		l.enter(got, "wrong")
	case got.kind.code != "":
		l.enter(got, "refused as "+got.kind.code)
	case got.kind.container:
		l.enter(got, "answered by a container")
	default:
		l.enter(got, "answered from the manifest")
	}
}

// audit compares the records of a server at rest with the replies and with its own count of jobs.
// It returns how many records have each status.
func (l *ledger) audit(s *server) map[string]int {
	t, all := l.t, s.allRecords()
	// A call that was cancelled early enough never reached the server.
	if ended := int(s.metrics(t)["dbtbox_jobs_total"]); len(all) != ended || ended > l.calls {
		t.Errorf("%d calls became %d jobs, which have %d records", l.calls, ended, len(all))
	}
	statuses, unrecorded := map[string]int{}, maps.Clone(l.answered)
	for _, record := range all {
		statuses[record.Status]++
		if !record.Final() || record.Status == "lost" {
			t.Errorf("a job did not end: %+v", record)
		}
		got, ok := unrecorded[record.JobID]
		delete(unrecorded, record.JobID)
		if ok && (record.Status != got.result.Status || record.ErrorCode != got.result.Error.Code || record.Caller != got.caller ||
			record.Tool != got.kind.tool || got.kind.code == "" && filepath.Base(record.Project) != got.project) {
			t.Errorf("%v, which is recorded as %+v", got, record)
		}
	}
	for _, got := range unrecorded {
		t.Errorf("no record: %v", got)
	}
	for _, outcome := range slices.Sorted(maps.Keys(l.outcomes)) {
		t.Logf("%5d %s", l.outcomes[outcome], outcome)
	}
	t.Logf("%d calls with the test's own, %d containers killed, %d records: %v", l.calls, l.kills, len(all), statuses)
	return statuses
}
