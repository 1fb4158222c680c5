package docker

import (
	"fmt"
	"runtime"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"

	"github.com/dbtbox/dbtbox/internal/enginekit"
	"github.com/dbtbox/dbtbox/sandbox"
)

const (
	nobody = "65534:65534"

	cpuPeriod = 100_000 // microseconds

	normalShares     = 1024
	backgroundShares = 16
)

// translate is the one place where a spec becomes a container.
//
// It leaves open what any container does: the host's kernel is shared, behind the engine's default
// seccomp profile. Spec.Runtime can put gVisor in between.
func translate(spec sandbox.Spec) (*container.Config, *container.HostConfig) {
	config := &container.Config{
		Image:        spec.Image,
		Entrypoint:   spec.Program,
		User:         nobody,
		Hostname:     "dbtbox",
		WorkingDir:   "/",
		Labels:       enginekit.Labels(spec.Owner),
		AttachStdin:  true,
		AttachStdout: true,
		AttachStderr: true,
		OpenStdin:    true,
		StdinOnce:    true, // stdin closes with our connection, which is how PID 1 sees us die
	}
	host := &container.HostConfig{
		NetworkMode:    network.NetworkNone,
		IpcMode:        container.IPCModePrivate,
		ShmSize:        1 << 20, // Python's locks need /dev/shm, and no more than this of it
		ReadonlyRootfs: true,
		CapDrop:        []string{"ALL"},
		SecurityOpt:    []string{"no-new-privileges"},
		AutoRemove:     true,
		LogConfig:      container.LogConfig{Type: "none"},
		Runtime:        spec.Runtime,
		Init:           new(false), // the image's own PID 1 must be PID 1
		Tmpfs: map[string]string{
			sandbox.ScratchDir: fmt.Sprintf("rw,nosuid,nodev,noexec,mode=1777,size=%d", spec.Limits.Scratch),
		},
		Resources: container.Resources{
			Memory:     spec.Limits.Memory,
			MemorySwap: spec.Limits.Memory,
			// Not NanoCPUs, which an engine refuses if it has fewer CPUs (as in a VM) or can't limit
			// them (as when rootless). DuckDB sizes its threads by the quota, hence the bound.
			CPUPeriod: cpuPeriod,
			CPUQuota:  int64(min(spec.Limits.CPUs, float64(runtime.NumCPU())) * cpuPeriod),
			CPUShares: shares(spec.Background),
			PidsLimit: &spec.Limits.Processes,
			// No Ulimits: with any, Podman drops the operator's defaults. PID 1 forbids core dumps.
		},
	}
	for _, m := range spec.Mounts {
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: !m.Writable,
			// A mount below the source would stay writable on older engines.
			BindOptions: &mount.BindOptions{NonRecursive: true},
		})
	}
	return config, host
}

func shares(background bool) int64 {
	if background {
		return backgroundShares
	}
	return normalShares
}
