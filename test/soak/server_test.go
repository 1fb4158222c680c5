package soak

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// A server is `dbtbox serve --http` on loopback, with two projects.
type server struct {
	*harness.Project
	engine *engine
	url    string
}

// startServer starts a server for an operator who has no project yet. When the test ends, it has
// to stop cleanly and leave nothing.
func startServer(t *testing.T, p *harness.Project, engine *engine, pool int) *server {
	t.Helper()
	p.Engine, p.Env = engine.api, []string{"DBTBOX_ENGINE_HOST=" + engine.host, "DBTBOX_CONFIG=" + p.Path("config.yaml")}
	configure(p, pool)
	process, url := p.ServeHTTP()
	t.Cleanup(func() { // as a service manager would
		process.Signal(syscall.SIGTERM)
		if err := process.Wait(); err != nil {
			t.Errorf("the server ended with %v", err)
		}
		p.MustHaveNothingLeft()
	})
	return &server{p, engine, url}
}

func configure(p *harness.Project, pool int) {
	for _, name := range projects {
		p.Write(name+"/dbt_project.yml", "name: "+name+"\nprofile: soak\n")
		p.Write(name+"/profiles.yml", "soak: {target: dev, outputs: {dev: {type: duckdb, path: ':memory:'}}}")
		p.Write(name+"/macros/home.sql", "{% macro home() %}"+name+"{% endmacro %}")
		p.Write(name+"/models/orders.sql", "select 1 as amount")
		p.Write(name+"/models/totals.sql", "select sum(amount) as total from {{ ref('orders') }}")
	}
	var grants []args
	for _, k := range tokens {
		grants = append(grants, args{"name": k.name, "sha256": config.HashToken(k.name), "projects": k.projects})
	}
	settings, err := json.Marshal(args{
		"project_dir": projects, "http": args{"tokens": grants},
		// The pool drains soon, so that a live server must be seen with no container at all.
		"pool": args{"size": pool, "idle": fmt.Sprintf("%ds", max(1, 2*pool))},
	})
	p.Must(err)
	p.Write("config.yaml", string(settings))
}

// get returns a page that needs no token, and keeps no connection for the server to count.
func (s *server) get(t *testing.T, path string) string {
	t.Helper()
	// The server's pooled compressors, of a megabyte each, would count as its heap.
	res, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}).Get(s.url + path)
	s.Must(err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", path, res.Status, err)
	}
	return string(body)
}

func (s *server) allRecords() []records.Record { return s.Records("list", "--limit", "10000") }
