package snapshot

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// watched is newSource on a file system that is watched, wherever the tests' folders are.
func watched(t *testing.T, files layout, rules Rules) *Source {
	t.Helper()
	t.Setenv("TMPDIR", "/dev/shm")
	rules.Watch = true
	return newSource(t, files, rules)
}

// scans reports whether a capture looked at the files.
func scans(t *testing.T, src *Source) bool {
	t.Helper()
	before := src.trails[true]
	take(t, src, true)
	return src.trails[true] != before
}

func TestAWatchedProjectIsScannedOnlyAfterAChangeOrAWhile(t *testing.T) {
	src := watched(t, layout{"models/a.sql": "select 1", "a.csv": "x", "notes.txt": ""}, Rules{ListData: true})
	var ahead time.Duration
	src.disk.now = func() time.Time { return time.Now().Add(ahead) }
	if !scans(t, src) || scans(t, src) {
		t.Fatal("want one scan for two captures")
	}
	must(t, os.Link(filepath.Join(src.Root(), "a.csv"), filepath.Join(src.Root(), "../lent.csv")))
	write(t, src.Root(), layout{"notes.txt": "no job reads this"})
	if scans(t, src) {
		t.Error("a change that no snapshot shows led to a scan")
	}
	if ahead = trailLife; !scans(t, src) {
		t.Error("an old scan was still believed")
	}
}

func TestAWriteThroughAMemoryMapIsSeenOnceItIsClosed(t *testing.T) {
	src := watched(t, layout{"models/a.sql": "select 1"}, Rules{})
	src.disk.now = func() time.Time { return time.Time{} } // no stamp is believed
	f, err := os.OpenFile(filepath.Join(src.Root(), "models/a.sql"), os.O_RDWR, 0)
	must(t, err)
	mapped, err := unix.Mmap(int(f.Fd()), 0, 8, unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	take(t, src, false)
	mapped[7] = '2'
	must(t, unix.Munmap(mapped))
	must(t, f.Close())
	if got := text(t, take(t, src, false), "models/a.sql"); got != "select 2" {
		t.Errorf("got %q", got)
	}
}

func TestAWatchedCaptureEqualsAFullScanAfterEveryChange(t *testing.T) {
	for seed := range uint64(4) {
		src := watched(t, layout{
			"models/a.sql": "a", "models/deep/b.sql": "b", "seeds/s.csv": "s", "data.csv": "d",
			"../shared/one/c.sql": "one", "../shared/two/c.sql": "two", "../hop": "-> shared/one", "models/c.sql": "-> ../../hop/c.sql",
			"../shared/pkg/dbt_project.yml": "name: pkg", "../shared/pkg/macros/m.sql": "m", "dbt_packages/pkg": "-> ../../shared/pkg",
			"../state": "-> shared/none",
		}, Rules{ListData: true, AllowDirs: []string{"../shared"}, Exclude: []string{"../state"}})
		full := src.store.Source(src.Root(), src.rules)
		full.rules.Watch = false
		t.Cleanup(full.Close)

		random, serial := rand.New(rand.NewPCG(seed, 0)), 0
		at := func(name string) string { return filepath.Join(src.Root(), name) }
		pick := func(names ...string) string { return names[random.IntN(len(names))] }
		put := func(name string) { _ = os.WriteFile(at(name), fmt.Append(nil, "select ", serial), 0o600) }
		folder := func() string {
			return pick("models", "models/deep", "macros", "seeds", "../shared/one", "../shared/pkg/macros")
		}
		file := func() string { return folder() + pick("/a.sql", "/b.sql", "/c.sql", "/m.sql", "/s.csv") }
		point := func(link, target string) {
			must(t, os.Symlink(target, at("../new")))
			must(t, os.Rename(at("../new"), at(link)))
		}
		replace := func(dir string) { // by a copy of itself, with one more file
			aside := at(fmt.Sprint("../aside", serial))
			if os.CopyFS(aside+"-new", os.DirFS(at(dir))) == nil && os.Rename(at(dir), aside) == nil {
				must(t, os.Rename(aside+"-new", at(dir)))
				put(dir + "/m.sql")
			}
		}
		// Many of these fail, since an earlier one has removed what they need.
		changes := []func(){
			func() { put(file()) },
			func() { _ = os.Remove(at(file())) },
			func() { _ = os.Rename(at(file()), at(file())) },
			func() { _ = os.Truncate(at(file()), 3) },
			func() { _ = os.Mkdir(at(folder()), 0o700) },
			func() { _ = os.RemoveAll(at(pick("models/deep", "macros"))) },
			func() { put("models/deep/pyvenv.cfg") },
			func() { put(pick("data.csv", "more.csv", ".dbtignore")) },
			func() { _ = os.Remove(at(pick("data.csv", "more.csv"))) },
			func() {
				write(t, src.Root(), layout{projectFile: minimal + "model-paths: [" + pick("models", "macros") + "]"})
			},
			func() { point("../hop", pick("shared/one", "shared/two", "nowhere")) },
			func() { point("../state", pick("shared/none", src.Root()+"/seeds")) },
			func() { replace(pick("models", "../shared", "../shared/pkg/macros")) },
			func() { // through a second name, outside every watched folder
				if second := fmt.Sprint("../second", serial); os.Link(at(file()), at(second)) == nil {
					put(second)
				}
			},
			func() { // as git-sync does, which moves no watched folder
				above := filepath.Dir(src.Root())
				must(t, os.Rename(above, fmt.Sprint(above, "-", serial)))
				must(t, os.CopyFS(above, os.DirFS(fmt.Sprint(above, "-", serial))))
				put("models/a.sql")
			},
		}
		seen := func(s *Source) any {
			snap, err := s.Capture(t.Context(), true)
			if err != nil {
				return err.Error()
			}
			defer snap.Release()
			return []any{snap.Files, snap.Data, snap.Warnings, snap.Omitted}
		}
		for serial = range 150 {
			change := random.IntN(len(changes))
			changes[change]()
			if diff := cmp.Diff(seen(full), seen(src)); diff != "" {
				t.Fatalf("seed %d, step %d, change %d (-scanned +watched):\n%s", seed, serial, change, diff)
			}
		}
	}
}
