package site

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

func TestOnlyTheSiteIsServedAndOnlyToThisMachine(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	project := filepath.Join(root, "project")
	dir, projects := filepath.Join(project, "target"), hostpath.NewProjects(project)
	if _, err := New(projects, dir); err == nil {
		t.Error("a folder with no site is served")
	}
	for _, name := range []string{"index.html", "manifest.json", "catalog.json", "run_results.json", "assets/Logo.PNG", "../../private.png"} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(name), 0o644) != nil {
			t.Fatal(name)
		}
	}
	if err := os.Symlink("../../private.png", filepath.Join(dir, "link.png")); err != nil {
		t.Fatal(err)
	}
	s, err := New(projects, dir)
	if err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]int{
		"http://127.0.0.1:8080/":                   http.StatusOK,
		"http://localhost/manifest.json?cb=1":      http.StatusOK,
		"http://[::1]:80/assets/Logo.PNG":          http.StatusOK,
		"http://127.0.0.1/run_results.json":        http.StatusNotFound,
		"http://127.0.0.1/link.png":                http.StatusNotFound,
		"http://127.0.0.1/../../private.png":       http.StatusNotFound,
		"http://rebound.invalid:8080/catalog.json": http.StatusForbidden,
	} {
		got := httptest.NewRecorder()
		s.ServeHTTP(got, httptest.NewRequest(http.MethodGet, url, nil))
		if got.Code != want || want == http.StatusOK && got.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: %d, with %v", url, got.Code, got.Header())
		}
	}
}
