package project

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config/jinja"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/internal/warehouse"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// unsetValue stands in for a variable of production's login. It passes for a host, a port or a password.
const unsetValue = "54321"

// ProductionPlan returns a plan that parses a snapshot for the defer_target, to learn where that
// puts each node. Its grant has no warehouse, so it can't connect. It holds the snapshot until it is released.
func (p *Project) ProductionPlan(own *Plan, snap *snapshot.Snapshot) (*Plan, error) {
	target, err := p.renderWithoutLogin(own.lookup, p.cfg.DeferTarget)
	if err != nil {
		return nil, ProfileFault(fmt.Errorf("defer_target: %w", err))
	}
	if target.Type != own.Target.Type {
		return nil, fault.New(fault.Unavailable, "The defer_target %q is on %s, and the target %q on %s, so one can't read the other.",
			target.Name, target.Type, own.Target.Name, own.Target.Type)
	}
	plan := &Plan{Grant: own.Grant.ParseOnly(target.Name), Image: own.Image, Target: target, Claim: own.Claim}
	plan.Warehouse = warehouse.New(target, warehouse.Options{Grant: plan.Grant, Config: p.cfg, Lender: own.Claim.Lender})
	setup := own.Setup
	setup.Target, setup.Warehouse = target.Name, plan.Warehouse.Setup()
	if plan.Input, err = parsecache.NewInput(plan.Image.Tag(), p.placed(plan.Grant), snap, setup); err != nil {
		return nil, err
	}
	snap.Retain()
	return plan, nil
}

// renderWithoutLogin renders a target on a machine that may lack the variables of its login.
func (p *Project) renderWithoutLogin(lookup profile.Lookup, name string) (*profile.Target, error) {
	var unset []string
	lookup.Env = func(variable string) (string, bool) {
		if slices.Contains(unset, variable) {
			return unsetValue, true
		}
		return p.cfg.HostEnv(variable)
	}
	prof, err := profile.Load(lookup)
	if err != nil {
		return nil, err
	}
	for {
		target, err := prof.Target(name)
		if err == nil && target.Refusal != nil { // its placeholders must not pass for production's names
			target, err = nil, target.Refusal
		}
		if missing, ok := errors.AsType[*jinja.UnsetError](err); ok && !slices.Contains(unset, missing.Name) {
			unset = append(unset, missing.Name)
			continue
		}
		if err == nil && unset != nil && strings.Contains(fmt.Sprint(destination(target), target.DuckDB), unsetValue) {
			return nil, fmt.Errorf("the database or the schema of %q comes from a variable that is not set, among %q", name, unset)
		}
		return target, err
	}
}

// savedRelations are those of a saved manifest, as it was when it was last read.
type savedRelations struct {
	file      os.FileInfo
	relations map[string]protocol.Relation
}

// SavedRelations returns the relation of each node and source in a manifest.json, which is read
// again only once it has changed. The map must not be changed.
func (p *Project) SavedRelations(manifest *os.File) (map[string]protocol.Relation, error) {
	now, err := manifest.Stat()
	if err != nil {
		return nil, err
	}
	if last := p.saved.Load(); last != nil && os.SameFile(last.file, now) && last.file.ModTime().Equal(now.ModTime()) && last.file.Size() == now.Size() {
		return last.relations, nil
	}
	relations, err := readRelations(manifest)
	if err == nil {
		p.saved.Store(&savedRelations{now, relations})
	}
	return relations, err
}

func readRelations(manifest io.Reader) (map[string]protocol.Relation, error) {
	var saved struct {
		Nodes, Sources map[string]struct {
			Database, Schema, Alias, Identifier string
			Relation                            string `json:"relation_name"`
			WrittenDatabase                     string `json:"unrendered_database"`
			WrittenSchema                       string `json:"unrendered_schema"`
		}
	}
	if err := json.NewDecoder(manifest).Decode(&saved); err != nil || saved.Nodes == nil {
		return nil, errors.Join(errors.New("it is not a manifest.json that dbt wrote"), err)
	}
	maps.Copy(saved.Nodes, saved.Sources)
	relations := map[string]protocol.Relation{}
	for id, n := range saved.Nodes {
		if n.Relation != "" && !strings.HasPrefix(id, "test.") {
			relations[id] = protocol.Relation{
				Database: n.Database, Schema: n.Schema, Identifier: n.Alias + n.Identifier, SQL: n.Relation,
				WrittenDatabase: n.WrittenDatabase, WrittenSchema: n.WrittenSchema,
			}
		}
	}
	return relations, nil
}
