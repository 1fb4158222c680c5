// Package project reads a served dbt project and its profile, and makes of them the plan that a
// container is set up from. It starts nothing.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/internal/checkout"
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/grant"
	"github.com/dbtbox/dbtbox/runner/internal/state"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// A Project is one checkout of a served project. It is safe for concurrent use.
type Project struct {
	Dir string
	// Name is the path by which calls and records know the project. Its checkouts share it.
	Name string

	lineage    *lineage
	cfg        *config.Config
	state      *state.Folder
	dataDirs   []hostpath.Operator
	outputDirs []string
	watch      bool

	saved atomic.Pointer[savedRelations]

	mu      sync.Mutex
	retired bool
	claim   *state.Claim // where source keeps its files
	source  *snapshot.Source
}

// New returns the project in dir, without reading it. watch is as in snapshot.Rules.
func New(cfg *config.Config, folder *state.Folder, dir string, watch bool) *Project {
	p := newCheckout(cfg, folder, dir, watch)
	p.Name, p.lineage = dir, &lineage{index: slices.Index(cfg.ProjectDirs, dir), firstDir: dir, latest: p}
	if i := p.lineage.index; i >= 0 {
		p.Name = checkout.Names(cfg)[i]
	}
	return p
}

func newCheckout(cfg *config.Config, folder *state.Folder, dir string, watch bool) *Project {
	p := &Project{Dir: dir, cfg: cfg, state: folder, watch: watch}
	served := hostpath.NewProjects(cfg.ProjectDirs...)
	for _, data := range cfg.DataDirs {
		classed, _ := served.Classify(data) // one that can't be classed is not mounted
		if own, ok := classed.(hostpath.Operator); ok {
			p.dataDirs = append(p.dataDirs, own)
		}
	}
	for _, output := range cfg.OutputDirs {
		if hostpath.Within(dir, output) || !served.Hold(output) {
			p.outputDirs = append(p.outputDirs, output)
		}
	}
	return p
}

// placed names the project and its folder in a box, both of which a parse depends on.
func (p *Project) placed(g grant.Grant) string { return p.Name + "\x00" + g.Project }

// IsNamed reports whether name is the project's path, or the last parts of it.
func (p *Project) IsNamed(name string) bool {
	name = filepath.Clean(name)
	return slices.ContainsFunc([]string{p.Name, p.Dir}, func(path string) bool {
		return name == path || !filepath.IsAbs(name) && strings.HasSuffix(path, "/"+name)
	})
}

// Source returns what captures the project, and the claim that its snapshots are kept in.
func (p *Project) Source() (*snapshot.Source, *state.Claim, error) {
	claim, err := p.state.Claim()
	if err != nil {
		return nil, nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claim != claim {
		if p.source != nil {
			go p.source.Close() // a capture may be under way
		}
		p.claim, p.source = claim, claim.Blobs.Source(p.Dir, p.rules())
	}
	if p.source.Root() != p.Dir {
		p.claim = nil
		return nil, nil, fault.New(fault.Denied, "The project's folder has been replaced with a link.").
			WithHint("Put the folder back, or have the operator restart dbtbox.")
	}
	return p.source, claim, nil
}

func (p *Project) rules() snapshot.Rules {
	cfg := p.cfg
	rules := snapshot.Rules{
		AllowDirs: cfg.AllowDirs, DataDirs: cfg.DataDirs, OutputDirs: cfg.OutputDirs, ListData: true, Env: cfg.JobEnv, Watch: p.watch && !p.retired,
		MaxFiles: cfg.Limits.SnapshotFiles, MaxBytes: int64(cfg.Limits.SnapshotBytes),
	}
	for _, path := range []string{cfg.StateDir, cfg.File, cfg.EnvFile} {
		if path != "" {
			rules.Exclude = append(rules.Exclude, path)
		}
	}
	return rules
}

// File reads dbt_project.yml as it is now.
func (p *Project) File() (snapshot.Project, error) {
	source, _, err := p.Source()
	if err != nil {
		return snapshot.Project{}, err
	}
	file, err := source.Project()
	return file, p.Fault(err)
}

// Profile reads the project's profile as it is now.
func (p *Project) Profile() (*profile.Profile, error) {
	name, err := p.currentProfileName()
	if err != nil {
		return nil, err
	}
	loaded, err := profile.Load(ProfileLookup(p.cfg, p.Dir, name))
	return loaded, ProfileFault(err)
}

// jobLookup is the lookup for a job, whose plan heeds a target's refusals.
func (p *Project) jobLookup(choice Choice) (profile.Lookup, error) {
	name, err := p.currentProfileName()
	lookup := ProfileLookup(p.cfg, p.Dir, name)
	lookup.Vars, lookup.OperatorVars, lookup.Lenient = choice.Vars, choice.ByOperator, true
	return lookup, err
}

func (p *Project) currentProfileName() (string, error) {
	file, err := p.File()
	if err != nil {
		return "", err
	}
	return p.holdProfileName(file.Profile)
}

// holdProfileName keeps an agent from reaching another of the operator's profiles by editing
// dbt_project.yml: the first name that a process sees is the only one that it uses.
func (p *Project) holdProfileName(named string) (string, error) {
	if own := p.cfg.Profile; own != "" {
		return own, nil
	}
	if named == "" {
		return "", &fault.Error{Code: fault.DBTError, Message: "dbt_project.yml names no profile.", File: "dbt_project.yml"}
	}
	l := p.lineage
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.profileName = cmp.Or(l.profileName, named); l.profileName != named {
		return "", fault.New(fault.Denied, "dbt_project.yml now names the profile %q, and this server began with %q.", named, l.profileName).
			WithHint("Change it back, or have the operator restart dbtbox.")
	}
	return named, nil
}

// ProfileLookup says where the named profile of a project is looked for, and how far it is trusted.
func ProfileLookup(cfg *config.Config, projectDir, name string) profile.Lookup {
	return profile.Lookup{
		ProjectDir: projectDir, ProfilesDir: cfg.ProfilesDir, Name: name, Home: config.Home(),
		Env: cfg.HostEnv, JobEnv: cfg.JobEnv, Pins: profile.OpenPins(cfg.StateDir), Served: cfg.ProjectDirs,
		Editable: func(name string) bool {
			_, own := os.LookupEnv(name)
			return !own && cfg.EnvFile != "" && hostpath.NewProjects(cfg.ProjectDirs...).Hold(cfg.EnvFile)
		},
	}
}

// ProfileFault describes an error of package profile's. It is nil for nil.
func ProfileFault(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, profile.ErrUntrusted):
		return fault.Wrap(fault.Denied, err)
	}
	return fault.Wrap(fault.Unavailable, err)
}

// Fault describes an error of the project's Source. It is nil for nil.
func (p *Project) Fault(err error) error {
	bad, isProjectFile := errors.AsType[*snapshot.ProjectError](err)
	switch {
	case err == nil:
		return nil
	case isProjectFile && errors.Is(err, fs.ErrNotExist):
		return fault.Wrap(fault.Unavailable, err).WithHint("Name the project's folder with --project-dir or DBTBOX_PROJECT_DIR.").
			Because(fmt.Errorf("the project was looked for in %s", p.Dir))
	case isProjectFile:
		return &fault.Error{Code: fault.DBTError, Message: err.Error(), File: bad.File, Line: bad.Line}
	case errors.Is(err, snapshot.ErrLimit):
		return fault.Wrap(fault.LimitExceeded, err)
	case errors.Is(err, snapshot.ErrChanging):
		return fault.Wrap(fault.Busy, err)
	}
	return fault.Wrap(fault.Unavailable, err)
}
