package records

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

const (
	maxLogBytes  = 256 << 10 // for each job
	lineOverhead = 64        // a line's row, so that empty lines count too
)

// A Line is one line of a job's log. Seq counts from 1.
type Line struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// AppendLog adds lines to the log of a job that has been saved, dropping the
// oldest when the log is full. Lines given together share one transaction.
func (s *Store) AppendLog(ctx context.Context, id string, lines ...string) error {
	if len(lines) == 0 {
		return nil
	}
	return jobError("add to the log of", id, s.write(ctx, func(tx *sql.Tx) error {
		var seq, total int64
		err := tx.QueryRow(`SELECT coalesce(seq, 0), coalesce(total, 0) FROM jobs LEFT JOIN log
			ON log.job_id = ?1 AND seq = (SELECT max(seq) FROM log WHERE job_id = ?1)
			WHERE jobs.job_id = ?1`, id).Scan(&seq, &total)
		if err != nil {
			return err
		}
		insert, err := tx.Prepare(`INSERT INTO log (job_id, seq, total, at, text) VALUES (?, ?, ?, ?, ?)`)
		if err != nil {
			return err
		}
		defer insert.Close()

		// Lines that end before this point are dropped, so new ones need not be written.
		floor := total - maxLogBytes
		for _, line := range lines {
			floor += lineCost(line)
		}
		now := nanos(time.Now())
		for _, line := range lines {
			seq, total = seq+1, total+lineCost(line)
			if total <= floor {
				continue
			}
			if _, err := insert.Exec(id, seq, total, now, clip(line)); err != nil {
				return err
			}
		}
		if floor > 0 {
			_, err = tx.Exec(`DELETE FROM log WHERE job_id = ?1
				AND seq < (SELECT seq FROM log WHERE job_id = ?1 AND total > ?2 ORDER BY seq LIMIT 1)`, id, floor)
		}
		return err
	}))
}

func lineCost(line string) int64 { return int64(min(len(line), maxTextBytes) + lineOverhead) }

// Log returns a job's lines whose Seq is past after: 0 for all of them, then the
// last Seq seen. If some have been dropped, the first line returned says so.
func (s *Store) Log(ctx context.Context, id string, after int64) ([]Line, error) {
	after = max(after, 0)
	lines, err := query(ctx, s.db,
		func(rows *sql.Rows, l *Line) error { return rows.Scan(&l.Seq, timeColumn{&l.Time}, &l.Text) },
		`SELECT seq, at, text FROM log WHERE job_id = ? AND seq > ? ORDER BY seq`, id, after)
	if err == nil && len(lines) == 0 {
		err = s.db.QueryRowContext(ctx, `SELECT 1 FROM jobs WHERE job_id = ?`, id).Scan(new(int))
	}
	if err != nil {
		return nil, jobError("read the log of", id, err)
	}
	if len(lines) > 0 && lines[0].Seq > after+1 {
		gap := Line{Seq: lines[0].Seq - 1, Time: lines[0].Time}
		gap.Text = fmt.Sprintf("[earlier lines dropped: %d; a job's log keeps its last %d KiB]", gap.Seq-after, maxLogBytes>>10)
		lines = slices.Insert(lines, 0, gap)
	}
	return lines, nil
}
