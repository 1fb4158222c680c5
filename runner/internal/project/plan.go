package project

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/internal/dbtenv"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/internal/warehouse"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// A Choice is what a call says of its surroundings. The zero value takes the operator's defaults.
type Choice struct {
	Target      string
	Vars        string   // YAML
	Options     []string // for dbt, each one argument
	ProfilesDir string   // only checked
	// OwnTarget comes from the caller's token, and not from the call.
	OwnTarget string
	// ByOperator is set if the caller is no agent, so that its vars may set any key of the profile.
	ByOperator bool
}

// A Plan is what a container is set up from: the project's files at one moment, one target and one
// grant. It holds its snapshot until it is released.
type Plan struct {
	parsecache.Input
	Grant     grant.Grant
	Image     images.Recipe
	Target    *profile.Target
	Warehouse warehouse.Warehouse
	Claim     *state.Claim // where the snapshot is kept

	lookup profile.Lookup // that Target came from
}

// Release lets go of the plan's snapshot.
func (p *Plan) Release() { p.Snapshot.Release() }

// Plan reads the profile and captures the project, for a job that runs dbt on it. There may be
// warnings with an error too, and they may explain it.
func (p *Project) Plan(ctx context.Context, purpose grant.Purpose, choice Choice) (_ *Plan, warnings []string, _ error) {
	lookup, err := p.jobLookup(choice)
	if err != nil {
		return nil, warnings, err
	}
	prof, err := profile.Load(lookup)
	if err != nil {
		return nil, warnings, ProfileFault(err)
	}
	if dir := choice.ProfilesDir; dir != "" {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(p.Dir, dir)
		}
		if dir = filepath.Clean(dir); dir != filepath.Dir(prof.Path) && dir != p.cfg.ProfilesDir {
			return nil, warnings, fault.New(fault.Denied, "profiles_dir is not the operator's own.").WithHint("Leave it out.")
		}
	}
	plan := &Plan{lookup: lookup}
	plan.Grant, err = grant.For(grant.Request{
		Config: p.cfg, Purpose: purpose, Project: p.Dir, DataDirs: p.dataDirs, OutputDirs: p.outputDirs,
		Target: choice.Target, OwnTarget: choice.OwnTarget, DefaultTarget: prof.DefaultTarget, Targets: prof.Targets(),
	})
	if err != nil {
		return nil, warnings, err
	}
	found := dbtenv.Check(p.cfg, lookup, prof, choice.Target)
	if plan.Grant.Write && found.Refusal != nil {
		return nil, nil, fault.Wrap(fault.Denied, found.Refusal)
	}
	warnings = found.Warnings
	if name := plan.Grant.Lacks; name != "" {
		warnings = append(warnings, fmt.Sprintf("This project's profile lacks the read_target %q, so this job uses the target %q, with no login for a cloud warehouse.", name, plan.Grant.Target))
	}
	if plan.Target, err = render(prof, plan.Grant); err != nil {
		return nil, warnings, ProfileFault(err)
	}
	if refusal := cmp.Or(plan.Target.Refusal, plan.Target.BuildRefusal); refusal != nil && plan.Grant.Write {
		return nil, warnings, ProfileFault(refusal)
	}

	if plan.Image, err = p.Image(plan.Target.Type); err != nil {
		return nil, warnings, err
	}

	source, claim, err := p.Source()
	if err != nil {
		return nil, warnings, err
	}
	snap, err := source.Capture(ctx, plan.Target.Type == "duckdb")
	if err != nil {
		return nil, warnings, p.Fault(err)
	}
	plan.Claim = claim
	warnings = slices.Concat(warnings, snap.Warnings, plan.Target.Warnings)
	plan.Warehouse = warehouse.New(plan.Target, warehouse.Options{
		Grant: plan.Grant, Config: p.cfg, Lender: claim.Lender,
		Files: warehouse.Files{Dir: p.Dir, TargetPath: snap.Project.TargetPath, Data: snap.Data, Mirror: claim.Mirror, Parses: snap.Parses},
	})
	if db := plan.Target.DuckDB; db != nil && db.Withheld != "" && !plan.Grant.Login {
		warnings = append(warnings, db.Withheld)
	}
	setup := plan.Warehouse.Setup()
	setup.Write = plan.Grant.Write // it is in the key, so no parse crosses from a read to a build
	plan.Input, err = parsecache.NewInput(plan.Image.Tag(), p.placed(plan.Grant), snap, protocol.Setup{
		Profile: prof.Name, Target: plan.Target.Name, Vars: choice.Vars, Options: choice.Options, Env: p.cfg.JobEnviron(), Warehouse: setup,
	})
	if err == nil && plan.Grant.Write {
		err = checkWhole(snap)
	}
	if err != nil {
		snap.Release()
		return nil, warnings, err
	}
	return plan, warnings, nil
}

// checkWhole refuses to build from a snapshot that lacks a test or a model, since the build could
// pass where plain dbt's would fail.
func checkWhole(snap *snapshot.Snapshot) error {
	if len(snap.Omitted) == 0 {
		return nil
	}
	named := fmt.Sprintf("%.200q", snap.Omitted[0])
	if more := len(snap.Omitted) - 1; more > 0 {
		named += fmt.Sprintf(" and %d more", more)
	}
	return fault.New(fault.Denied, "A build is refused, since plain dbt would read what is left out: %s.", named).
		WithHint("The warnings say why. Move or rename it, or list it in .dbtignore if dbt should not read it.")
}

// render renders the granted target, with a warning if it stands in for one that builds elsewhere.
func render(prof *profile.Profile, g grant.Grant) (*profile.Target, error) {
	target, err := prof.Target(g.Target)
	if g.InPlaceOf == "" {
		return target, err
	}
	if err != nil {
		return nil, fmt.Errorf("read_target: %w", err)
	}
	// A default target that doesn't render is no matter: a server may lack its variables.
	if usual, err := prof.Target(g.InPlaceOf); err == nil && usual.Refusal == nil && destination(target) != destination(usual) {
		target.Warnings = append(target.Warnings, fmt.Sprintf("This answer is for the read_target %q (%s), and the target %q builds elsewhere (%s).",
			target.Name, destination(target), usual.Name, destination(usual)))
	}
	return target, nil
}

// destination says where a target builds.
func destination(t *profile.Target) string {
	name := t.Type
	for _, key := range []string{"database", "schema"} {
		if value, ok := t.Public[key]; ok {
			name += fmt.Sprintf(", %s %v", key, value)
		}
	}
	return name
}

// Names returns the text that the names of the project's nodes are made from: the paths of its
// files, and its YAML.
func (p *Plan) Names() string {
	const most = 16 << 20
	var all strings.Builder
	for name := range p.Snapshot.Files {
		all.WriteString(name + "\n")
		if ext := path.Ext(name); (ext == ".yml" || ext == ".yaml") && all.Len() < most {
			content, _ := p.Snapshot.ReadFile(name) // without it, only more is masked
			all.Write(content[:min(len(content), most)])
		}
	}
	return all.String()
}
