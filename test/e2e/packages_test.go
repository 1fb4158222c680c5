package e2e

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const gitToken = "token-of-the-private-repository"

// packageFiles are those of a package with one macro, which gives the package's name.
func packageFiles(name string) map[string]string {
	return map[string]string{
		"dbt_project.yml": fmt.Sprintf("name: %s\nversion: 1.0.0\n", name),
		"macros/name.sql": fmt.Sprintf("{%% macro name() %%}%s{%% endmacro %%}", name),
	}
}

// serveHub serves acme/hubbed, which needs acme/needed, and any package as /NAME.tar.gz.
func serveHub(t *testing.T) *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/index.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `["acme/hubbed", "acme/needed"]`) })
	mux.HandleFunc("/api/v1/acme/{file}", func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimSuffix(r.PathValue("file"), ".json")
		needs := map[string]string{"hubbed": `{"package": "acme/needed", "version": "1.0.0"}`}[name]
		fmt.Fprintf(w, `{"name": %[1]q, "versions": {"1.0.0": {"name": %[1]q, "packages": [%[2]s], "downloads": {"tarball": "http://%[3]s/%[1]s.tar.gz"}}}}`,
			name, needs, r.Host)
	})
	mux.HandleFunc("/{file}", func(w http.ResponseWriter, r *http.Request) {
		name, p := strings.TrimSuffix(r.PathValue("file"), ".tar.gz"), newProject(t, nil)
		for path, content := range packageFiles(name) {
			p.Write(filepath.Join(name+"-1.0.0", path), content)
		}
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		archive := tar.NewWriter(zipped)
		defer archive.Close()
		if err := archive.AddFS(os.DirFS(p.Dir)); err != nil {
			t.Error(err)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server
}

// serveGit serves the package cloned as /project, tagged v1, to clients that have gitToken.
func serveGit(t *testing.T) *httptest.Server {
	repo := newProject(t, packageFiles("cloned"))
	repo.Must(os.Symlink("macros/name.sql", repo.Path("inside.txt")))
	repo.Must(os.Symlink("../../dbt_project.yml", repo.Path("outside.txt")))
	git, err := exec.LookPath("git")
	repo.Must(err)
	for _, command := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m first", "tag v1"} {
		repo.MustRun(repo.Program(git, strings.Fields(command)...))
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo.Root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token, _, _ := r.BasicAuth(); token != gitToken {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

// serveUnlisted returns the address of a server that no job may reach.
func serveUnlisted(t *testing.T) string {
	var reached atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	t.Cleanup(func() {
		if server.Close(); reached.Load() {
			t.Error("a job reached a host that is not listed")
		}
	})
	return server.Listener.Addr().String()
}

func TestDepsInstallsEachKindOfPackageOrChangesNothing(t *testing.T) {
	t.Parallel()
	hub, git := serveHub(t), serveGit(t).Listener.Addr().String()
	p := newProject(t, map[string]string{
		"dbt_project.yml":  "name: shop\nprofile: shop\n",
		"profiles.yml":     "shop: {target: dev, outputs: {dev: {type: duckdb}}}",
		"models/names.sql": "{{ hubbed.name() }} {{ needed.name() }} {{ cloned.name() }} {{ packed.name() }} {{ shared.name() }}",
		"packages.yml": fmt.Sprintf(`packages:
  - {package: acme/hubbed, version: [">=1.0.0", "<2.0.0"]}
  - {git: "http://{{ env_var('DBT_ENV_SECRET_GIT') }}@%s/project", revision: v1}
  - {tarball: "%s/packed.tar.gz", name: packed}
  - local: ../shared
`, git, hub.URL),
	})
	for path, content := range packageFiles("shared") {
		p.Write("../shared/"+path, content)
	}
	p.Env = []string{
		"DBTBOX_EGRESS_PACKAGE_HUB=" + hub.URL, "DBTBOX_EGRESS_PACKAGE_HOSTS=" + git,
		"DBTBOX_EGRESS_PACKAGE_SECRETS=DBT_ENV_SECRET_GIT", "DBT_ENV_SECRET_GIT=" + gitToken,
	}
	before := p.fingerprint()
	p.job("ls").mustFail("unavailable", "`dbtbox deps`")
	p.job("deps").mustFail("unavailable", "../shared", "`allow_dirs`")
	p.mustBeUnchanged(before)

	p.Env = append(p.Env, "DBTBOX_ALLOW_DIRS="+p.Path("../shared"))
	installed := p.job("deps").mustSucceed()
	if installed.field("total") != "5" || !strings.Contains(installed.field("packages"), `{"name":"needed","source":"hub","version":"1.0.0"}`) {
		t.Errorf("installed %s", installed.raw)
	}
	if strings.Contains(installed.raw+installed.text+p.Read("package-lock.yml"), gitToken) {
		t.Errorf("the token is in the lock file or in the output:\n%s\n%s", installed.raw, installed.text)
	}
	if nodes := p.job("compile", "-s", "names").mustSucceed().field("nodes"); !strings.Contains(nodes, "hubbed needed cloned packed shared") {
		t.Errorf("compiled %s", nodes)
	}
	if target, _ := os.Readlink(p.Path("dbt_packages/shared")); target != "../../shared" {
		t.Errorf("the local package is a link to %q", target)
	}
	after := p.fingerprint()
	if after[p.Path("dbt_packages/cloned/inside.txt")] != after[p.Path("dbt_packages/cloned/macros/name.sql")] ||
		after[p.Path("dbt_packages/cloned/outside.txt")]+after[p.Path("dbt_packages/cloned/.git")] != "" ||
		!strings.Contains(installed.field("warnings"), "cloned/outside.txt is left out") {
		t.Errorf("the git package came with warnings %s as %v", installed.Warnings, after)
	}
	for path, was := range after {
		if strings.HasPrefix(path, p.Path("dbt_packages")) || path == p.Path("package-lock.yml") {
			before[path] = was
		}
	}
	p.mustBeUnchanged(before)

	unlisted := serveUnlisted(t)
	p.Edit("packages.yml", "  - local:", "  - git: http://"+unlisted+"/other\n  - local:")
	before = p.fingerprint()
	p.job("deps").mustFail("denied", unlisted, "egress.package_hosts")
	p.mustBeUnchanged(before)
}
