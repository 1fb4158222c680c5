package soak

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/records"
)

// A server is `dbtbox serve --http` on loopback, with two projects.
type server struct {
	binary, root, state, url string
	engine                   *engine
	process                  *exec.Cmd
}

var serving = regexp.MustCompile(`Serving MCP at (http://\S+)/mcp\n`)

func startServer(t *testing.T, binary string, engine *engine, state string, pool int) *server {
	t.Helper()
	s := &server{binary: binary, root: tempDir(t), state: state, engine: engine}
	s.configure(t, pool)
	log, err := os.Create(filepath.Join(s.root, "log"))
	must(t, err)
	defer log.Close()
	s.process = s.command("serve", "--http", "127.0.0.1:0")
	s.process.Stderr = log
	must(t, s.process.Start())
	t.Cleanup(func() {
		if s.process.ProcessState == nil {
			s.stop(t)
		}
		if t.Failed() {
			t.Logf("the server's log:\n%s", s.log())
		}
	})
	eventually(func() bool { return serving.MatchString(s.log()) || strings.HasPrefix(s.log(), "dbtbox:") })
	if !serving.MatchString(s.log()) {
		t.Fatal("the server did not start")
	}
	s.url = serving.FindStringSubmatch(s.log())[1]
	return s
}

func (s *server) configure(t *testing.T, pool int) {
	t.Helper()
	write := func(path, content string) {
		path = filepath.Join(s.root, path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	for _, name := range projects {
		write(name+"/dbt_project.yml", "name: "+name+"\nprofile: soak\n")
		write(name+"/profiles.yml", "soak: {target: dev, outputs: {dev: {type: duckdb, path: ':memory:'}}}")
		write(name+"/macros/home.sql", "{% macro home() %}"+name+"{% endmacro %}")
		write(name+"/models/orders.sql", "select 1 as amount")
		write(name+"/models/totals.sql", "select sum(amount) as total from {{ ref('orders') }}")
	}
	var grants []args
	for _, k := range tokens {
		grants = append(grants, args{"name": k.name, "sha256": config.HashToken(k.name), "projects": k.projects})
	}
	settings, err := json.Marshal(args{
		"project_dir": projects, "state_dir": s.state, "engine": args{"host": s.engine.host}, "http": args{"tokens": grants},
		// The pool drains soon, so that a live server must be seen with no container at all.
		"pool": args{"size": pool, "idle": fmt.Sprintf("%ds", max(1, 2*pool))},
	})
	must(t, err)
	write("config.yaml", string(settings))
}

func (s *server) command(arguments ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, append(arguments, "--config", filepath.Join(s.root, "config.yaml"))...)
	cmd.Env = []string{"HOME=" + filepath.Join(s.root, "home"), "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "DBTBOX_IMAGE_") { // the image that the suite is aimed at
			cmd.Env = append(cmd.Env, variable)
		}
	}
	return cmd
}

func (s *server) log() string {
	data, _ := os.ReadFile(filepath.Join(s.root, "log")) // we made it
	return string(data)
}

// get returns a page that needs no token, and keeps no connection for the server to count.
func (s *server) get(t *testing.T, path string) string {
	t.Helper()
	// The server's pooled compressors, of a megabyte each, would count as its heap.
	res, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}).Get(s.url + path)
	must(t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", path, res.Status, err)
	}
	return string(body)
}

// records reads the job records as an operator would.
func (s *server) records(t *testing.T) []records.Record {
	t.Helper()
	out, err := s.command("jobs", "list", "--limit", "10000", "--format", "json").Output()
	must(t, err)
	var list struct{ Jobs []records.Record }
	must(t, json.Unmarshal(out, &list))
	return list.Jobs
}

// stop ends the server as a service manager would, and checks that it left nothing.
func (s *server) stop(t *testing.T) {
	t.Helper()
	_ = s.process.Process.Signal(syscall.SIGTERM) // if it has died, Wait says how
	if err := s.process.Wait(); err != nil {
		t.Errorf("the server ended with %v", err)
	}
	owners, err := os.ReadDir(filepath.Join(s.state, "owners"))
	if left := s.containers(t); len(left)+len(owners) > 0 || err != nil {
		t.Errorf("the server left the containers %v and the folders %v (%v)", left, owners, err)
	}
}
