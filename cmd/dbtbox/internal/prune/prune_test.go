package prune

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dbtbox/dbtbox/sandbox/docker"
)

const worker = `ENTRYPOINT ["python", "-m", "dbtbox_worker"]`

// A confined engine is the real one, but lists only the images that one test made.
type confined struct {
	*client.Client
	t     *testing.T
	label string
}

func confine(t *testing.T) confined {
	found, err := docker.Connect(os.Getenv("DBTBOX_ENGINE_HOST"))
	if err != nil {
		t.Fatal(err)
	}
	defer found.Close()
	api, err := Connect(found.Endpoint().Host)
	if err != nil {
		t.Fatal(err)
	}
	e := confined{api, t, "dbtbox.test=" + rand.Text()}
	t.Cleanup(func() {
		left, err := e.ImageList(context.Background(), image.ListOptions{})
		e.must(err)
		for _, img := range left {
			_, err := api.ImageRemove(context.Background(), img.ID, image.RemoveOptions{Force: true})
			e.must(err)
		}
		api.Close()
	})
	return e
}

func (e confined) ImageList(ctx context.Context, opts image.ListOptions) ([]image.Summary, error) {
	opts.Filters = filters.NewArgs(filters.Arg("label", e.label))
	return e.Client.ImageList(ctx, opts)
}

func (e confined) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// add makes an image with no files.
func (e confined) add(name string, instructions ...string) string {
	emptyArchive := image.ImportSource{Source: bytes.NewReader(make([]byte, 1024)), SourceName: "-"}
	answer, err := e.ImageImport(e.t.Context(), emptyArchive, name, image.ImportOptions{Changes: append(instructions, "LABEL "+e.label)})
	e.must(err)
	defer answer.Close()
	_, err = io.Copy(io.Discard, answer)
	e.must(err)
	return name
}

// names lists the images' tags, and each stage as its label.
func (e confined) names() (names []string) {
	all, err := e.ImageList(e.t.Context(), image.ListOptions{})
	e.must(err)
	for _, img := range all {
		if nameless(img) {
			names = append(names, "stage "+img.Labels[cacheLabel])
			continue
		}
		for _, name := range img.RepoTags {
			names = append(names, strings.TrimPrefix(strings.TrimPrefix(name, "localhost/"), "docker.io/library/"))
		}
	}
	return names
}

func newTag() string { return fmt.Sprintf("dbtbox-job:%x", rand.Text()[:8]) }

func TestOnlyOurOldImagesThatNothingUsesAreRemoved(t *testing.T) {
	e := confine(t)
	var (
		current  = e.add(newTag(), worker, "LABEL dbtbox.layers=shared dbtbox.adapters=snowflake")
		oldEdit  = e.add(newTag(), worker, "LABEL dbtbox.layers=shared dbtbox.adapters=snowflake")
		oldPins  = e.add(newTag(), worker, "LABEL dbtbox.layers=old")
		released = e.add(newTag(), worker)
		renamed  = e.add(newTag(), worker, "LABEL dbtbox.layers=renamed")
		used     = e.add(newTag(), worker, "LABEL dbtbox.layers=used")
	)
	e.add(newTag(), `ENTRYPOINT ["other"]`)
	e.add("dbtbox-job:mine-"+rand.Text(), worker)
	e.add("acme/"+newTag(), worker)
	e.add("", worker, "LABEL dbtbox.layers=old") // someone's build on an image of ours
	for _, layers := range []string{"shared", "old", "renamed", "used", "under-way"} {
		e.add("", "LABEL dbtbox.cache="+layers)
	}
	// With a second name, the engine itself would let the first go, container or not.
	for _, tag := range []string{renamed, used} {
		e.must(e.ImageTag(t.Context(), tag, "kept-by-hand:"+rand.Text()))
	}
	made, err := e.ContainerCreate(t.Context(), &container.Config{Image: used}, nil, nil, nil, "")
	e.must(err)
	t.Cleanup(func() { e.must(e.ContainerRemove(context.Background(), made.ID, container.RemoveOptions{})) })

	want := Report{Removed: []string{oldEdit, oldPins, released, renamed}, Current: []string{current}, InUse: []string{used}, Stages: 1}
	left, inAnyOrder := e.names(), cmpopts.SortSlices(strings.Compare)
	for _, dryRun := range []bool{true, false} {
		got, err := Run(t.Context(), e, Options{
			Current: func(adapter string) []string { return map[string][]string{"snowflake": {current}}[adapter] }, DryRun: dryRun,
		})
		e.must(err)
		if !dryRun {
			left = slices.DeleteFunc(left, func(name string) bool { return name == "stage old" || slices.Contains(want.Removed, name) })
		}
		if diff := cmp.Diff(want, got, inAnyOrder) + cmp.Diff(left, e.names(), inAnyOrder); diff != "" {
			t.Errorf("dry run %t:\n%s", dryRun, diff)
		}
	}
}
