package job

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dbtbox/dbtbox/runner/internal/journal"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/records"
)

// maxFingerprint bounds a fingerprint and its node's id, which a container chose.
const maxFingerprint = 1024

// Fingerprints returns those of the tables that dbtbox built in the job's warehouse. They are never nil.
func (j *Job) Fingerprints(ctx context.Context) (protocol.Fingerprints, error) {
	all := protocol.Fingerprints{}
	err := j.useBuilt(ctx, func(store *records.Store, warehouse string) error {
		built, err := store.Built(ctx, warehouse)
		for id, b := range built {
			all[id] = b.Fingerprint
		}
		return err
	})
	return all, err
}

// TakeFingerprints returns the fingerprints and forgets them, so that none outlives a job that is
// killed while it changes tables. KeepFingerprints puts back those that still hold.
func (b *Build) TakeFingerprints(ctx context.Context) (protocol.Fingerprints, error) {
	// A job that can't load the project changes no table.
	if _, err := b.open(ctx); err != nil {
		return nil, err
	}
	all, err := b.Fingerprints(ctx)
	if err != nil || len(all) == 0 {
		return all, err
	}
	return all, b.useBuilt(ctx, func(store *records.Store, warehouse string) error {
		return store.ForgetBuilt(ctx, warehouse, slices.Collect(maps.Keys(all)))
	})
}

// KeepFingerprints stores fingerprints, once what the job wrote has been committed.
func (b *Build) KeepFingerprints(ctx context.Context, all protocol.Fingerprints) error {
	built, now := make(map[string]records.Built, len(all)), time.Now()
	for id, fingerprint := range all {
		if len(id)+len(fingerprint) <= maxFingerprint {
			built[id] = records.Built{Fingerprint: fingerprint, At: now}
		}
	}
	return b.useBuilt(ctx, func(store *records.Store, warehouse string) error { return store.RecordBuilt(ctx, warehouse, built) })
}

// useBuilt calls f with the records, and the name in them of the job's warehouse. That name is part
// of their format.
func (j *Job) useBuilt(ctx context.Context, f func(store *records.Store, warehouse string) error) error {
	plan, err := j.prepare(ctx)
	if err != nil {
		return err
	}
	t := plan.Target
	identity := []any{t.Type, t.Public["schema"]}
	switch {
	case t.DuckDB != nil:
		identity = append(identity, t.DuckDB.Path)
	case t.Postgres != nil:
		identity = append(identity, t.Postgres.Host, t.Postgres.Port, t.Postgres.Database)
	default:
		identity = append(identity, j.terms.Project.Name, t.Name)
	}
	name := fmt.Sprintf("v1/%x", sha256.Sum256(fmt.Appendf(nil, "%#v", identity)))
	return journal.Fault(j.shared.Journal.Use(func(store *records.Store) error { return f(store, name) }))
}
