package records

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// ErrNotFound means that no job has the id, or that its record has aged out.
var ErrNotFound = errors.New("no such job")

const (
	jobColumns = `job_id, owner, caller, project, target, tool, class, decision, status, snapshot, image,
		cached, created_at, started_at, finished_at, error_code, error_message`

	nextFinishOrder = `(SELECT coalesce(max(finish_order), 0) + 1 FROM jobs)`

	upsertJob = `INSERT INTO jobs (` + jobColumns + `, nodes_omitted, nodes, finish_order)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19,
			CASE WHEN ?20 THEN ` + nextFinishOrder + ` END)
		ON CONFLICT (job_id) DO UPDATE SET
			owner = ?2, caller = ?3, project = ?4, target = ?5, tool = ?6, class = ?7, decision = ?8,
			status = ?9, snapshot = ?10, image = ?11, cached = ?12, created_at = coalesce(?13, created_at),
			started_at = ?14, finished_at = ?15, error_code = ?16, error_message = ?17,
			nodes_omitted = ?18, nodes = ?19, finish_order = excluded.finish_order
		WHERE finish_order IS NULL`

	// Counting by finish, not by start, keeps a long job's record from vanishing as it ends.
	pruneJobs = `DELETE FROM jobs WHERE finish_order < ` + nextFinishOrder + ` - ?`
)

// Save inserts or updates a job's record, cut to the store's limits. If the
// stored record is already final, Save leaves it alone and succeeds.
func (s *Store) Save(ctx context.Context, r Record) error {
	if r.JobID == "" || !r.Final() && r.Status != StatusQueued && r.Status != StatusRunning {
		return fmt.Errorf("record job %q with status %q: it needs an id and a known status", r.JobID, r.Status)
	}
	return wrap("record job "+r.JobID, s.save(ctx, r.bounded()))
}

func (s *Store) save(ctx context.Context, r Record) error {
	nodes, err := json.Marshal(r.Nodes)
	if err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.Stmt(s.upsert).Exec(r.JobID, r.Owner, r.Caller, r.Project, r.Target, r.Tool, r.Class,
			r.Decision, r.Status, r.Snapshot, r.Image, r.Cached, nanos(r.CreatedAt), nanos(r.StartedAt),
			nanos(r.FinishedAt), r.ErrorCode, r.ErrorMessage, r.NodesOmitted, string(nodes), r.Final())
		if err == nil && r.Final() {
			_, err = tx.Stmt(s.prune).Exec(s.keep)
		}
		return err
	})
}

// fields returns the destinations for jobColumns.
func (r *Record) fields() []any {
	return []any{
		&r.JobID, &r.Owner, &r.Caller, &r.Project, &r.Target, &r.Tool, &r.Class, &r.Decision, &r.Status,
		&r.Snapshot, &r.Image, &r.Cached, timeColumn{&r.CreatedAt}, timeColumn{&r.StartedAt},
		timeColumn{&r.FinishedAt}, &r.ErrorCode, &r.ErrorMessage,
	}
}

// Get returns a job's whole record, or ErrNotFound.
func (s *Store) Get(ctx context.Context, id string) (Record, error) {
	var r Record
	var nodes []byte
	err := s.db.QueryRowContext(ctx, `SELECT `+jobColumns+`, nodes_omitted, nodes FROM jobs WHERE job_id = ?`, id).
		Scan(append(r.fields(), &r.NodesOmitted, &nodes)...)
	if err == nil {
		err = json.Unmarshal(nodes, &r.Nodes)
	}
	if err != nil {
		return Record{}, jobError("read", id, err)
	}
	return r, nil
}

func jobError(doing, id string, err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return wrap(fmt.Sprintf("%s job %q", doing, id), err)
}

// A Filter narrows a listing. A nil list matches every job, but an empty one
// matches none, so that a caller who may see no project sees no job.
type Filter struct {
	Projects []string
	Callers  []string
	// ExceptTool names a tool whose jobs are left out.
	ExceptTool string
	// Tool and Status match any if they are empty.
	Tool, Status string
	Limit        int // no limit if zero
}

// List returns the matching records, newest first, without their nodes.
func (s *Store) List(ctx context.Context, f Filter) ([]Record, error) {
	text, args := `SELECT `+jobColumns+` FROM jobs WHERE true`, []any{}
	match := func(column string, values []string) {
		if values == nil {
			return
		}
		text += " AND " + column + " IN (" + strings.TrimSuffix(strings.Repeat("?,", len(values)), ",") + ")"
		for _, value := range values {
			args = append(args, value)
		}
	}
	match("project", f.Projects)
	match("caller", f.Callers)
	for test, value := range map[string]string{"tool != ?": f.ExceptTool, "tool = ?": f.Tool, "status = ?": f.Status} {
		if value != "" {
			text, args = text+" AND "+test, append(args, value)
		}
	}
	text += " ORDER BY created_at DESC, rowid DESC"
	if f.Limit > 0 {
		text, args = text+" LIMIT ?", append(args, f.Limit)
	}
	jobs, err := query(ctx, s.db, func(rows *sql.Rows, r *Record) error { return rows.Scan(r.fields()...) }, text, args...)
	return jobs, wrap("list jobs", err)
}
