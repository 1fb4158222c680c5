// Package grant decides all that a job is given: its target, whether it may write, its services,
// its mounts and its limits. One pure function makes one value, which is passed by copy and which
// no tool sees. No code below the runner looks at a job's class: it looks at the grant.
//
// The walls that every container has, whatever its job, are in sandbox/docker/spec.go and internal/kube/pod.go.
package grant

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox"
)

// A box's folders.
const (
	// ProjectFolder is for a project with no neighbours. It is two levels down so that those can't
	// collide with our own names.
	ProjectFolder = "work/project"
	// TargetFolder is for dbt's artifacts, and SpillFolder for what DuckDB can't hold in memory.
	TargetFolder = "target"
	SpillFolder  = "spill"
)

// ConnectorLife bounds a connector whose owner hangs, whatever the time limit of jobs.
const ConnectorLife = 24 * time.Hour

// A Purpose is what a container is for. The zero value gets the least.
type Purpose int

const (
	// Read is a READ_ONLY job.
	Read Purpose = iota
	// Build is an EXECUTION job that may write the warehouse.
	Build
	// Install is an EXECUTION job that fetches packages.
	Install
	// Connect is no job: it holds a login for READ_ONLY jobs.
	Connect
)

// A Request is all that a grant depends on.
type Request struct {
	Config  *config.Config
	Purpose Purpose
	Project string // its folder
	// DataDirs have a type that no path in a project can have.
	DataDirs []hostpath.Operator
	// OutputDirs are in the project, or in none.
	OutputDirs []string

	// Target is the one that the caller asked for, if any.
	Target string
	// OwnTarget is the caller's own read_target, if it has one.
	OwnTarget string
	// DefaultTarget and Targets are the profile's.
	DefaultTarget string
	Targets       []string
}

// A Grant is all that a job is given.
type Grant struct {
	// Target is the one that the job runs on. It is empty if the profile's default has no name.
	Target string
	// InPlaceOf is the default target, if the operator's read_target stands in for it.
	InPlaceOf string
	// Lacks is the operator's read_target, if the profile has no such target.
	Lacks string
	// Write lets the job change the warehouse.
	Write bool
	// Login lets the container hold the target's credentials, if nothing can hold them for it.
	Login bool
	// Restricted is the operator's word that the target's login can't write.
	Restricted bool
	// Connect lets the job use the target's login through a connector, where its warehouse has one.
	Connect bool
	// Services are those that the job's requests may get.
	Services protocol.Services
	// Reuse lets the job have a container that waited, and a parse that builds on earlier files.
	Reuse   bool
	Timeout time.Duration
	// MemorySetting is the key that sets the container's memory.
	MemorySetting string
	// Project is the project's folder in the box.
	Project string
	Outputs []Output
	// Box lacks an image and an owner.
	Box box.Spec
}

// For returns a job's grant. It fails if the job asks for a target that is not the caller's to use.
func For(r Request) (Grant, error) {
	cfg := r.Config
	g := Grant{
		Timeout:       Timeout(cfg, r.Purpose),
		MemorySetting: "limits.execution_memory",
		Box: box.Spec{Spec: sandbox.Spec{
			Runtime: cfg.Engine.Runtime,
			Limits: sandbox.Limits{
				Memory: int64(cfg.Limits.ExecutionMemory), Scratch: int64(cfg.Limits.Scratch),
				CPUs: cfg.Limits.CPUs, Processes: cfg.Limits.Processes,
			},
		}},
	}
	if r.Purpose == Install {
		g.Services = protocol.Packages // and no profile, no data and no writable mount
		return g, nil
	}

	if r.Purpose == Connect {
		g.Login, g.Services = true, protocol.Warehouse // and no mount at all
		g.Timeout = ConnectorLife
		g.MemorySetting, g.Box.Limits.Memory = "limits.memory", int64(cfg.Limits.Memory)
		return g, nil
	}

	usual := cmp.Or(cfg.Target, r.DefaultTarget)
	allowed, reader := append([]string{usual}, cfg.Targets...), cfg.ReadTarget
	if r.OwnTarget != "" { // any other login would get round the policies on the caller's own
		allowed, reader = []string{usual, r.OwnTarget}, r.OwnTarget
		if !slices.Contains(r.Targets, reader) {
			return Grant{}, fault.New(fault.Denied, "This project's profile lacks your token's read_target, %q.", reader).
				WithHint("The operator can add that target, or correct http.tokens.")
		}
	}
	if g.Target = cmp.Or(r.Target, usual); !slices.Contains(allowed, g.Target) {
		return Grant{}, fault.New(fault.Denied, "The target %q is not one that the operator allows (%s).", text.Cut(g.Target, 200), strings.Join(allowed, ", ")).
			WithHint("The operator can add it to the setting `targets`.")
	}
	g.Services = protocol.Warehouse | protocol.Cache
	g.layOut(r, r.Purpose == Build)

	if r.Purpose == Build {
		g.Write, g.Login = true, true
		g.Box.Outputs = append(g.Box.Outputs, TargetFolder, SpillFolder)
		return g, nil
	}
	if g.Target == usual && slices.Contains(r.Targets, reader) {
		g.Target, g.InPlaceOf = reader, usual
	}
	g.Restricted = g.Target != "" && g.Target == reader
	// A misspelt read_target must not leave agents on a login that can write.
	if !slices.Contains(r.Targets, reader) {
		g.Lacks = reader
	}
	g.Login, g.Connect, g.Reuse = g.Restricted, g.Restricted || cfg.Connect && g.Lacks == "", true
	g.MemorySetting, g.Box.Limits.Memory = "limits.memory", int64(cfg.Limits.Memory)
	return g, nil
}

// ParseOnly returns the grant of a container that only parses the project for another target.
func (g Grant) ParseOnly(target string) Grant {
	return Grant{Target: target, Services: protocol.Cache, Timeout: g.Timeout, MemorySetting: g.MemorySetting, Project: g.Project, Box: g.Box}
}

// Timeout is the grant's time limit, which begins to run before the profile is read.
func Timeout(cfg *config.Config, purpose Purpose) time.Duration {
	if purpose == Read {
		return cmp.Or(cfg.Timeout, 5*time.Minute)
	}
	return cmp.Or(cfg.Timeout, 24*time.Hour)
}
