// Package profile reads profiles.yml on the host, decides how far to trust it,
// and splits a target into what a container may see and what stays outside. It
// runs no project code and opens no connection, and it knows nothing of jobs,
// containers or dbtbox's own configuration.
package profile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const fileName = "profiles.yml"

// ErrUntrusted matches the errors of a profile that an agent could have written
// and that reaches beyond its project.
var ErrUntrusted = errors.New("the profile is not trusted")

// Lookup says which profile to load, and in what surroundings.
type Lookup struct {
	ProjectDir  string // absolute, links resolved
	ProfilesDir string // --profiles-dir, may be ""
	Name        string // the profile's name
	Home        string
	// Env is the host's environment. It also gives DBT_PROFILES_DIR.
	Env func(string) (string, bool)
	// JobEnv has only the variables that jobs may see anyway.
	JobEnv func(string) (string, bool)
	// Editable, if set, reports whether Env has a variable from a file that an agent can edit.
	Editable func(string) bool
	Pins     Pins
	// Served lists the project folders that an agent can edit. ProjectDir
	// always counts as one.
	Served []string

	// Vars is the YAML of dbt's --vars. Unless they are the operator's own, they may set only the schema.
	Vars         string
	OperatorVars bool
	// Lenient lets Target return, in place of an error, a target with a Refusal or a BuildRefusal.
	// The caller must then heed both. A profile that is not trusted is an error all the same.
	Lenient bool
}

// Profile is one named entry of a profiles.yml.
type Profile struct {
	Path string // absolute, links resolved
	Name string
	// DefaultTarget is "" if it could not be rendered; Target("") says why.
	DefaultTarget string
	InProject     bool // an agent can edit the file
	Pinned        bool // the operator trusted this profile in exactly this file

	sum        [sha256.Size]byte
	rawTarget  any
	outputs    map[string]any
	flags      map[string]any // the file's `config`, an old place for dbt's flags
	defaultErr error
	env        func(string) (string, bool)
	editable   func(string) bool
	disk       *disk
	vars       vars
	lenient    bool
}

// Load finds profiles.yml as dbt does and reads the named profile. It succeeds
// for an untrusted profile too, so that the operator can review and pin it.
func Load(l Lookup) (*Profile, error) {
	d, err := newDisk(l)
	if err != nil {
		return nil, err
	}
	path, err := find(l, d)
	if err != nil {
		return nil, err
	}
	data, err := readRegular(path)
	if err != nil {
		return nil, err
	}
	p := &Profile{Path: path, Name: l.Name, InProject: d.served.Hold(path), sum: sha256.Sum256(data), editable: l.Editable, disk: d}
	p.vars, p.lenient = newVars(l), l.Lenient
	if err := p.parse(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p.Pinned = p.InProject && l.Pins.has(p)
	p.env = l.JobEnv
	if p.trusted() {
		p.env = l.Env
	}
	p.DefaultTarget, p.defaultErr = p.defaultTarget()
	return p, nil
}

// String leaves out the profile's contents.
func (p Profile) String() string { return fmt.Sprintf("profile %q in %s", p.Name, p.Path) }

// GoString leaves out the profile's contents.
func (p Profile) GoString() string { return p.String() }

// Targets lists the names of the profile's targets, sorted.
func (p *Profile) Targets() []string { return slices.Sorted(maps.Keys(p.outputs)) }

func (p *Profile) trusted() bool { return !p.InProject || p.Pinned }

func untrusted(reason string) error {
	return fmt.Errorf("%w: it is inside a project, where an agent can edit it, and %s; "+
		"run `dbtbox trust` to review and pin it (any edit unpins it)", ErrUntrusted, reason)
}

// find returns the resolved path of the first profiles.yml. As in dbt, a folder
// that was asked for has no fallback.
func find(l Lookup, d *disk) (string, error) {
	chosen := l.ProfilesDir
	for _, name := range []string{"DBT_ENGINE_PROFILES_DIR", "DBT_PROFILES_DIR"} {
		if chosen != "" || l.Env == nil {
			break
		}
		if dir, ok := l.Env(name); ok {
			chosen = dir
		}
	}
	dirs := []string{l.ProjectDir}
	if chosen != "" {
		abs, err := filepath.Abs(d.expandHome(chosen))
		if err != nil {
			return "", fmt.Errorf("finding the profiles folder: %w", err)
		}
		dirs = []string{abs}
	} else if l.Home != "" {
		dirs = append(dirs, filepath.Join(l.Home, ".dbt"))
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, fileName)
		resolved, info, err := d.resolve(path)
		switch {
		case errors.Is(err, errLinkLeaves):
			return "", fmt.Errorf("%w: %s: %w, which even `dbtbox trust` can't allow; "+
				"give the real folder with --profiles-dir", ErrUntrusted, path, err)
		case err != nil:
			return "", fmt.Errorf("finding %s: %w", path, err)
		case info != nil:
			return resolved, nil
		}
	}
	return "", fmt.Errorf("no %s in %s (%w); give its folder with --profiles-dir",
		fileName, strings.Join(dirs, " or "), fs.ErrNotExist)
}

func (p *Profile) parse(data []byte) error {
	profiles, err := decodeYAML(data)
	if err != nil {
		return err
	}
	raw, ok := profiles[p.Name]
	if !ok {
		return fmt.Errorf("there is no profile named %q; add it, or change `profile` in dbt_project.yml", p.Name)
	}
	p.flags, _ = profiles["config"].(map[string]any)
	profile, _ := raw.(map[string]any)
	if p.outputs, _ = profile["outputs"].(map[string]any); len(p.outputs) == 0 {
		return fmt.Errorf("the profile %q has no targets; list them under `outputs`", p.Name)
	}
	if p.rawTarget, ok = profile["target"]; !ok {
		p.rawTarget = "default"
	}
	return nil
}

func (p *Profile) defaultTarget() (string, error) {
	e := p.render(map[string]any{"target": p.rawTarget})
	e.visible("target")
	name := e.text("target")
	return name, e.err
}
