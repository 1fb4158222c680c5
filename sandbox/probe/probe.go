// Package probe finds out which of a box's walls an engine really enforces, by trying them from
// inside. An engine may accept a limit and then drop it. The package knows nothing of dbt or jobs.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/dbtbox/dbtbox/internal/remote"
	"github.com/dbtbox/dbtbox/sandbox"
)

// A Wall is one thing that confines a box.
type Wall string

// The walls, as the job image's dbtbox_worker/probe.py names them.
const (
	Network    Wall = "network"
	Privileges Wall = "privileges"
	ReadOnly   Wall = "read_only"
	Mounts     Wall = "mounts"
	CPUs       Wall = "cpus"
	Scratch    Wall = "scratch"
	Processes  Wall = "processes"
	Memory     Wall = "memory"
)

// Findings say whether each wall holds. One that can't be seen from inside is nil.
type Findings map[Wall]*bool

const (
	python    = "/opt/dbtbox/bin/python"
	mountedAt = "/box"
	witness   = "witness" // a file in the mounted folder
	maxOutput = 64 << 10
)

// limits are small, so that going past one that is not enforced harms nothing.
var limits = sandbox.Limits{Memory: 192 << 20, Scratch: 8 << 20, CPUs: 0.75, Processes: 128}

// Run tries the walls of boxes with spec's image, runtime and owner. On this machine, it mounts a new folder of parent.
func Run(ctx context.Context, engine sandbox.Engine, spec sandbox.Spec, parent string) (Findings, error) {
	if afar, ok := engine.(remote.Engine); ok {
		return runRemote(ctx, engine, afar, spec)
	}
	dir, err := os.MkdirTemp(parent, "probe-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// Open to all, so that only the mount can refuse a write.
	if err := errors.Join(os.Chmod(dir, 0o777), os.WriteFile(filepath.Join(dir, witness), nil, 0o644)); err != nil {
		return nil, err
	}
	spec.Limits, spec.Mounts = limits, []sandbox.Mount{{Source: dir, Target: mountedAt}}
	return tryAll(ctx, engine, spec, Findings{}, trial{Network, ""}, trial{Mounts, mountedAt + "/" + witness})
}

// tryAll runs the trials of one kind of engine, and then those of every kind.
func tryAll(ctx context.Context, engine sandbox.Engine, spec sandbox.Spec, found Findings, own ...trial) (Findings, error) {
	// Going past the limit on processes or on memory may end the box, so each is the last in its own.
	for _, trials := range [][]trial{
		slices.Concat(own, []trial{{Privileges, ""}, {ReadOnly, mountedAt}, {CPUs, limits.CPUs}, {Scratch, limits.Scratch}, {Processes, limits.Processes}}),
		{{Memory, limits.Memory}},
	} {
		if err := try(ctx, engine, spec, trials, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

type trial struct {
	wall  Wall
	value any
}

// try runs the trials in one box, and adds to found.
func try(ctx context.Context, engine sandbox.Engine, spec sandbox.Spec, trials []trial, found Findings) error {
	spec.Program = []string{python, "-I", "-m", "dbtbox_worker.probe"}
	for _, t := range trials {
		spec.Program = append(spec.Program, fmt.Sprintf("%s=%v", t.wall, t.value))
	}
	box, err := engine.Start(ctx, spec)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { box.Close() })()
	lines := json.NewDecoder(io.LimitReader(box, maxOutput))
	for err == nil {
		err = lines.Decode(&found)
	}
	exit := box.Close()
	if i := slices.IndexFunc(trials, func(t trial) bool { _, ok := found[t.wall]; return !ok }); i >= 0 && ctx.Err() == nil {
		return fmt.Errorf("the probe ended with status %d before it had tried %s: %s", exit.Code, trials[i].wall, exit.Stderr)
	}
	return errors.Join(ctx.Err(), exit.Err)
}
