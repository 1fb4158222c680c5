package journal

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/runner/records"
)

const (
	// SyncEvery is how often Sync is to be called: how soon other processes see a job's log, and the
	// job sees their request to cancel it.
	SyncEvery = 250 * time.Millisecond
	// logBatch is how many lines may gather before a job's log is written.
	logBatch = 200
)

// An Entry is one job's record and log. Only Log is safe for concurrent use.
type Entry struct {
	journal   *Journal
	id, owner string
	cancel    func()
	saved     bool // the records have it as unfinished

	mu    sync.Mutex
	lines []string
}

// Begin returns the entry of a job, which must be finished. cancel is called if another process asks.
func (j *Journal) Begin(id, owner string, cancel func()) *Entry {
	e := &Entry{journal: j, id: id, owner: owner, cancel: cancel}
	j.entries.Store(e, nil)
	return e
}

// Save stores the state of a job that has not ended. If that fails, the job must not go on.
func (e *Entry) Save(record records.Record) error {
	record.JobID, record.Owner = e.id, e.owner
	err := e.journal.save(record)
	e.saved = e.saved || err == nil
	return Fault(err)
}

// Finish stores how the job ended, now or as soon as it can.
func (e *Entry) Finish(record records.Record) {
	j := e.journal
	j.entries.Delete(e)
	e.flush()
	record.JobID, record.Owner = e.id, e.owner
	if err := j.save(record); err != nil {
		message := "a job's end is not recorded yet"
		if !j.backlog.hold(record, e.saved) {
			message = "a refused job will not be recorded"
		}
		j.log.Error(message, "job", e.id, "caller", record.Caller, "tool", record.Tool, "status", record.Status, "cause", err)
	}
}

// Log adds a line to the job's log. A flood of them is written in batches.
func (e *Entry) Log(line string) {
	e.mu.Lock()
	e.lines = append(e.lines, line)
	full := len(e.lines) >= logBatch
	e.mu.Unlock()
	if full {
		e.flush()
	}
}

// flush only reports a failure: a job is worth more than its log.
func (e *Entry) flush() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.lines) == 0 {
		return
	}
	if err := e.journal.Use(func(s *records.Store) error { return s.AppendLog(context.Background(), e.id, e.lines...) }); err != nil {
		e.journal.log.Error("a job's log was not written", "job", e.id, "cause", err)
	}
	e.lines = nil
}

// Sync writes the backlog and the logs of the jobs under way, and cancels those that another
// process has asked us to. Calls must not overlap.
func (j *Journal) Sync(ctx context.Context) {
	_, _ = j.backlog.flush(j.save) // each was reported when its job ended
	unwanted := map[string][]string{}
	for key := range j.entries.Range {
		e := key.(*Entry)
		e.flush()
		if _, asked := unwanted[e.owner]; !asked {
			_ = j.Use(func(s *records.Store) (err error) { // the job's own writes report a failure
				unwanted[e.owner], err = s.CancelRequested(ctx, e.owner)
				return err
			})
		}
		if slices.Contains(unwanted[e.owner], e.id) {
			e.cancel()
		}
	}
}
