package docker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// knockTimeout bounds the wait for a socket whose engine has hung.
const knockTimeout = time.Second

// Variables are those of the environment that choose an engine, or say how to reach it.
var Variables = []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY", "COLIMA_HOME"}

// An Endpoint is an engine's address, and how it was chosen.
type Endpoint struct {
	Host   string
	Source string
}

// A machine is where engines are looked for.
type machine struct {
	root, home string
	uid        int
	getenv     func(string) string
}

func thisMachine() machine {
	m := machine{root: "/", home: "/", uid: os.Getuid(), getenv: os.Getenv}
	// MCP clients often start servers without HOME.
	if home, err := os.UserHomeDir(); err == nil {
		m.home = home
	} else if u, err := user.Current(); err == nil {
		m.home = u.HomeDir
	}
	return m
}

// locate chooses as the docker command does, and then tries the usual sockets. An engine that the
// user named is never swapped for another that happens to be running.
func (m machine) locate(setting string) (Endpoint, error) {
	for _, named := range []Endpoint{{setting, "the setting engine.host"}, {m.getenv("DOCKER_HOST"), "DOCKER_HOST"}} {
		if strings.HasPrefix(named.Host, "ssh://") {
			return Endpoint{}, notLocal(named.Source)
		} else if named.Host != "" {
			return named, nil
		}
	}
	if current, err := m.currentContext(); err != nil || current.Host != "" {
		return current, err
	}
	return m.firstSocket(), nil
}

func notLocal(source string) error {
	return fmt.Errorf("%s is not a local socket, and jobs mount folders of this machine: "+
		"set engine.host (DBTBOX_ENGINE_HOST) to a local engine, such as unix:///var/run/docker.sock", source)
}

// currentContext returns the zero Endpoint if the user has chosen no Docker context.
func (m machine) currentContext() (Endpoint, error) {
	dir := cmp.Or(m.getenv("DOCKER_CONFIG"), filepath.Join(m.home, ".docker"))
	name := m.getenv("DOCKER_CONTEXT")
	if name == "" {
		var config struct{ CurrentContext string }
		// The docker command, too, carries on without a file that it may not read.
		if err := readJSON(filepath.Join(dir, "config.json"), &config); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return Endpoint{}, fmt.Errorf("read Docker's settings: %w; mend the file, or set engine.host", err)
		}
		name = config.CurrentContext
	}
	if name == "" || name == "default" {
		return Endpoint{}, nil
	}

	source := fmt.Sprintf("the Docker context %q", name)
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return Endpoint{}, fmt.Errorf("read %s: %w; choose another with `docker context use`, or set engine.host", source, err)
	}
	if !strings.HasPrefix(meta.Endpoints.Docker.Host, "unix://") {
		return Endpoint{}, notLocal(source)
	}
	return Endpoint{meta.Endpoints.Docker.Host, source}, nil
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The docker command takes an empty file, and a byte order mark.
	if text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")); text != "" {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// firstSocket returns the first usual socket that answers. Failing that it returns the first that
// exists, since its engine may yet start, and then Docker's.
func (m machine) firstSocket() Endpoint {
	runtimeDir := cmp.Or(m.getenv("XDG_RUNTIME_DIR"), filepath.Join(m.root, "run/user", strconv.Itoa(m.uid)))
	type socket struct{ engine, dir, name string }
	sockets := []socket{
		{"Docker", m.root, "var/run/docker.sock"},
		{"rootless Docker", runtimeDir, "docker.sock"},
		{"Docker Desktop", m.home, ".docker/run/docker.sock"},
		{"Docker Desktop", m.home, ".docker/desktop/docker.sock"},
		{"Colima", cmp.Or(m.getenv("COLIMA_HOME"), filepath.Join(m.home, ".colima")), "default/docker.sock"},
		{"Colima", cmp.Or(m.getenv("XDG_CONFIG_HOME"), filepath.Join(m.home, ".config")), "colima/default/docker.sock"},
		{"rootless Podman", runtimeDir, "podman/podman.sock"},
		{"Podman", m.root, "run/podman/podman.sock"},
		{"Podman machine", m.home, ".local/share/containers/podman/machine/podman.sock"},
	}
	endpoint := func(s socket) Endpoint {
		return Endpoint{"unix://" + filepath.Join(s.dir, s.name), "the usual socket of " + s.engine}
	}

	var silent Endpoint
	for _, s := range sockets {
		path := filepath.Join(s.dir, s.name)
		// A relative path would be in the working directory, which is often an agent's to write.
		if info, err := os.Stat(path); err != nil || info.Mode().Type() != fs.ModeSocket || !filepath.IsAbs(path) {
			continue
		}
		if conn, err := net.DialTimeout("unix", path, knockTimeout); err == nil {
			conn.Close()
			return endpoint(s)
		}
		silent = cmp.Or(silent, endpoint(s))
	}
	return cmp.Or(silent, endpoint(sockets[0]))
}
