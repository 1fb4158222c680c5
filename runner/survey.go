package runner

import (
	"context"
	"slices"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/sandbox"
	"github.com/dbtbox/dbtbox/sandbox/probe"
)

// A Survey reads a served project as a job would, without starting one. It is for the operator:
// its errors name the host's paths.
type Survey struct {
	Dir string
	// Lenient lets Profile return a target that only tools with no need of a warehouse can use.
	Lenient bool

	project *project.Project
	cfg     *config.Config
}

// Surveys returns one for each served project.
func (r *Runner) Surveys() []Survey {
	var all []Survey
	for _, p := range r.projects {
		p = p.Now()
		all = append(all, Survey{Dir: p.Dir, project: p, cfg: p.Config()})
	}
	return all
}

// Project reads dbt_project.yml.
func (s Survey) Project() (snapshot.Project, error) { return s.project.File() }

// A SurveyedProfile is the part of a project's profile that jobs may use.
type SurveyedProfile struct {
	Path      string
	Targets   []*profile.Target // the default one comes first
	Variables []string          // the names that were looked up in the host's environment
	Named     []string          // those that any of its targets names
}

// Profile reads the profile, and renders each target that jobs may use.
func (s Survey) Profile() (SurveyedProfile, error) {
	var found SurveyedProfile
	prof, err := s.project.Profile()
	if err != nil {
		return found, err
	}
	// Now that its name is settled, it is loaded again with an environment that takes notes.
	cfg := s.cfg
	lookup := ProfileLookup(cfg, s.Dir, prof.Name)
	lookup.Lenient = s.Lenient
	lookup.Env = func(name string) (string, bool) {
		found.Variables = append(found.Variables, name)
		return cfg.HostEnv(name)
	}
	if prof, err = profile.Load(lookup); err != nil {
		return found, project.ProfileFault(err)
	}
	found.Path, found.Named = prof.Path, prof.Review().Variables
	names := slices.Concat([]string{cfg.Target, cfg.ReadTarget}, cfg.Targets)
	for _, token := range cfg.HTTP.Tokens {
		names = append(names, token.ReadTarget)
	}
	for i, name := range names {
		// The other names are shared by all served projects, and a profile need not have them all.
		if i > 0 && !slices.Contains(prof.Targets(), name) {
			continue
		}
		target, err := prof.Target(name)
		if err != nil {
			return found, project.ProfileFault(err)
		}
		found.Targets = append(found.Targets, target)
	}
	return found, nil
}

// Capture takes a snapshot of the project and its packages, and returns the snapshot's warnings.
func (s Survey) Capture(ctx context.Context) ([]string, error) {
	source, _, err := s.project.Source()
	if err != nil {
		return nil, err
	}
	snap, err := source.Capture(ctx, false)
	if err != nil {
		return nil, err
	}
	defer snap.Release()
	return snap.Warnings, nil
}

// Probe tries the walls of a container of this image, on the engine and runtime that jobs get.
func (r *Runner) Probe(ctx context.Context, image images.Recipe) (probe.Findings, error) {
	claim, err := r.state.Claim()
	if err != nil {
		return nil, err
	}
	spec := sandbox.Spec{Image: image.Tag(), Runtime: r.Config.Engine.Runtime, Owner: sandbox.Owner{Realm: claim.Realm, ID: claim.ID}}
	return probe.Run(ctx, r.Engine, spec, claim.Dir)
}

// LoadProfile reads a project's profile as a job would, for a command that runs no job.
func LoadProfile(cfg *config.Config, projectDir string) (*profile.Profile, error) {
	folder, err := state.Open(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return project.New(cfg, folder, projectDir, false).Profile()
}
