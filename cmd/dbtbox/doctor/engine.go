package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/sandbox/docker"
	"github.com/dbtbox/dbtbox/sandbox/probe"
)

const (
	engineTimeout = 20 * time.Second
	probeTimeout  = 2 * time.Minute
)

func (e *exam) checkEngine(ctx context.Context) Check {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	if e.cluster != nil {
		return checkCluster(ctx, e.cluster)
	}
	cfg, at := e.runner.Config, e.engine.Endpoint()
	engine, err := e.engine.Describe(ctx)
	if err != nil {
		return failed("engine", fmt.Errorf("%s, from %s: %w", at.Host, at.Source, err), EngineFix(err))
	}
	e.described = engine
	check := passed("engine", "%s at %s (%s), with %d CPUs and %v.", engine.Name, at.Host, at.Source, engine.CPUs, config.Size(engine.Memory))
	switch runtime := cfg.Engine.Runtime; {
	case runtime != "" && !slices.Contains(engine.Runtimes, runtime):
		check.Status, check.Fix = Failed, "Register the runtime with the engine, or unset engine.runtime."
		check.Detail += fmt.Sprintf("\nIt has no runtime %q, only %s.", runtime, strings.Join(engine.Runtimes, ", "))
	case engine.Memory < int64(cfg.Limits.Memory):
		check.Status, check.Fix = Warning, "Give the engine's virtual machine more memory, or lower limits.memory."
		check.Detail += fmt.Sprintf("\nThat is less than one job may use (%v).", cfg.Limits.Memory)
	}
	return check
}

// EngineFix says what to do about an engine that did not answer.
func EngineFix(err error) string {
	// Docker's client keeps the cause of a refusal only as text.
	if errors.Is(err, fs.ErrPermission) || strings.Contains(err.Error(), "permission denied") {
		return "Join the group that owns the socket (usually docker) and log in again, or use a rootless engine."
	}
	return "Start Docker, Colima or Podman's socket, or name your engine's address in engine.host (DBTBOX_ENGINE_HOST)."
}

const shareFix = "Set state_dir to a folder that the engine's virtual machine shares."

const cgroupFix = "A rootless engine needs cgroup v2, with the cpu, memory and pids controllers delegated to your user."

// A wall has what it means if one doesn't hold. Without a limit, jobs still keep their promises.
type wall struct {
	wall         probe.Wall
	name         string
	status       Status
	problem, fix string
}

var containerWalls = []wall{
	{probe.Network, "no network", Failed, "A container has a network.", "Use an engine that honours the network mode none."},
	{probe.Privileges, "no privileges", Failed, "A container has privileges.", "Use an engine that honours a container's user and dropped capabilities."},
	{probe.Mounts, "mounts", Failed, "A container doesn't see the state folder.", shareFix},
	{probe.ReadOnly, "read-only files", Failed, "A container can write to a read-only mount.", "Use an engine that honours read-only mounts."},
	{probe.Memory, "memory", Warning, "Memory is not limited.", cgroupFix},
	{probe.CPUs, "CPUs", Warning, "CPUs are not limited.", cgroupFix},
	{probe.Processes, "processes", Warning, "Processes are not limited.", cgroupFix},
	{probe.Scratch, "scratch space", Warning, "Scratch space is not limited, except as memory.", "Use a runtime that honours the size of a tmpfs."},
}

func (e *exam) checkSandbox(ctx context.Context, image images.Recipe) Check {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found, err := e.runner.Probe(ctx, image)
	if e.cluster != nil {
		return explainPods(found, err)
	}
	return explain(e.runner.Config, e.described, found, err)
}

// explain turns the outcome of a probe into a check, with the fix that suits the engine.
func explain(cfg *config.Config, engine docker.Description, found probe.Findings, err error) Check {
	if err != nil {
		return failed("sandbox", err, startFix(engine, err.Error()))
	}
	check := judge(containerWalls, found)
	if engine.SELinux {
		check.Fix = strings.Replace(check.Fix, shareFix, labelFix(cfg), 1)
	}
	return check
}

func judge(walls []wall, found probe.Findings) Check {
	status := OK
	var held, unseen, lines, fixes []string
	for _, w := range walls {
		switch holds := found[w.wall]; {
		case holds == nil:
			unseen = append(unseen, w.name)
		case *holds:
			held = append(held, w.name)
		default:
			if status != Failed {
				status = w.status
			}
			lines, fixes = append(lines, w.problem), append(fixes, w.fix)
		}
	}
	if held != nil {
		lines = append(lines, "Enforced: "+strings.Join(held, ", ")+".")
	}
	if unseen != nil {
		lines = append(lines, "Can't be seen from inside: "+strings.Join(unseen, ", ")+".")
	}
	return Check{Name: "sandbox", Status: status, Detail: strings.Join(lines, "\n"), Fix: strings.Join(slices.Compact(fixes), " ")}
}
