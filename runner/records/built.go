package records

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

// Built says which code dbtbox last built a node's table from.
type Built struct {
	Fingerprint string    `json:"fingerprint"`
	Relation    string    `json:"relation"`
	At          time.Time `json:"at,omitzero"`
}

// RecordBuilt notes tables built in a warehouse, by node id. Other nodes keep their notes.
func (s *Store) RecordBuilt(ctx context.Context, warehouse string, built map[string]Built) error {
	return wrap("record built tables", s.write(ctx, func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`REPLACE INTO built (warehouse, unique_id, fingerprint, relation, at) VALUES (?, ?, ?, ?, ?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for id, b := range built {
			if _, err := insert.Exec(warehouse, id, b.Fingerprint, b.Relation, nanos(b.At)); err != nil {
				return err
			}
		}
		return nil
	}))
}

// ForgetBuilt removes the notes on the given nodes. Unlike other writes it is
// synced to disk: a note that came back after a power cut would vouch for a
// table that has since changed.
func (s *Store) ForgetBuilt(ctx context.Context, warehouse string, ids []string) error {
	return wrap("forget built tables", s.forgetBuilt(context.WithoutCancel(ctx), warehouse, ids))
}

func (s *Store) forgetBuilt(ctx context.Context, warehouse string, ids []string) error {
	list, err := json.Marshal(ids)
	if err != nil {
		return err
	}
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, `PRAGMA synchronous = FULL`); err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx,
		`DELETE FROM built WHERE warehouse = ? AND unique_id IN (SELECT value FROM json_each(?))`, warehouse, string(list))
	_, restoreErr := conn.ExecContext(ctx, `PRAGMA synchronous = NORMAL`)
	return errors.Join(err, restoreErr)
}

// Built returns the notes on a warehouse's tables, by node id.
func (s *Store) Built(ctx context.Context, warehouse string) (map[string]Built, error) {
	type note struct {
		id string
		Built
	}
	notes, err := query(ctx, s.db,
		func(rows *sql.Rows, n *note) error {
			return rows.Scan(&n.id, &n.Fingerprint, &n.Relation, timeColumn{&n.At})
		},
		`SELECT unique_id, fingerprint, relation, at FROM built WHERE warehouse = ?`, warehouse)
	if err != nil {
		return nil, wrap("read built tables", err)
	}
	built := make(map[string]Built, len(notes))
	for _, n := range notes {
		built[n.id] = n.Built
	}
	return built, nil
}
