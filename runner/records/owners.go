package records

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// ErrFinished means that a job had ended before it could be cancelled.
var ErrFinished = errors.New("it has already finished")

// RequestCancel asks a job's owner, which may be another process, to cancel it.
// It returns ErrNotFound or ErrFinished if there is nothing to cancel.
func (s *Store) RequestCancel(ctx context.Context, id string) error {
	return jobError("cancel", id, s.write(ctx, func(tx *sql.Tx) error {
		var finished bool
		err := tx.QueryRow(`UPDATE jobs SET cancel_requested = 1 WHERE job_id = ?
			RETURNING finish_order IS NOT NULL`, id).Scan(&finished)
		if finished {
			return ErrFinished
		}
		return err
	}))
}

// CancelRequested returns the ids of owner's unfinished jobs that it has been
// asked to cancel. It is cheap enough to poll.
func (s *Store) CancelRequested(ctx context.Context, owner string) ([]string, error) {
	ids, err := query(ctx, s.db, scanString,
		`SELECT job_id FROM jobs WHERE finish_order IS NULL AND cancel_requested AND owner = ?`, owner)
	return ids, wrap("look for cancelled jobs", err)
}

// MarkLost ends, as lost, the unfinished jobs of every owner that is not alive,
// and returns how many there were.
func (s *Store) MarkLost(ctx context.Context, alive func(owner string) bool) (int, error) {
	owners, err := query(ctx, s.db, scanString, `SELECT DISTINCT owner FROM jobs WHERE finish_order IS NULL`)
	if err != nil {
		return 0, wrap("look for lost jobs", err)
	}
	total := 0
	for _, owner := range owners {
		if alive(owner) {
			continue
		}
		lost, err := s.markOwnerLost(ctx, owner)
		if err != nil {
			return total, wrap("mark lost jobs", err)
		}
		total += lost
	}
	return total, nil
}

func (s *Store) markOwnerLost(ctx context.Context, owner string) (lost int, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		// One at a time, so that each gets its own finish order.
		for ; ; lost++ {
			result, err := tx.Exec(`UPDATE jobs
				SET status = ?, finished_at = ?, error_message = ?, finish_order = `+nextFinishOrder+`
				WHERE rowid = (SELECT rowid FROM jobs WHERE finish_order IS NULL AND owner = ? LIMIT 1)`,
				StatusLost, nanos(time.Now()), "the dbtbox process that ran this job ended before the job did", owner)
			if err != nil {
				return err
			}
			if changed, err := result.RowsAffected(); err != nil || changed == 0 {
				return err
			}
		}
	})
	return lost, err
}

func scanString(rows *sql.Rows, s *string) error { return rows.Scan(s) }
