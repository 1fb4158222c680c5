package runner

import (
	"context"
	"encoding/json"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/journal"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/packages"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/warehouse"
)

// A Job is one call of a tool, and is what the tool's Run works with. Nothing is read or started
// until Run asks for it. It is not safe for concurrent use.
//
// Its methods serve tools that are defined outside this module, and check the job's class as they
// run. dbtbox's own tools take the typed job inside it.
type Job struct{ handle }

type handle = job.Handle

// ID identifies the job in results, records and logs.
func (j *Job) ID() string { return job.Of(j).ID() }

// Config is the operator's configuration. It must not be changed.
func (j *Job) Config() *config.Config { return job.Of(j).Config() }

// Warnf adds a warning to the result, unless it has the same one.
func (j *Job) Warnf(format string, args ...any) { job.Of(j).Warnf(format, args...) }

// ParseWarnings returns what dbt warned of while it parsed the project for the last answer.
func (j *Job) ParseWarnings() (shown []string) {
	for _, warning := range job.Of(j).ParseWarnings() {
		shown = append(shown, job.Of(j).Show(warning))
	}
	return shown
}

// History returns the newest records that the job's caller may see, without their nodes.
func (j *Job) History(ctx context.Context, limit int) ([]records.Record, error) {
	return job.Of(j).History(ctx, records.Filter{Limit: limit})
}

// Lookup returns one whole record that the job's caller may see.
func (j *Job) Lookup(ctx context.Context, id string) (records.Record, error) {
	return job.Of(j).Record(ctx, id)
}

// Snapshot returns the files that the job works on. They are the job's until it ends.
func (j *Job) Snapshot(ctx context.Context) (*snapshot.Snapshot, error) {
	plan, err := job.PlanOf(ctx, j)
	if err != nil {
		return nil, err
	}
	return plan.Snapshot, nil
}

// Warehouse returns the job's warehouse, without connecting to it.
func (j *Job) Warehouse(ctx context.Context) (warehouse.Warehouse, error) {
	plan, err := job.PlanOf(ctx, j)
	if err != nil {
		return nil, err
	}
	g := plan.Grant
	return warehouse.New(plan.Target, warehouse.Options{
		Config: j.Config(), Lender: plan.Claim.Lender, Write: g.Write, Memory: g.Box.Limits.Memory, Timeout: g.Timeout,
	}), nil
}

// Ask has the job's container answer a request, and decodes the answer into out. If the warehouse
// failed, that is the error, and out holds whatever the container did answer.
func (j *Job) Ask(ctx context.Context, op string, args, out any) error {
	read := protocol.Read[any, json.RawMessage]{Op: protocol.Op{Name: op, Services: protocol.Warehouse}}
	reply, err := job.Ask(ctx, job.Of(j), read, args)
	if reply != nil && len(*reply) > 0 {
		if bad := decodeJSON(*reply, out); bad != nil {
			return job.WrongShape(bad)
		}
	}
	return err
}

// Recall is Job.Ask for a request whose answer depends only on the parse. It gets no warehouse, and
// an earlier job's answer may be returned. Jobs share the value, so it must not be changed. If *T
// has an Index method, it is called once first.
func Recall[T any](ctx context.Context, j *Job, op string, args any) (*T, error) {
	return job.Lookup(ctx, job.Of(j), protocol.Lookup[any, T]{Op: protocol.Op{Name: op}}, args)
}

// Place makes a new read-only folder in the job's container, and returns its path there.
// fill is given the folder's path on the host, and must leave what it adds readable by all.
func (j *Job) Place(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	w, err := job.WorkerOf(ctx, j)
	if err != nil {
		return "", err
	}
	return box.Fill(w.Box(), name, fill)
}

// A Base is the version of the project that an edit is measured against, as the worker is told of it.
type Base protocol.Base

// Same reports whether the base is known, without parsing it, to be the working tree.
func (b *Base) Same() bool { return (*protocol.Base)(b).Same() }

// Base puts the project as it was at a git ref in the job's container. With no ref it takes the
// operator's saved manifest, or else HEAD.
func (j *Job) Base(ctx context.Context, ref string) (*Base, error) {
	base, err := job.Of(j).Base(ctx, ref)
	return (*Base)(base), err
}

// Notes are the fingerprints of what dbtbox built a warehouse's tables from, by node id.
type Notes map[string]string

// Notes returns those of the job's warehouse. They are never nil.
func (j *Job) Notes(ctx context.Context) (Notes, error) {
	all, err := job.Of(j).Fingerprints(ctx)
	return Notes(all), err
}

// TakeNotes returns an EXECUTION job's notes and forgets them. KeepNotes puts back those that still hold.
func (j *Job) TakeNotes(ctx context.Context) (Notes, error) {
	build, err := job.BuildOf(j)
	if err != nil {
		return nil, err
	}
	all, err := build.TakeFingerprints(ctx)
	return Notes(all), err
}

// KeepNotes stores an EXECUTION job's notes, once what it wrote has been committed.
func (j *Job) KeepNotes(ctx context.Context, notes Notes) error {
	build, err := job.BuildOf(j)
	if err != nil {
		return err
	}
	return build.KeepFingerprints(ctx, protocol.Fingerprints(notes))
}

// Commit ends an EXECUTION job's container and keeps what it wrote. It returns the folder of dbt's
// artifacts, which are untrusted and stay until the job ends, or "" if there are none.
func (j *Job) Commit() (artifacts string, err error) {
	build, err := job.BuildOf(j)
	if err != nil {
		return "", nil // a READ_ONLY job has nothing to keep
	}
	return build.Commit(context.Background())
}

// DepsOptions are those of `dbt deps`.
type DepsOptions struct {
	Upgrade bool `json:"upgrade" help:"Resolve the versions again, instead of keeping to package-lock.yml."`
	Lock    bool `json:"lock"    help:"Write package-lock.yml, and install nothing."`
}

// InstallPackages runs `dbt deps` for an EXECUTION job.
func (j *Job) InstallPackages(ctx context.Context, opts DepsOptions) ([]packages.Package, error) {
	build, err := job.BuildOf(j)
	if err != nil {
		return nil, err
	}
	return build.InstallPackages(ctx, opts.Upgrade, opts.Lock)
}

// OpenRecords opens the job records that all processes with this state folder share.
func OpenRecords(cfg *config.Config) (*records.Store, error) { return journal.Open(cfg) }

// ProfileLookup says where the named profile of a project is looked for, and how far it is trusted.
func ProfileLookup(cfg *config.Config, projectDir, name string) profile.Lookup {
	return project.ProfileLookup(cfg, projectDir, name)
}
