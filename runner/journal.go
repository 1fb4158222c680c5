package runner

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/records"
)

const (
	// syncEvery is how soon other processes see a job's log, and the job sees their request to cancel it.
	syncEvery = 250 * time.Millisecond
	// logBatch is how many lines may gather before a job's log is written.
	logBatch = 200
)

// OpenRecords opens the job records that all processes with this state folder share.
func OpenRecords(cfg *config.Config) (*records.Store, error) {
	return records.Open(filepath.Join(cfg.StateDir, "jobs.db"), cfg.Limits.Records)
}

// Records returns all the job records, for the operator, once the jobs of dead processes are
// marked as lost. They are closed with the runner.
func (r *Runner) Records(ctx context.Context) (*records.Store, error) {
	store, err := r.journal.open()
	if err == nil {
		_, err = store.MarkLost(ctx, r.owner.Alive)
	}
	return store, err
}

// A journal opens the records at first use, and again after a failure.
type journal struct {
	cfg *config.Config
	log *slog.Logger

	mu    sync.Mutex
	store *records.Store

	backlog backlog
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

func (j *journal) save(record records.Record) error {
	store, err := j.open()
	if err != nil {
		return err
	}
	return store.Save(context.Background(), record)
}

// appendLog only reports a failure: a job is worth more than its log.
func (j *journal) appendLog(id string, lines []string) {
	store, err := j.open()
	if err == nil {
		err = store.AppendLog(context.Background(), id, lines...)
	}
	if err != nil {
		j.log.Error("a job's log was not written", "job", id, "cause", err)
	}
}

func (j *journal) close() error {
	if n, err := j.backlog.flush(j.save); err != nil {
		j.log.Error("the ends of some jobs will not be recorded", "jobs", n, "cause", err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.store == nil {
		return nil
	}
	return j.store.Close()
}

func recordsFault(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Unavailable, "dbtbox can't use its job records, and runs no job without them.").
		WithHint("The disk of the operator's state folder may be full.").Because(err)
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

// record stores the state of a job that has not ended. If that fails, the job must not go on.
func (j *Job) record() error {
	err := j.runner.journal.save(j.asRecord())
	j.recorded = j.recorded || err == nil
	return recordsFault(err)
}

// finish stores how the job ended.
func (j *Job) finish(result *Result) {
	j.flushLog()
	record := j.asRecord()
	record.FinishedAt, record.Cached, record.Nodes = time.Now(), result.Cached, j.nodes
	for i := range record.Nodes {
		node := &record.Nodes[i]
		node.UniqueID, node.Message = j.redact(node.UniqueID), j.redact(withhold(node.Message))
	}
	if e := result.Error; e != nil {
		record.ErrorCode, record.ErrorMessage = string(e.Code), j.redact(j.runner.forRecord(e))
	}
	if err := j.runner.journal.save(record); err != nil {
		message := "a job's end is not recorded yet"
		if !j.runner.journal.backlog.hold(record, j.recorded) {
			message = "a refused job will not be recorded"
		}
		j.runner.Log.Error(message, "job", j.id, "caller", record.Caller, "tool", record.Tool, "status", record.Status, "cause", err)
	}
	j.runner.Log.Info("job ended", "job", j.id, "caller", record.Caller, "project", record.Project, "tool", record.Tool,
		"class", record.Class, "status", record.Status, "code", record.ErrorCode, "took", time.Since(j.created).Round(time.Millisecond))
}

// forRecord returns what may be stored of an error. Agents read records, so it names no host path.
func (r *Runner) forRecord(e *fault.Error) string {
	message := e.Message
	// A dbt_error that the host wrote may quote a container's.
	if e.FromJob || e.Code == fault.DBTError {
		message = withhold(message)
	}
	message = r.hidePaths(message)
	switch {
	case e.Line > 0:
		return fmt.Sprintf("%s\nAt: %s:%d", message, e.File, e.Line)
	case e.File != "":
		return fmt.Sprintf("%s\nAt: %s", message, e.File)
	}
	return message
}

// A jobLog gathers a job's log lines, so that a flood of them is written in batches.
type jobLog struct {
	mu    sync.Mutex
	lines []string
}

func (j *Job) logEvent(e Event) {
	if e.Total > 0 || e.Printed {
		return
	}
	line := withhold(e.Text)
	if line == withheld {
		return
	}
	j.log.mu.Lock()
	j.log.lines = append(j.log.lines, j.redact(line))
	full := len(j.log.lines) >= logBatch
	j.log.mu.Unlock()
	if full {
		j.flushLog()
	}
}

// flushLog is safe for concurrent use.
func (j *Job) flushLog() {
	j.log.mu.Lock()
	defer j.log.mu.Unlock()
	if len(j.log.lines) > 0 {
		j.runner.journal.appendLog(j.id, j.log.lines)
		j.log.lines = nil
	}
}

// syncJobs writes the backlog and the logs of the jobs under way, and cancels those that another
// process has asked us to.
func (r *Runner) syncJobs() {
	_, _ = r.journal.backlog.flush(r.journal.save) // each was reported when its job ended
	r.mu.Lock()
	active := maps.Clone(r.active)
	r.mu.Unlock()
	if len(active) == 0 {
		return
	}
	store, err := r.journal.open()
	if err != nil {
		return // the jobs' own writes report it
	}
	unwanted, _ := store.CancelRequested(r.ctx, r.owner.ID) // asked again at the next tick
	for id, job := range active {
		job.flushLog()
		if slices.Contains(unwanted, id) {
			job.cancel(errRequested)
		}
	}
}
