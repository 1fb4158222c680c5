// Package docker runs sandbox specs on an engine that speaks Docker's API, and builds their images.
// No Docker type leaves it, and it knows nothing of dbt.
package docker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/dbtbox/dbtbox/internal/enginekit"
	"github.com/dbtbox/dbtbox/sandbox"
)

// An Engine is a client of one container engine.
type Engine struct {
	client   *client.Client
	endpoint Endpoint
	tickets  *enginekit.Tickets
}

// Connect returns a client for the engine at host, or for the user's usual one if host is empty.
// It succeeds while the engine is down.
func Connect(host string) (*Engine, error) {
	endpoint, err := thisMachine().locate(host)
	if err != nil {
		return nil, err
	}
	c, err := client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation(), client.WithHost(endpoint.Host))
	if err != nil {
		return nil, fmt.Errorf("the container engine's address, from %s: %w", endpoint.Source, err)
	}
	return &Engine{client: c, endpoint: endpoint, tickets: enginekit.NewTickets()}, nil
}

// Endpoint says where the engine is looked for.
func (e *Engine) Endpoint() Endpoint { return e.endpoint }

// A Description is what an engine says of itself.
type Description struct {
	Name     string // with its version
	CPUs     int
	Memory   int64
	Runtimes []string
	SELinux  bool // it confines containers
	Snap     bool // the engine was installed as a snap
}

// Describe asks the engine what it is.
func (e *Engine) Describe(ctx context.Context) (Description, error) {
	version, err := e.client.ServerVersion(ctx)
	if err != nil {
		return Description{}, classify(err)
	}
	info, err := e.client.Info(ctx)
	if err != nil {
		return Description{}, classify(err)
	}
	name := "Docker"
	if slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return c.Name == "Podman Engine" }) {
		name = "Podman"
	}
	return Description{
		Name: name + " " + version.Version, CPUs: info.NCPU, Memory: info.MemTotal, Runtimes: slices.Sorted(maps.Keys(info.Runtimes)),
		SELinux: slices.Contains(info.SecurityOptions, "name=selinux"),
		Snap:    strings.HasPrefix(info.DockerRootDir, "/var/snap/") || strings.HasPrefix(info.OperatingSystem, "Ubuntu Core"),
	}, nil
}

// Close releases the client's idle connections.
func (e *Engine) Close() error { return e.client.Close() }

// Sweep removes the realm's containers whose owners are dead, and those that e has given up on.
func (e *Engine) Sweep(ctx context.Context, realm string, alive func(owner string) bool) error {
	// Unlike the other calls, ContainerList reads the API version before it is negotiated, which races.
	if err := e.client.NewVersionError(ctx, "1.22", "listing by label"); err != nil {
		return classify(err)
	}
	found, err := e.client.ContainerList(ctx, container.ListOptions{
		All:     true,
		Filters: filters.NewArgs(filters.Arg("label", enginekit.RealmLabel+"="+realm)),
	})
	if err != nil {
		return classify(err)
	}
	for _, c := range found {
		if !e.tickets.Abandoned(c.Labels, alive) {
			continue
		}
		if err := e.remove(ctx, c.ID); err != nil {
			return err
		}
	}
	return nil
}

// remove kills and removes a container, unless that is done or under way.
func (e *Engine) remove(ctx context.Context, id string) error {
	err := e.client.ContainerRemove(ctx, id, container.RemoveOptions{Force: true})
	if cerrdefs.IsNotFound(err) || cerrdefs.IsConflict(err) {
		return nil
	}
	return classify(err)
}

func classify(err error) error {
	if client.IsErrConnectionFailed(err) {
		return fmt.Errorf("%w: %w", sandbox.ErrUnavailable, err)
	}
	return err
}
