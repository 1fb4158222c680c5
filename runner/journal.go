package runner

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/records"
)

const (
	// cancelPoll is how soon a job sees that another process has asked to cancel it.
	cancelPoll = 250 * time.Millisecond
	// logBatch is how many lines may gather before a job's log is written.
	logBatch = 200
	// logDelay is how long after the last write a new line is written at once.
	logDelay = 250 * time.Millisecond
)

// OpenRecords opens the job records that all processes with this state folder share.
func OpenRecords(cfg *config.Config) (*records.Store, error) {
	return records.Open(filepath.Join(cfg.StateDir, "jobs.db"), cfg.Limits.Records)
}

// A journal opens the records at first use, and again after a failure.
type journal struct {
	cfg *config.Config
	log *slog.Logger

	mu    sync.Mutex
	store *records.Store
}

func newJournal(cfg *config.Config, log *slog.Logger) *journal { return &journal{cfg: cfg, log: log} }

func (j *journal) open() (_ *records.Store, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.store == nil {
		j.store, err = OpenRecords(j.cfg)
	}
	return j.store, err
}

// write runs one write of a job's record, and logs its failure.
func (j *journal) write(id string, write func(context.Context, *records.Store) error) {
	store, err := j.open()
	if err == nil {
		err = write(context.Background(), store)
	}
	if err != nil {
		j.log.Error("a job's record was not written", "job", id, "cause", err)
	}
}

func (j *journal) markLost(ctx context.Context, alive func(owner string) bool) error {
	store, err := j.open()
	if err == nil {
		_, err = store.MarkLost(ctx, alive)
	}
	return err
}

func (j *journal) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.store == nil {
		return nil
	}
	return j.store.Close()
}

// A NodeReporter is an Output with results for nodes, which go in the job's record.
type NodeReporter interface {
	NodeResults() []records.Node
}

func nodesOf(out Output) []records.Node {
	if reporter, ok := out.(NodeReporter); ok {
		return reporter.NodeResults()
	}
	return nil
}

func (j *Job) asRecord() records.Record {
	record := records.Record{
		JobID: j.id, Owner: j.runner.owner.ID, Caller: j.caller.name, Tool: j.tool.Name, Class: j.class.String(),
		Decision: "allowed", Status: string(j.status), CreatedAt: j.created, StartedAt: j.started,
	}
	if j.status == Denied {
		record.Decision = "denied"
	}
	if j.project != nil {
		record.Project = j.project.dir
	}
	if j.plan != nil {
		record.Target, record.Snapshot, record.Image = j.plan.target.Name, j.plan.input.Snapshot.Hash, j.plan.image.Tag()
	}
	return record
}

// record stores the state of a job that has not ended.
func (j *Job) record() {
	j.runner.journal.write(j.id, func(ctx context.Context, s *records.Store) error { return s.Save(ctx, j.asRecord()) })
}

// finish stores how the job ended.
func (j *Job) finish(result *Result) {
	j.flushLog()
	record := j.asRecord()
	record.FinishedAt, record.Cached, record.Nodes = time.Now(), result.Cached, j.nodes
	for i := range record.Nodes {
		record.Nodes[i].Message = j.redact(record.Nodes[i].Message)
	}
	if e := result.Error; e != nil {
		record.ErrorCode, record.ErrorMessage = string(e.Code), j.redact(j.runner.forAgent(e).Message)
	}
	j.runner.journal.write(j.id, func(ctx context.Context, s *records.Store) error { return s.Save(ctx, record) })
	j.runner.Log.Info("job ended", "job", j.id, "caller", record.Caller, "tool", record.Tool, "class", record.Class,
		"status", record.Status, "code", record.ErrorCode, "took", time.Since(j.created).Round(time.Millisecond))
}

// A jobLog gathers a job's log lines, so that a flood of them is written in batches.
type jobLog struct {
	lines   []string
	flushed time.Time
}

func (j *Job) logEvent(e Event) {
	if e.Total > 0 || e.Printed {
		return
	}
	j.log.lines = append(j.log.lines, j.redact(e.Text))
	if len(j.log.lines) >= logBatch || time.Since(j.log.flushed) > logDelay {
		j.flushLog()
	}
}

func (j *Job) flushLog() {
	if len(j.log.lines) > 0 {
		j.runner.journal.write(j.id, func(ctx context.Context, s *records.Store) error { return s.AppendLog(ctx, j.id, j.log.lines...) })
		j.log = jobLog{flushed: time.Now()}
	}
}

// watchForCancels cancels the jobs that another process has asked us to.
func (r *Runner) watchForCancels() {
	ticker := time.NewTicker(cancelPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-r.ctx.Done():
			return
		}
		r.mu.Lock()
		idle := len(r.active) == 0
		r.mu.Unlock()
		if idle {
			continue
		}
		store, err := r.journal.open()
		if err != nil {
			continue // the job's own writes report it
		}
		ids, _ := store.CancelRequested(r.ctx, r.owner.ID) // asked again at the next tick
		r.mu.Lock()
		for _, id := range ids {
			if cancel := r.active[id]; cancel != nil {
				cancel(errRequested)
			}
		}
		r.mu.Unlock()
	}
}
