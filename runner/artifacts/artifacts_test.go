package artifacts

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder makes a folder of files, each of which holds its own name.
func folder(t *testing.T, names ...string) string {
	t.Helper()
	dir, files := t.TempDir(), fstest.MapFS{}
	for _, name := range names {
		files[name] = &fstest.MapFile{Data: []byte(name)}
	}
	must(t, os.CopyFS(dir, files))
	return dir
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, name)
		}
		return err
	}))
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyDBTsOwnPlainArtifactsLeaveAJob(t *testing.T) {
	from := folder(t, "manifest.json", "index.html", "compiled/shop/a.sql", "run/shop/b.py",
		"graph.gpickle", "partial_parse.msgpack", "compiled/shop/run.sh", "other/a.sql", "a.sql")
	outside := folder(t, "secret.sql")
	must(t, os.Symlink(filepath.Join(outside, "secret.sql"), filepath.Join(from, "catalog.json")))
	must(t, os.Symlink(outside, filepath.Join(from, "run/linked")))
	must(t, syscall.Mkfifo(filepath.Join(from, "run_results.json"), 0o644))

	dst, err := Save(from, filepath.Join(t.TempDir(), "new"), "", "")
	must(t, err)
	wantFiles(t, dst, "compiled/shop/a.sql", "index.html", "manifest.json", "run/shop/b.py")
}

func TestALinkAtTheDestinationIsNotWrittenThrough(t *testing.T) {
	dst, outside := folder(t, "notes.txt"), folder(t)
	must(t, os.Symlink("notes.txt", filepath.Join(dst, "manifest.json")))
	_, err := Save(folder(t, "manifest.json"), dst, "", "")
	must(t, err)
	for _, name := range []string{"notes.txt", "manifest.json"} {
		if data, err := os.ReadFile(filepath.Join(dst, name)); string(data) != name {
			t.Errorf("%s holds %q, %v", name, data, err)
		}
	}

	must(t, os.Symlink(outside, filepath.Join(dst, "compiled")))
	if _, err := Save(folder(t, "compiled/a.sql"), dst, "", ""); err == nil {
		t.Error("a link out of the destination was no error")
	}
	wantFiles(t, outside)
}

func TestTheStateFolderKeepsTheNewestJobsArtifacts(t *testing.T) {
	from, state := folder(t, "manifest.json"), t.TempDir()
	const kept = 10
	var saved []string
	for i := range kept + 3 {
		id := fmt.Sprintf("job-%02d", i)
		_, err := Save(from, "", state, id)
		must(t, err)
		saved = append(saved, "artifacts/"+id+"/manifest.json")
	}
	wantFiles(t, state, saved[3:]...)
}

func TestStateIsOnlyWhatDBTReadsOfIt(t *testing.T) {
	dst := t.TempDir()
	must(t, CopyState(folder(t, "manifest.json", "sources.json", ".env", "index.html", "run/a.sql"), dst))
	wantFiles(t, dst, "manifest.json", "sources.json")
}
