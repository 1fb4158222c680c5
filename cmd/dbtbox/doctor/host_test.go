package doctor

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/sandbox/docker"
	"github.com/dbtbox/dbtbox/sandbox/probe"
)

// describe asks a stand-in engine that has this answer to /info.
func describe(t *testing.T, info string) docker.Description {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"info": info, "version": "{}"}[path.Base(r.URL.Path)])
	}))
	defer server.Close()
	engine, err := docker.Connect("tcp://" + server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	description, err := engine.Describe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return description
}

func TestAHostThatStopsEveryJobHasItsOwnFix(t *testing.T) {
	const denied = "exec /opt/dbtbox/bin/python: operation not permitted"
	unmounted := probe.Findings{probe.Mounts: new(false)}
	for _, tc := range []struct {
		info  string
		found probe.Findings
		err   error
		fix   string
	}{
		{`{"SecurityOptions": ["name=seccomp,profile=default", "name=selinux"]}`, unmounted, nil, `chcon -R -t container_file_t '/it'\''s' '/data'`},
		{`{"SecurityOptions": ["name=apparmor"]}`, unmounted, nil, "virtual machine shares"},
		{`{"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}`, nil, errors.New(denied), "Docker's snap"},
		{`{"DockerRootDir": "/var/lib/docker"}`, nil, errors.New(denied), "See that the engine"},
		{`{}`, nil, errors.New("OCI runtime error: the requested cgroup controller `cpu` is not available"), "Delegate=cpu"},
		{`{}`, nil, errors.New("opening file `cpu.max` for writing: Permission denied"), "Delegate=cpu"},
	} {
		got := explain(&config.Config{StateDir: "/it's", DataDirs: []string{"/data"}}, describe(t, tc.info), tc.found, tc.err)
		if got.Status != Failed || !strings.Contains(got.Fix, tc.fix) {
			t.Errorf("%s, %v: got %+v, want the fix %q", tc.info, tc.err, got, tc.fix)
		}
	}
}
