package docker

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheEngineIsFoundWhereItsUserLeftIt(t *testing.T) {
	const (
		system   = "var/run/docker.sock"
		rootless = "run/user/7/docker.sock"
		settings = "h/.docker/config.json"
	)
	meta := fmt.Sprintf(".docker/contexts/meta/%x/meta.json", sha256.Sum256([]byte("work")))
	context := func(host string) string { return `{"Name":"work","Endpoints":{"docker":{"Host":"` + host + `"}}}` }
	type set = map[string]string

	// In a value, @ stands for the made-up machine's root.
	for name, tc := range map[string]struct {
		setting    string
		env, files set
		live, dead []string
		want, err  string
	}{
		"nothing installed":    {want: system},
		"Docker first":         {live: []string{system, rootless}, want: system},
		"rootless":             {live: []string{rootless}, want: rootless},
		"a runtime folder":     {env: set{"XDG_RUNTIME_DIR": "@/x"}, live: []string{"x/docker.sock"}, want: "x/docker.sock"},
		"a relative folder":    {env: set{"XDG_RUNTIME_DIR": "x"}, live: []string{"x/docker.sock"}, want: system},
		"Desktop on macOS":     {live: []string{"h/.docker/run/docker.sock"}, want: "h/.docker/run/docker.sock"},
		"Desktop on Linux":     {live: []string{"h/.docker/desktop/docker.sock"}, want: "h/.docker/desktop/docker.sock"},
		"Colima":               {live: []string{"h/.colima/default/docker.sock"}, want: "h/.colima/default/docker.sock"},
		"Colima under .config": {live: []string{"h/.config/colima/default/docker.sock"}, want: "h/.config/colima/default/docker.sock"},
		"rootless Podman":      {live: []string{"run/user/7/podman/podman.sock"}, want: "run/user/7/podman/podman.sock"},
		"Podman":               {live: []string{"run/podman/podman.sock"}, want: "run/podman/podman.sock"},
		"a stale socket":       {dead: []string{system}, live: []string{rootless}, want: rootless},
		"a stopped engine":     {dead: []string{rootless}, want: rootless},
		"a plain file":         {files: set{rootless: ""}, want: system},

		"the setting first":   {setting: "unix://@/a", env: set{"DOCKER_HOST": "unix://@/b"}, live: []string{system}, want: "a"},
		"DOCKER_HOST next":    {env: set{"DOCKER_HOST": "unix://@/b", "DOCKER_CONTEXT": "work"}, want: "b"},
		"the current context": {files: set{settings: "\ufeff{\"currentContext\": \"work\"}\r\n", "h/" + meta: context("unix://@/c")}, live: []string{system}, want: "c"},
		"DOCKER_CONTEXT":      {env: set{"DOCKER_CONTEXT": "work", "DOCKER_CONFIG": "@/.docker"}, files: set{meta: context("unix://@/c")}, want: "c"},
		"the default context": {files: set{settings: `{"currentContext": "default"}`}, live: []string{rootless}, want: rootless},
		"empty settings":      {files: set{settings: ""}, want: system},

		"broken settings":   {files: set{settings: "{"}, err: "config.json"},
		"a missing context": {env: set{"DOCKER_CONTEXT": "work"}, live: []string{system}, err: "docker context use"},
		"a remote context":  {env: set{"DOCKER_CONTEXT": "work"}, files: set{"h/" + meta: context("tcp://engine.invalid:2376")}, err: "not a local socket"},
		"ssh":               {env: set{"DOCKER_HOST": "ssh://engine.invalid"}, err: "DOCKER_HOST is not a local socket"},
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			root, err := os.MkdirTemp("/tmp", "") //nolint:usetesting // a socket's path must be short
			must(err)
			t.Cleanup(func() { os.RemoveAll(root) })
			t.Chdir(root)
			rooted := strings.NewReplacer("@", root).Replace

			for path, content := range tc.files {
				must(os.MkdirAll(filepath.Dir(path), 0o755))
				must(os.WriteFile(path, []byte(rooted(content)), 0o644))
			}
			for _, path := range slices.Concat(tc.live, tc.dead) {
				must(os.MkdirAll(filepath.Dir(path), 0o755))
				listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
				must(err)
				defer listener.Close()
				if listener.SetUnlinkOnClose(false); slices.Contains(tc.dead, path) {
					listener.Close()
				}
			}

			m := machine{root: root, home: root + "/h", uid: 7, getenv: func(name string) string { return rooted(tc.env[name]) }}
			got, err := m.locate(rooted(tc.setting))
			if tc.err != "" {
				if err == nil || !strings.Contains(err.Error(), tc.err) {
					t.Errorf("got %v and the error %v, want one with %q", got, err, tc.err)
				}
			} else if want := "unix://" + root + "/" + tc.want; got.Host != want || err != nil {
				t.Errorf("got %v and the error %v, want %s", got, err, want)
			}
		})
	}
}
