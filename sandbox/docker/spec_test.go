package docker

import (
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/sandbox"
)

// The whole of both values is compared, so that a flag can neither go nor come unreviewed.
func TestAContainerHasAllOfTheHardeningAndNothingElse(t *testing.T) {
	config, host := translate(sandbox.Spec{
		Image: "job:1", Runtime: "runsc", Owner: sandbox.Owner{Realm: "realm", ID: "me"},
		Mounts: []sandbox.Mount{{Source: "/a, é", Target: "/ro"}, {Source: "/b", Target: "/rw", Writable: true}},
		Limits: sandbox.Limits{Memory: 2000, Scratch: 500, CPUs: 0.5, Processes: 64},
	})
	wantConfig := &container.Config{
		Image: "job:1", User: "65534:65534", Hostname: "dbtbox", WorkingDir: "/",
		Labels:      map[string]string{"dbtbox.owner": "me", "dbtbox.realm": "realm"},
		AttachStdin: true, AttachStdout: true, AttachStderr: true, OpenStdin: true, StdinOnce: true,
	}
	wantHost := &container.HostConfig{
		NetworkMode:    "none",
		IpcMode:        "private",
		ShmSize:        1 << 20,
		ReadonlyRootfs: true,
		CapDrop:        []string{"ALL"},
		SecurityOpt:    []string{"no-new-privileges"}, // and so the default seccomp profile
		AutoRemove:     true,
		LogConfig:      container.LogConfig{Type: "none"},
		Runtime:        "runsc",
		Init:           new(false),
		Tmpfs:          map[string]string{"/tmp": "rw,nosuid,nodev,noexec,mode=1777,size=500"},
		Resources: container.Resources{
			Memory: 2000, MemorySwap: 2000, CPUPeriod: 100_000, CPUQuota: 50_000, CPUShares: 1024,
			PidsLimit: new(int64(64)),
		},
		Mounts: []mount.Mount{
			{Type: "bind", Source: "/a, é", Target: "/ro", ReadOnly: true, BindOptions: &mount.BindOptions{NonRecursive: true}},
			{Type: "bind", Source: "/b", Target: "/rw", BindOptions: &mount.BindOptions{NonRecursive: true}},
		},
	}
	if diff := cmp.Diff(wantConfig, config) + cmp.Diff(wantHost, host); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestABackgroundContainerYieldsTheCPU(t *testing.T) {
	if _, host := translate(sandbox.Spec{Background: true}); host.CPUShares < 2 || host.CPUShares >= 1024 { // 0 is the engine's 1024
		t.Errorf("it has %d shares", host.CPUShares)
	}
}
