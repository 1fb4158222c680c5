package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/images"
)

func builder(t *testing.T) *Engine {
	t.Helper()
	e, err := Connect("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.client.Close() })
	return e
}

func TestTheBuiltImageKeepsNoIndexSettings(t *testing.T) {
	e, recipe := builder(t), images.Recipe{}
	if err := e.Build(t.Context(), recipe, nil); err != nil {
		t.Fatal(err)
	}
	if ok, err := e.HasImage(t.Context(), recipe.Tag()); !ok {
		t.Fatalf("the image is missing after its build: %v", err)
	}

	info, err := e.client.ImageInspect(t.Context(), recipe.Tag())
	if err != nil {
		t.Fatal(err)
	}
	if info.Config.User != "65534:65534" {
		t.Errorf("user = %q, want 65534:65534", info.Config.User)
	}
	history, err := e.client.ImageHistory(t.Context(), recipe.Tag())
	if err != nil {
		t.Fatal(err)
	}
	// An argument that a stage declares is in its history, set or not.
	records := info.Config.Env
	for _, layer := range history {
		records = append(records, layer.CreatedBy)
	}
	for _, record := range records {
		if upper := strings.ToUpper(record); strings.Contains(upper, "INDEX_URL") || strings.Contains(upper, "_PROXY") {
			t.Errorf("the image records %q", record)
		}
	}
}

func TestAWheelFolderReplacesTheIndex(t *testing.T) {
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the build asked the index for %s", r.URL.Path)
		http.NotFound(w, r)
	}))
	defer index.Close()
	t.Setenv("PIP_INDEX_URL", index.URL)
	t.Setenv("PIP_EXTRA_INDEX_URL", "")

	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "other-1-py3-none-any.whl"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	err := builder(t).Build(t.Context(), images.Recipe{WheelDir: dir}, nil)
	if err == nil || !strings.Contains(err.Error(), "No matching distribution found for agate") {
		t.Errorf("got %v, want an error that names the first missing package", err)
	}
}

func TestABaseThatCannotBePulledNamesTheWaysOut(t *testing.T) {
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	e, recipe := builder(t), images.Recipe{Base: registry.Listener.Addr().String() + "/python:3.11"}

	err := e.Build(t.Context(), recipe, nil)
	for _, want := range []string{recipe.Base, "image.base", "make setup"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
	if ok, err := e.HasImage(t.Context(), recipe.Tag()); ok || err != nil {
		t.Errorf("HasImage = %v, %v after a failed build", ok, err)
	}
}

func TestBuildOutputBecomesWholePlainLines(t *testing.T) {
	var got []string
	err := follow(strings.NewReader(`
		{"stream":"Step 1/2 : RUN a"} {"stream":"\n"} {"stream":" ---> Running in 1f\n"} {"stream":"fine\n"}
		{"stream":"Step 2/2 : RUN b\none\ntw"} {"stream":"o\u001b]0;title\u0007\r\n"} {"aux":{"ID":"1f"}}
		{"stream":"\u001b[91mlast words\u001b[0m"} {"errorDetail":{"code":1,"message":"b failed"}}`),
		func(line string) { got = append(got, line) })

	want := []string{"Step 1/2 : RUN a", "fine", "Step 2/2 : RUN b", "one", "two ]0;title", "last words"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if want := "b failed\n  one\n  two ]0;title\n  last words"; err == nil || err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
}

func TestAFailedStepQuotesOnlyItsLastLines(t *testing.T) {
	flood := fmt.Sprintf(`{"stream":"%scause\n"} {"errorDetail":{"message":"failed"}}`, strings.Repeat(`noise\n`, 1000))
	err := follow(strings.NewReader(flood), func(string) {})
	if err == nil || strings.Count(err.Error(), "\n") != quotedLines || !strings.HasSuffix(err.Error(), "cause") {
		t.Errorf("got %v", err)
	}
}
