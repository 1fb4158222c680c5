package snapshot

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// layout maps paths to content. "-> x" makes a link to x, and fifo a FIFO.
type layout map[string]string

const (
	fifo    = "<fifo>"
	marker  = "s3cret"
	minimal = "name: shop\nprofile: shop\n"
)

func within(p, dir string) bool { return hostpath.Within(dir, p) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir string, files layout) {
	t.Helper()
	for name, content := range files {
		p := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(p), 0o700))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, p))
		} else if content == fifo {
			must(t, syscall.Mkfifo(p, 0o600))
		} else {
			must(t, os.WriteFile(p, []byte(content), 0o600))
		}
	}
}

// newSource lays out a project; its files and its rules' paths may start with "../".
func newSource(t testing.TB, files layout, rules Rules) *Source {
	t.Helper()
	root := filepath.Join(t.TempDir(), "my, projéct")
	must(t, os.Mkdir(root, 0o700))
	if _, ok := files[projectFile]; !ok {
		write(t, root, layout{projectFile: minimal})
	}
	write(t, root, files)
	for _, paths := range []*[]string{&rules.AllowDirs, &rules.DataDirs, &rules.Exclude} {
		*paths = slices.Clone(*paths)
		for i, p := range *paths {
			(*paths)[i] = filepath.Join(root, p)
		}
	}
	store, err := NewStore(t.TempDir())
	must(t, err)
	src := store.Source(root, rules)
	t.Cleanup(func() {
		src.Close()
		if left, _ := os.ReadDir(store.dir); len(left) > 0 {
			t.Errorf("%d blobs outlived every snapshot", len(left))
		}
	})
	return src
}

func take(t testing.TB, src *Source, withData bool) *Snapshot {
	t.Helper()
	snap, err := src.Capture(t.Context(), withData)
	must(t, err)
	t.Cleanup(snap.Release)
	return snap
}

func text(t testing.TB, snap *Snapshot, path string) string {
	t.Helper()
	content, err := snap.ReadFile(path)
	must(t, err)
	return string(content)
}

// wantPaths checks the files other than dbt_project.yml.
func wantPaths(t *testing.T, snap *Snapshot, want ...string) {
	t.Helper()
	want = append(slices.Clone(want), projectFile)
	slices.Sort(want)
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(snap.Files))); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

// readBack describes everything in dir, modes included.
func readBack(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(p string, e fs.DirEntry, err error) error {
		must(t, err)
		info, err := e.Info()
		must(t, err)
		found[p] = info.Mode().String()
		if !e.IsDir() {
			content, err := os.ReadFile(filepath.Join(dir, p))
			must(t, err)
			found[p] += " " + string(content)
		}
		return nil
	}))
	return found
}

// later sets the source's clock ahead, so that it trusts the stamps of files just written.
func later(src *Source) {
	src.disk.now = func() time.Time { return time.Now().Add(time.Minute) }
}
