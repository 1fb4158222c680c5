// Package docker runs sandbox specs on an engine that speaks Docker's API, and builds their images.
// No Docker type leaves it, and it knows nothing of dbt.
package docker

import (
	"context"
	"fmt"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/dbtbox/dbtbox/sandbox"
)

// An Engine is a client of one container engine.
type Engine struct {
	client *client.Client
}

// Connect returns a client for the engine at host, or for the environment's if host is empty.
// It makes no connection, so it succeeds while the engine is down.
func Connect(host string) (*Engine, error) {
	opts := []client.Opt{client.FromEnv, client.WithAPIVersionNegotiation()}
	if host != "" {
		opts = append(opts, client.WithHost(host))
	}
	c, err := client.NewClientWithOpts(opts...)
	if err != nil {
		return nil, fmt.Errorf("the container engine's address: %w", err)
	}
	return &Engine{client: c}, nil
}

// Close releases the client's idle connections.
func (e *Engine) Close() error { return e.client.Close() }

// Sweep removes the realm's containers whose owners are dead.
func (e *Engine) Sweep(ctx context.Context, realm string, alive func(owner string) bool) error {
	found, err := e.client.ContainerList(ctx, container.ListOptions{
		All:     true,
		Filters: filters.NewArgs(filters.Arg("label", realmLabel+"="+realm)),
	})
	if err != nil {
		return classify(err)
	}
	for _, c := range found {
		if alive(c.Labels[ownerLabel]) {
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
