package snapshot

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSyncAfterRandomEditsEqualsAFreshCopy(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	for seed := range uint64(4) {
		rng := rand.New(rand.NewPCG(seed, 0))
		src, dir := newSource(t, nil, Rules{}), t.TempDir()
		model := layout{projectFile: minimal}
		var held Index
		for step := range 60 {
			// Few names, used for files and folders alike, so that they collide.
			p := "models"
			for range 1 + rng.IntN(3) {
				p = path.Join(p, fmt.Sprint(rng.IntN(2), ".sql"))
			}
			for old := range model {
				if within(old, p) || within(p, old) {
					delete(model, old)
					must(t, os.Remove(filepath.Join(src.Root(), old)))
				}
			}
			must(t, os.RemoveAll(filepath.Join(src.Root(), p)))
			if rng.IntN(3) > 0 {
				model[p] = fmt.Sprint("select ", rng.IntN(4))
				write(t, src.Root(), layout{p: model[p]})
			}

			snap, err := src.Capture(t.Context(), false)
			must(t, err)
			must(t, snap.Sync(dir, held))
			held = snap.Files
			snap.Release()

			want := map[string]string{".": "drwxr-xr-x"}
			for p, content := range model {
				want[p] = "-r--r--r-- " + content
				for ; p != "."; p = path.Dir(p) {
					want[path.Dir(p)] = "drwxr-xr-x"
				}
			}
			if diff := cmp.Diff(want, readBack(t, dir)); diff != "" {
				t.Fatalf("seed %d, step %d (-want +got):\n%s", seed, step, diff)
			}
		}
		fresh := filepath.Join(t.TempDir(), "new")
		must(t, take(t, src, false).Sync(fresh, nil))
		if diff := cmp.Diff(readBack(t, fresh), readBack(t, dir)); diff != "" {
			t.Fatalf("seed %d (-fresh +synced):\n%s", seed, diff)
		}
	}
}

// dbt does not read a YAML file again while its mtime stays the same.
func TestSyncedFilesAreDatedByContent(t *testing.T) {
	mtime := func(content string) int64 {
		dir := t.TempDir()
		must(t, take(t, newSource(t, layout{"models/a.yml": content}, Rules{}), false).Sync(dir, nil))
		info, err := os.Stat(filepath.Join(dir, "models/a.yml"))
		must(t, err)
		return info.ModTime().Unix()
	}
	if first, again, edited := mtime("a: 1"), mtime("a: 1"), mtime("a: 2"); first != again || first == edited {
		t.Errorf("mtimes: %d, %d again, %d edited", first, again, edited)
	}
}

func TestSyncRefusesAnIndexThatLeadsOut(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, layout{"kept": ""})
	err := take(t, newSource(t, nil, Rules{}), false).Sync(filepath.Join(dir, "job"), Index{"../kept": "x"})
	if _, gone := os.Stat(filepath.Join(dir, "kept")); err == nil || gone != nil {
		t.Errorf("Sync: %v; the file outside: %v", err, gone)
	}
}

func TestDiffIsSorted(t *testing.T) {
	got := Diff(Index{"same": "1", "m2": "1", "m1": "1", "r2": "1", "r1": "1"}, Index{"same": "1", "m2": "2", "m1": "2", "a2": "1", "a1": "1"})
	want := Changes{Added: []string{"a1", "a2"}, Modified: []string{"m1", "m2"}, Removed: []string{"r1", "r2"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
