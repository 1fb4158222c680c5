package pgtest

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/container"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/wait"
)

//go:embed Dockerfile entrypoint.sh pgbouncer.sh
var imageFiles embed.FS

const (
	imageRepo = "dbtbox-pgtest"
	localBase = "dbtbox-base:bookworm" // made by set-up where no image can be pulled
	otherBase = "debian:bookworm-slim"
)

// A server is the one container of a test binary.
type server struct {
	container testcontainers.Container
	lifeline  types.HijackedResponse // the container's stdin: it ends when this closes
	authority *authority
	dir       string // has the same path in the container, which removes it
	port      int
	password  string // the superuser's
}

var sharedServer = sync.OnceValues(func() (*server, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	s := &server{password: rand.Text()}
	if err := s.create(ctx); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := s.startOnFreePort(ctx); err != nil {
		return nil, err
	}
	if _, err := s.run(ctx, "sh", "/pgbouncer.sh"); err != nil {
		return nil, err
	}
	_, err := s.run(ctx, "psql", "-c", "CREATE ROLE cert_only; CREATE ROLE tls_only; ALTER ROLE postgres PASSWORD '"+s.password+"'")
	return s, err
})

func (s *server) create(ctx context.Context) error {
	// The reaper's image can't always be pulled, and the lifeline does its job.
	if err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"); err != nil {
		return err
	}
	provider, err := testcontainers.NewDockerProvider(testcontainers.WithDefaultBridgeNetwork("host"))
	if err != nil {
		return err
	}
	image, err := ensureImage(ctx, provider)
	if err != nil {
		return fmt.Errorf("build the image: %w", err)
	}
	// Not under TMPDIR, which can be too long for a socket's path.
	parent := "/tmp/dbtbox-pgtest-" + strconv.Itoa(os.Getuid())
	s.dir = filepath.Join(parent, rand.Text()[:10])
	if err := os.MkdirAll(s.dir, 0o755); err != nil { //nolint:gosec // the server's user must reach its socket
		return err
	}
	if s.authority, err = newAuthority(s.dir); err != nil {
		return err
	}
	if _, _, err := s.authority.issue("server"); err != nil {
		return err
	}
	s.container, err = provider.RunContainer(ctx, testcontainers.ContainerRequest{
		Image:          image,
		Env:            map[string]string{"SHARED": s.dir},
		WaitingFor:     wait.ForLog("prepared"),
		ConfigModifier: func(c *container.Config) { c.OpenStdin, c.StdinOnce, c.AttachStdin = true, true, true },
		HostConfigModifier: func(h *container.HostConfig) {
			h.NetworkMode, h.AutoRemove = "host", true
			h.Binds, h.Tmpfs = []string{parent + ":" + parent}, map[string]string{"/data": ""}
		},
		LifecycleHooks: []testcontainers.ContainerLifecycleHooks{{
			PreStarts: []testcontainers.ContainerHook{func(ctx context.Context, c testcontainers.Container) (err error) {
				s.lifeline, err = provider.Client().ContainerAttach(ctx, c.GetContainerID(), container.AttachOptions{Stream: true, Stdin: true})
				return err
			}},
		}},
	})
	return err
}

// ensureImage returns an image tagged by the hash of its sources, building it if need be.
func ensureImage(ctx context.Context, provider *testcontainers.DockerProvider) (string, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := errors.Join(w.AddFS(imageFiles), w.Close()); err != nil {
		return "", err
	}
	sum := sha256.Sum256(archive.Bytes())
	tag := fmt.Sprintf("%x", sum[:6])
	if _, err := provider.Client().ImageInspect(ctx, imageRepo+":"+tag); err == nil {
		return imageRepo + ":" + tag, nil
	}
	base := localBase
	if _, err := provider.Client().ImageInspect(ctx, base); err != nil {
		base = otherBase
	}
	return provider.BuildImage(ctx, &testcontainers.ContainerRequest{FromDockerfile: testcontainers.FromDockerfile{
		ContextArchive: bytes.NewReader(archive.Bytes()),
		Repo:           imageRepo, Tag: tag, KeepImage: true,
		BuildArgs:            map[string]*string{"BASE": &base},
		BuildOptionsModifier: func(o *build.ImageBuildOptions) { o.NetworkMode = "host" },
	}})
}

// startOnFreePort tries again if another process takes the port first.
func (s *server) startOnFreePort(ctx context.Context) (err error) {
	for range 3 {
		var l *net.TCPListener
		if l, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}); err != nil {
			return err
		}
		s.port = l.Addr().(*net.TCPAddr).Port
		if err = errors.Join(l.Close(), s.start(ctx)); err == nil {
			break
		}
	}
	return err
}

func (s *server) start(ctx context.Context) error {
	_, err := s.run(ctx, "sh", "-c", "pg_ctl status || pg_ctl start --wait --log /data/pg/log || { cat /data/pg/log; false; }")
	return err
}

// run runs a command in the container as the server's user, and returns its output.
func (s *server) run(ctx context.Context, command ...string) (string, error) {
	status, output, err := s.container.Exec(ctx, command,
		tcexec.WithUser("postgres"), tcexec.WithEnv([]string{"PGPORT=" + strconv.Itoa(s.port)}), tcexec.Multiplexed())
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(output)
	if status != 0 {
		err = fmt.Errorf("%s exited with status %d: %s", command[0], status, text)
	}
	return string(text), err
}
