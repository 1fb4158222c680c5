package runner

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/warehouse"
	"github.com/dbtbox/dbtbox/runner/worker"
	"github.com/dbtbox/dbtbox/sandbox"
)

// A plan is what a container is set up from: the project's files at one moment, and one target.
// It holds its snapshot until it is released.
type plan struct {
	target    *profile.Target
	warehouse warehouse.Warehouse
	image     images.Recipe
	input     worker.Input
}

func (p *plan) release() { p.input.Snapshot.Release() }

// plan captures the project for a job of a class. The target and the vars may be empty.
func (p *project) plan(ctx context.Context, prof *profile.Profile, class Class, targetName string, vars YAML) (*plan, error) {
	r := p.runner
	target, err := r.target(prof, class, targetName)
	if err != nil {
		return nil, profileFault(err)
	}
	snap, err := p.source.Capture(ctx, target.Type == "duckdb")
	if err != nil {
		return nil, snapshotFault(err)
	}
	made := &plan{
		target: target,
		image:  r.Config.Image.Recipe(target.Type),
		warehouse: warehouse.New(target, warehouse.Options{
			Config: r.Config, Lender: r.lender, Write: class != ReadOnly, Memory: r.memory(class), Timeout: r.timeout(class),
		}),
	}
	made.input, err = worker.NewInput(made.image.Tag(), p.dir, snap, worker.Setup{
		Profile: prof.Name, Target: target.Name, Vars: string(vars), Env: r.Config.JobEnviron(), Warehouse: made.warehouse.Setup(),
	})
	if err != nil {
		snap.Release()
		return nil, err
	}
	return made, nil
}

func (r *Runner) memory(class Class) int64 {
	if class == ReadOnly {
		return int64(r.Config.Limits.Memory)
	}
	return int64(r.Config.Limits.ExecutionMemory)
}

// spec is where a job's class becomes its container.
func (p *project) spec(class Class, image images.Recipe) worker.Spec {
	r, cfg := p.runner, p.runner.Config
	spec := worker.Spec{
		Write:      class != ReadOnly,
		Neighbours: map[string]string{},
		Spec: sandbox.Spec{
			Image:   image.Tag(),
			Runtime: cfg.Engine.Runtime,
			Owner:   sandbox.Owner{Realm: r.owner.Realm, ID: r.owner.ID},
			Limits: sandbox.Limits{
				Memory: r.memory(class), Scratch: int64(cfg.Limits.Scratch), CPUs: cfg.Limits.CPUs, Processes: cfg.Limits.Processes,
			},
		},
	}
	// Data outside the project may be large, so it is mounted, at its own path, instead of copied.
	for _, dir := range operatorsOwn(cfg, cfg.DataDirs) {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: dir, Target: dir})
		if filepath.Dir(dir) == filepath.Dir(p.dir) {
			spec.Neighbours[filepath.Base(dir)] = dir // for ../data
		}
	}
	return spec
}

// prepare makes the job's plan, once.
func (j *Job) prepare(ctx context.Context) (*plan, error) {
	if j.plan != nil {
		return j.plan, nil
	}
	prof, err := j.project.loadProfile()
	if err != nil {
		return nil, err
	}
	if err := j.checkProfile(filepath.Dir(prof.Path), cmp.Or(j.Config().Target, prof.DefaultTarget)); err != nil {
		return nil, err
	}
	if j.plan, err = j.project.plan(ctx, prof, j.class, j.scope.Target, j.scope.Vars); err != nil {
		return nil, err
	}
	for _, warning := range slices.Concat(j.plan.input.Snapshot.Warnings, j.plan.target.Warnings) {
		j.Warnf("%s", warning)
	}
	return j.plan, nil
}

// Snapshot returns the files that the job works on. They are the job's until it ends.
func (j *Job) Snapshot(ctx context.Context) (*snapshot.Snapshot, error) {
	p, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	return p.input.Snapshot, nil
}

// Warehouse returns the job's warehouse, without connecting to it.
func (j *Job) Warehouse(ctx context.Context) (warehouse.Warehouse, error) {
	p, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	return p.warehouse, nil
}
