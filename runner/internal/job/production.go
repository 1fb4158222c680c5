package job

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// A Deferral is what dbt's --state, --defer and their kin ask of a job that only reads.
type Deferral struct {
	// State is the folder of an earlier run's artifacts. It takes the place of base_manifest.
	State string
	// DeferState takes the place of State for production's relations.
	DeferState   string
	Defer, Favor bool
	// Off reads nothing from production, whatever the settings say.
	Off bool
}

func (d Deferral) folder() string { return cmp.Or(d.DeferState, d.State) }

// Defer must come before the job's first request. Without it, the operator's settings alone apply.
func (j *Job) Defer(d Deferral) error {
	cfg := j.Config()
	if (d.Defer || d.Favor) && d.folder() == "" && cfg.BaseManifest == "" && cfg.DeferTarget == "" {
		return fault.New(fault.InvalidParams, "There is no production to defer to.").
			WithHint("Give --state, the folder of production's manifest.json, or --defer-target.")
	}
	j.deferral = d
	return nil
}

// Deferred returns the relations of production's that the job has read, by node id.
func (j *Job) Deferred() map[string]string { return j.deferred }

// Deployed returns the code that production was built from, or nil if no saved manifest tells.
func (j *Job) Deployed(ctx context.Context) (*protocol.Base, error) {
	plan, err := j.prepare(ctx)
	if err != nil || !j.defersToManifest() || !j.canDefer(plan) {
		return nil, err
	}
	return j.savedBase(ctx, j.deferral.folder())
}

func (j *Job) defersToManifest() bool {
	if d := j.deferral; d.folder() != "" {
		return d.Defer || d.Favor
	}
	return j.Config().BaseManifest != ""
}

// canDefer reports whether a job reads a warehouse, where it could look for what its target lacks.
func (j *Job) canDefer(plan *project.Plan) bool {
	return !j.deferral.Off && !plan.Grant.Write && (plan.Target.Remote == nil || plan.Grant.Connect)
}

// Surround tells the job's container where production is, once. Ask does so, if it is still to do.
func (j *Job) Surround(ctx context.Context) error {
	plan, err := j.prepare(ctx)
	if err != nil || j.surrounded || !j.canDefer(plan) {
		return err
	}
	j.surrounded = true
	production := &protocol.Production{Name: "production", Favor: j.deferral.Favor}
	switch name := j.Config().DeferTarget; {
	case j.defersToManifest():
		production.Relations, err = j.savedRelations()
	case name != "":
		production.Name = fmt.Sprintf("the defer_target %q", name)
		production.Relations, err = j.targetRelations(ctx, plan)
	default:
		return nil
	}
	if err == nil {
		_, err = j.exchange(ctx, protocol.Surround.Op, protocol.SurroundRequest{Production: production})
	}
	return err
}

func (j *Job) savedRelations() (map[string]protocol.Relation, error) {
	manifest, err := j.openSaved(j.deferral.folder())
	if err != nil {
		return nil, err
	}
	defer manifest.Close()
	relations, err := j.terms.Project.SavedRelations(manifest)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The saved manifest can't be read: %v.", err)
	}
	return relations, nil
}

// targetRelations parses the project for the defer_target. It prefers the base's files, which are
// nearer to what was deployed, and whose answer stays cached while the working tree is edited.
func (j *Job) targetRelations(ctx context.Context, plan *project.Plan) (map[string]protocol.Relation, error) {
	if past, _, err := j.capture(ctx, j.baseRef); err == nil {
		defer past.Release()
		if relations, err := j.relationsOf(ctx, plan, past); fault.CodeOf(err) != fault.DBTError {
			return relations, err
		}
	}
	relations, err := j.relationsOf(ctx, plan, plan.Snapshot)
	if fault.CodeOf(err) != fault.DBTError {
		return relations, err
	}
	if err := j.Load(ctx); err != nil { // the fault is not the target's
		return nil, err
	}
	return nil, untrusted.Errorf(fault.DBTError, "The project does not parse for the defer_target %q. %s", j.Config().DeferTarget, untrusted.Message(err))
}

// relationsOf uses a container of its own, if it needs one, since one serves only one target.
func (j *Job) relationsOf(ctx context.Context, own *project.Plan, snap *snapshot.Snapshot) (map[string]protocol.Relation, error) {
	plan, err := j.terms.Project.ProductionPlan(own, snap)
	if err != nil {
		return nil, err
	}
	defer plan.Release()
	other := &Job{shared: j.shared, terms: j.terms, plan: plan}
	defer other.endSession()
	reply, err := Lookup(ctx, other, protocol.Relations, protocol.Nothing{})
	if err != nil {
		return nil, err
	}
	return reply.Relations, nil
}
