package harness

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/dbtbox/dbtbox/runner/owner"
	"github.com/dbtbox/dbtbox/sandbox/docker"
)

// ConnectEngine returns a client of the engine at host, or with no host, of the one that the suite is aimed at.
func ConnectEngine(tb testing.TB, host string) *client.Client {
	tb.Helper()
	found, err := docker.Connect(cmp.Or(host, os.Getenv("DBTBOX_ENGINE_HOST")))
	Must(tb, err)
	defer found.Close()
	api, err := client.NewClientWithOpts(client.FromEnv, client.WithHost(found.Endpoint().Host), client.WithAPIVersionNegotiation())
	Must(tb, err)
	tb.Cleanup(func() { api.Close() })
	return api
}

// Containers lists, in any state, the containers of the project's state folder, and no others.
func (p *Project) Containers() []container.Summary {
	p.tb.Helper()
	// The test's own context has ended by the time of a clean-up.
	found, err := p.Engine.ContainerList(context.Background(), container.ListOptions{
		All: true, Filters: filters.NewArgs(filters.Arg("label", "dbtbox.realm="+owner.Realm(p.State))),
	})
	p.Must(err)
	return found
}

// Processes returns the folders in /proc of all that runs in each of the project's containers and pods.
func (p *Project) Processes() map[string][]string {
	p.tb.Helper()
	found := map[string][]string{}
	for _, c := range p.Containers() {
		found[c.ID] = processesOf(c.ID)
	}
	for _, pod := range p.Pods() {
		found[pod.Metadata.Name] = pod.processes()
	}
	return found
}

// processesOf finds a container's processes by their cgroup, as not every engine lists their numbers on the host.
func processesOf(id string) []string {
	all, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	return slices.DeleteFunc(all, func(process string) bool {
		groups, _ := os.ReadFile(process + "/cgroup") // it may have ended
		return !strings.Contains(string(groups), id)
	})
}

// KillContainers ends each of the project's containers and pods at once.
func (p *Project) KillContainers() {
	p.tb.Helper()
	for _, c := range p.Containers() {
		_ = p.Engine.ContainerKill(p.tb.Context(), c.ID, "KILL") // some are on their way out
	}
	for _, pod := range p.Pods() {
		Kubectl(p.tb, "", "delete", "pod", "--force", "--ignore-not-found", "--namespace", pod.Metadata.Namespace, pod.Metadata.Name)
	}
}

// MustHaveNothingLeft checks that the operator's processes left no container and no folder.
func (p *Project) MustHaveNothingLeft() {
	p.tb.Helper()
	owners, err := os.ReadDir(filepath.Join(p.State, "owners"))
	if left := len(p.Containers()) + len(p.Pods()); err != nil || left+len(owners) > 0 {
		p.tb.Errorf("%d containers and %d folders are left (%v)", left, len(owners), err)
	}
}
