// Package prune removes job images that no job would use any more, and the layers that the engine
// kept for building them. It is told which are current, and knows nothing of settings or projects.
package prune

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"github.com/dbtbox/dbtbox/images"
)

// The labels that images/Dockerfile sets.
const (
	adaptersLabel = "dbtbox.adapters"
	layersLabel   = "dbtbox.layers"
	cacheLabel    = "dbtbox.cache" // on a build stage, with the layersLabel of the images that came of it
)

// buildTime is how long a stage that has led to no image may belong to a build that is under way.
const buildTime = 24 * time.Hour

// jobTag allows for the registry that Podman puts before a local name.
var jobTag = regexp.MustCompile(`^(?:localhost/|docker\.io/library/)?(dbtbox-job:[0-9a-f]{16})$`)

// An Engine is the part of Docker's client that is used.
type Engine interface {
	ImageList(context.Context, image.ListOptions) ([]image.Summary, error)
	ImageInspect(context.Context, string, ...client.ImageInspectOption) (image.InspectResponse, error)
	ImageRemove(context.Context, string, image.RemoveOptions) ([]image.DeleteResponse, error)
	ContainerList(context.Context, container.ListOptions) ([]container.Summary, error)
}

// Connect returns a client of the engine at host.
func Connect(host string) (*client.Client, error) {
	return client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation(), client.WithHost(host))
}

// Options say what to prune.
type Options struct {
	// Current returns the tags that jobs on an adapter would use.
	Current func(adapter string) []string
	// DryRun removes nothing, and reports what would go.
	DryRun bool
}

// A Report lists job images by their tags.
type Report struct {
	Removed []string `json:"removed"`
	Current []string `json:"current"`
	InUse   []string `json:"in_use"`
	Stages  int      `json:"stages"` // build stages that were removed
}

type pruner struct {
	Options
	engine Engine
	used   map[string]bool // by image id
	report Report
}

// Run removes by tag and without force, so an image that has another name, a container or an image
// built on it keeps its files. After an error, the report has what was done until then.
func Run(ctx context.Context, engine Engine, opts Options) (Report, error) {
	p := &pruner{Options: opts, engine: engine, used: map[string]bool{}, report: Report{Removed: []string{}, Current: []string{}, InUse: []string{}}}
	err := p.run(ctx)
	return p.report, err
}

func (p *pruner) run(ctx context.Context) error {
	all, err := p.engine.ImageList(ctx, image.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the images: %w", err)
	}
	containers, err := p.engine.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return fmt.Errorf("list the containers: %w", err)
	}
	for _, c := range containers {
		p.used[c.ImageID] = true
	}

	needed := map[string]bool{} // by layersLabel; false if all of its images were removed
	for _, img := range slices.DeleteFunc(slices.Clone(all), nameless) {
		stays, err := p.pruneImage(ctx, img)
		if err != nil {
			return err
		}
		layers := img.Labels[layersLabel]
		needed[layers] = needed[layers] || stays
	}
	for _, img := range all {
		layers := img.Labels[cacheLabel]
		keep, finished := needed[layers]
		if layers == "" || !nameless(img) || keep || !finished && time.Since(time.Unix(img.Created, 0)) < buildTime {
			continue
		}
		if removed, err := p.remove(ctx, img, img.ID); err != nil {
			return err
		} else if removed {
			p.report.Stages++
		}
	}
	return nil
}

// pruneImage removes the image's old job tags, and reports whether it still has a name.
func (p *pruner) pruneImage(ctx context.Context, img image.Summary) (stays bool, err error) {
	for _, name := range img.RepoTags {
		tag, err := p.ownTag(ctx, name)
		if err != nil {
			return true, err
		}
		removed := false
		switch {
		case tag == "":
		case slices.Contains(p.Current(cmp.Or(img.Labels[adaptersLabel], images.DefaultAdapter)), tag):
			p.report.Current = append(p.report.Current, tag)
		default:
			if removed, err = p.remove(ctx, img, name); err != nil {
				return true, err
			} else if removed {
				p.report.Removed = append(p.report.Removed, tag)
			} else {
				p.report.InUse = append(p.report.InUse, tag)
			}
		}
		stays = stays || !removed
	}
	return stays, nil
}

// ownTag returns the name as dbtbox spells it, or "" if the image is not dbtbox's. The first
// release's images have no label, so it goes by what they run.
func (p *pruner) ownTag(ctx context.Context, name string) (string, error) {
	m := jobTag.FindStringSubmatch(name)
	if m == nil {
		return "", nil
	}
	info, err := p.engine.ImageInspect(ctx, name)
	if err != nil && !cerrdefs.IsNotFound(err) {
		return "", fmt.Errorf("inspect the image %s: %w", name, err)
	}
	if info.Config == nil || !slices.Contains(info.Config.Entrypoint, "dbtbox_worker") {
		return "", nil
	}
	return m[1], nil
}

// remove reports false for an image that is in use.
func (p *pruner) remove(ctx context.Context, img image.Summary, name string) (bool, error) {
	if p.used[img.ID] || p.DryRun {
		return !p.used[img.ID], nil
	}
	switch _, err := p.engine.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true}); {
	case cerrdefs.IsConflict(err): // a container has started since the listing
		return false, nil
	case err != nil && !cerrdefs.IsNotFound(err):
		return false, fmt.Errorf("remove the image %s: %w", name, err)
	}
	return true, nil
}

func nameless(img image.Summary) bool {
	return len(img.RepoTags) == 0 || img.RepoTags[0] == "<none>:<none>"
}
