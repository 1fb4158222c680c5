package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	docker "github.com/docker/docker/client"

	"github.com/dbtbox/dbtbox/runner/owner"
)

// engine returns a client of the engine that the suite is aimed at, to look with.
func engine(t *testing.T) *docker.Client {
	t.Helper()
	opts := []docker.Opt{docker.FromEnv, docker.WithAPIVersionNegotiation()}
	if host := os.Getenv("DBTBOX_ENGINE_HOST"); host != "" {
		opts = append(opts, docker.WithHost(host))
	}
	c, err := docker.NewClientWithOpts(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// containers lists, in any state, the containers of the project's state folder.
func (p *project) containers() []container.Summary {
	p.t.Helper()
	found, err := engine(p.t).ContainerList(p.t.Context(), container.ListOptions{
		All: true, Filters: filters.NewArgs(filters.Arg("label", "dbtbox.realm="+owner.Realm(p.state))),
	})
	p.must(err)
	return found
}

// eventually waits for a state of the engine or of another process, which sends us no signal.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
