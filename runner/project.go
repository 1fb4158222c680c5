package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/config/profile"
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// A project is a served dbt project. It is also its READ_ONLY lane of the pool.
type project struct {
	runner *Runner
	dir    string
	source *snapshot.Source

	mu          sync.Mutex
	profileName string

	// epoch counts the clean parses that have replaced derived ones.
	epoch atomic.Int64
	// derived is set while a waiting container or a cached answer builds on an earlier snapshot.
	derived atomic.Bool
}

func newProject(r *Runner, store *snapshot.Store, dir string) *project {
	cfg := r.Config
	rules := snapshot.Rules{
		AllowDirs: operatorsOwn(cfg, cfg.AllowDirs), DataDirs: cfg.DataDirs, Env: cfg.JobEnv,
		MaxFiles: cfg.Limits.SnapshotFiles, MaxBytes: int64(cfg.Limits.SnapshotBytes),
	}
	for _, path := range []string{cfg.StateDir, cfg.File, cfg.EnvFile} {
		if path != "" {
			rules.Exclude = append(rules.Exclude, path)
		}
	}
	return &project{runner: r, dir: dir, source: store.Source(dir, rules)}
}

// operatorsOwn leaves out the folders that an agent could replace with a link.
func operatorsOwn(cfg *config.Config, dirs []string) (own []string) {
	projects := hostpath.NewProjects(cfg.ProjectDirs...)
	for _, dir := range dirs {
		classed, _ := projects.Classify(dir) // one that can't be classed is left out
		if path, ok := classed.(hostpath.Operator); ok {
			own = append(own, path.String())
		}
	}
	return own
}

// isNamed reports whether name is the project's path, or the last parts of it.
func (p *project) isNamed(name string) bool {
	name = filepath.Clean(name)
	return name == p.dir || !filepath.IsAbs(name) && strings.HasSuffix(p.dir, "/"+name)
}

// loadProfile reads the project's profile as it is now.
func (p *project) loadProfile() (*profile.Profile, error) {
	file, err := p.source.Project()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noProject(err).Because(fmt.Errorf("the project was looked for in %s", p.dir))
	} else if err != nil {
		return nil, snapshotFault(err)
	}
	name, err := p.holdProfileName(file.Profile)
	if err != nil {
		return nil, err
	}
	loaded, err := profile.Load(ProfileLookup(p.runner.Config, p.dir, name))
	return loaded, profileFault(err)
}

// holdProfileName keeps an agent from reaching another of the operator's profiles by editing
// dbt_project.yml: the first name that a process sees is the only one that it uses.
func (p *project) holdProfileName(named string) (string, error) {
	if own := p.runner.Config.Profile; own != "" {
		return own, nil
	}
	if named == "" {
		return "", &fault.Error{Code: fault.DBTError, Message: "dbt_project.yml names no profile.", File: "dbt_project.yml"}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.profileName = cmp.Or(p.profileName, named); p.profileName != named {
		return "", fault.New(fault.Denied, "dbt_project.yml now names the profile %q, and this server began with %q.", named, p.profileName).
			WithHint("Change it back, or have the operator restart dbtbox.")
	}
	return named, nil
}

// ProfileLookup says where the named profile of a project is looked for, and how far it is trusted.
func ProfileLookup(cfg *config.Config, projectDir, name string) profile.Lookup {
	return profile.Lookup{
		ProjectDir: projectDir, ProfilesDir: cfg.ProfilesDir, Name: name, Home: config.Home(),
		Env: cfg.HostEnv, JobEnv: cfg.JobEnv, Pins: profile.OpenPins(cfg.StateDir), Served: cfg.ProjectDirs,
	}
}

func profileFault(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, profile.ErrUntrusted):
		return fault.Wrap(fault.Denied, err)
	}
	return fault.Wrap(fault.Unavailable, err)
}

func noProject(err error) *fault.Error {
	return fault.Wrap(fault.Unavailable, err).WithHint("Name the project's folder with --project-dir or DBTBOX_PROJECT_DIR.")
}

func snapshotFault(err error) error {
	bad, isProjectFile := errors.AsType[*snapshot.ProjectError](err)
	switch {
	case isProjectFile && errors.Is(err, fs.ErrNotExist):
		return noProject(err)
	case isProjectFile:
		return &fault.Error{Code: fault.DBTError, Message: err.Error(), File: bad.File, Line: bad.Line}
	case errors.Is(err, snapshot.ErrLimit):
		return fault.Wrap(fault.LimitExceeded, err)
	case errors.Is(err, snapshot.ErrChanging):
		return fault.Wrap(fault.Busy, err)
	}
	return fault.Wrap(fault.Unavailable, err)
}
