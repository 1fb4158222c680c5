package records

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// migrations[n] takes the schema from version n to n+1. Add to the list, with a
// fixture in testdata; never edit an entry that has been released.
var migrations = []string{`
CREATE TABLE jobs (
	job_id           TEXT PRIMARY KEY,
	owner            TEXT NOT NULL,
	caller           TEXT NOT NULL,
	project          TEXT NOT NULL,
	target           TEXT NOT NULL,
	tool             TEXT NOT NULL,
	class            TEXT NOT NULL,
	decision         TEXT NOT NULL,
	status           TEXT NOT NULL,
	snapshot         TEXT NOT NULL,
	image            TEXT NOT NULL,
	cached           INTEGER NOT NULL,
	created_at       INTEGER, -- all times are Unix nanoseconds
	started_at       INTEGER,
	finished_at      INTEGER,
	error_code       TEXT NOT NULL,
	error_message    TEXT NOT NULL,
	finish_order     INTEGER, -- NULL until the status is final
	cancel_requested INTEGER NOT NULL DEFAULT 0,
	nodes_omitted    INTEGER NOT NULL,
	nodes            TEXT NOT NULL -- JSON; last, so that a listing need not read it
) STRICT;
CREATE INDEX jobs_by_age ON jobs (created_at);
CREATE INDEX jobs_by_finish ON jobs (finish_order);

CREATE TABLE log (
	job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
	seq    INTEGER NOT NULL,
	total  INTEGER NOT NULL, -- bytes charged to the job so far, this line included
	at     INTEGER NOT NULL,
	text   TEXT NOT NULL,
	PRIMARY KEY (job_id, seq)
) STRICT;

CREATE TABLE built (
	warehouse   TEXT NOT NULL,
	unique_id   TEXT NOT NULL,
	fingerprint TEXT NOT NULL,
	relation    TEXT NOT NULL,
	at          INTEGER,
	PRIMARY KEY (warehouse, unique_id)
) STRICT, WITHOUT ROWID;
`}

func (s *Store) migrate(ctx context.Context) error {
	var version int
	if err := s.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return fmt.Errorf("%w; if the file is damaged, move it away to start a new one", err)
	}
	if version < 0 || version > len(migrations) {
		return fmt.Errorf("a newer dbtbox wrote them (schema version %d; this one reads up to %d): "+
			"upgrade dbtbox, or use another --state-dir", version, len(migrations))
	}
	if _, err := s.db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	for ; version < len(migrations); version++ {
		err := s.write(ctx, func(tx *sql.Tx) error {
			_, err := tx.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", migrations[version], version+1))
			return err
		})
		if err != nil {
			return fmt.Errorf("upgrade to schema version %d: %w", version+1, err)
		}
	}
	return nil
}

// nanos is a time as a column holds it.
func nanos(t time.Time) sql.NullInt64 { return sql.NullInt64{Int64: t.UnixNano(), Valid: !t.IsZero()} }

// timeColumn scans what nanos stored, in UTC.
type timeColumn struct{ into *time.Time }

func (c timeColumn) Scan(value any) error {
	if n, ok := value.(int64); ok {
		*c.into = time.Unix(0, n).UTC()
	}
	return nil
}
