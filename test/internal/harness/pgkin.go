package harness

import (
	"archive/tar"
	"bytes"
	"context"
	"os"
	"sync"

	"github.com/docker/docker/api/types/container"

	"github.com/dbtbox/dbtbox/config"
)

var pgkinImage struct {
	sync.Mutex
	built bool
}

// AddPgkin gives the engine an image for the adapter "pgkin", under the tag that dbtbox would build.
// That is dbt-postgres by another name, which takes the connector to a real database.
func (p *Project) AddPgkin() {
	p.tb.Helper()
	pgkinImage.Lock()
	defer pgkinImage.Unlock()
	if pgkinImage.built {
		return
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	p.Must(archive.AddFS(os.DirFS(InRepository("test/internal/harness/testdata/pgkin"))))
	p.Must(archive.Close())

	ctx := context.WithoutCancel(p.tb.Context())
	made, err := p.Engine.ContainerCreate(ctx, &container.Config{Image: Image(p.tb)}, nil, nil, nil, "")
	p.Must(err)
	defer func() { p.Must(p.Engine.ContainerRemove(ctx, made.ID, container.RemoveOptions{})) }()
	p.Must(p.Engine.CopyToContainer(ctx, made.ID, "/opt/dbtbox/site-packages/", &files, container.CopyToContainerOptions{}))
	image := config.Image{DBTVersion: os.Getenv("DBTBOX_IMAGE_DBT_VERSION")}
	unchanged := &container.Config{} // Podman refuses a commit that has none
	_, err = p.Engine.ContainerCommit(ctx, made.ID, container.CommitOptions{Reference: image.Recipe("pgkin").Tag(), Config: unchanged})
	p.Must(err)
	Load(p.tb, image.Recipe("pgkin").Tag())
	pgkinImage.built = true
}
