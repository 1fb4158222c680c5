package lend

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const key = "-----BEGIN PRIVATE KEY-----"

// A layout maps paths to content. "-> x" is a link to x.
type layout map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func folder(t *testing.T, files layout) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	write(t, dir, files)
	return dir
}

func write(t *testing.T, dir string, files layout) {
	for name, content := range files {
		file := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, file))
		} else {
			must(t, os.WriteFile(file, []byte(content), 0o600))
		}
	}
}

func read(t *testing.T, dir string) layout {
	found := layout{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		must(t, err)
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			found[name] = "-> " + target
		} else if !e.IsDir() {
			content, _ := os.ReadFile(filepath.Join(dir, name)) // a stand-in is empty, and can't be read
			found[name] = string(content)
		}
		return nil
	}))
	return found
}

func stat(t *testing.T, file string) fs.FileInfo {
	info, err := os.Lstat(file)
	must(t, err)
	return info
}

func checkout(t *testing.T, dir string) *Draft {
	output := Output{Dir: dir, Reserved: func(path string) bool { return filepath.Ext(path) == ".duckdb" }}
	draft, err := output.Checkout(t.Context(), t.TempDir())
	must(t, err)
	return draft
}

func TestACommitDoesWhatTheBuildDidAndNoMore(t *testing.T) {
	dir := folder(t, layout{"kept.csv": "1", "edited.csv": "1", "gone/a.csv": "1", "theirs.csv": "1"})
	must(t, os.Chtimes(dir+"/edited.csv", time.Time{}, time.Unix(1e9, 0)))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 1234
		must(t, os.Chown(dir, owner, owner))
	}
	kept, draft := stat(t, dir+"/kept.csv"), checkout(t, dir)
	write(t, draft.dir, layout{"edited.csv": "2", "p=1/new.parquet": "3", "export/load.sql": "4"})
	must(t, os.Chmod(draft.dir+"/p=1/new.parquet", 0o777|fs.ModeSetuid))
	must(t, os.RemoveAll(draft.dir+"/gone"))
	must(t, os.Remove(draft.dir+"/theirs.csv"))
	write(t, dir, layout{"theirs.csv": "saved meanwhile"})

	refused, err := draft.Commit()
	must(t, err)
	equal(t, []string(nil), refused)
	equal(t, layout{"kept.csv": "1", "edited.csv": "2", "p=1/new.parquet": "3", "export/load.sql": "4", "theirs.csv": "saved meanwhile"}, read(t, dir))
	equal(t, true, os.SameFile(kept, stat(t, dir+"/kept.csv")))
	equal(t, fs.FileMode(0o600), stat(t, dir+"/edited.csv").Mode())
	made := stat(t, dir+"/p=1/new.parquet")
	equal(t, fs.FileMode(0o644), made.Mode())
	equal(t, owner, int(made.Sys().(*syscall.Stat_t).Uid))
}

func TestABuildSeesAndWritesOnlyData(t *testing.T) {
	private := folder(t, layout{"a.csv": "private"})
	before := layout{
		".env": "x", "key.json": key, "load.py": "x", "dev.duckdb": "x", "profiles.yml.bak": "x", ".git/config": "x",
		"file.csv": "-> " + private + "/a.csv", "linked": "-> " + private, "inner": "-> .git",
	}
	dir := folder(t, before)
	draft := checkout(t, dir)
	equal(t, layout{}, read(t, draft.dir))

	write(t, draft.dir, layout{
		".env": "y", "key.json": "y", "load.py": "y", "dev.duckdb": "y", ".git/config": "y", "file.csv": "y", "linked/a.csv": "y",
		"inner/config": "y", "left.csv": "-> " + private + "/a.csv", "Model.SQL": "y", "dbt_project.yml": "y",
	})
	refused, err := draft.Commit()
	must(t, err)
	equal(t, strings.Fields(".env .git Model.SQL dbt_project.yml dev.duckdb file.csv inner/config key.json left.csv linked/a.csv load.py"),
		slices.Sorted(slices.Values(refused)))
	equal(t, before, read(t, dir))
	equal(t, layout{"a.csv": "private"}, read(t, private))
}

func TestAnOutputFolderIsNeverReachedThroughALink(t *testing.T) {
	private := folder(t, layout{"a.csv": "private"})
	dir := folder(t, layout{"link": "-> " + private})
	for _, name := range []string{"link", "link/new"} {
		output := Output{Dir: filepath.Join(dir, name)}
		if _, err := output.Files(); err == nil || output.Make() == nil {
			t.Errorf("%s was followed", name)
		}
	}
}

func TestAFileIsCopiedOnlyIfItCannotBeLinkedAndIsAskedFor(t *testing.T) {
	dir := folder(t, layout{"open.csv": "1", "closed.csv": "2", "unread.csv": "3", "key.json": key, "link.csv": "-> open.csv"})
	must(t, os.Chmod(dir+"/open.csv", 0o644))
	var files []File
	for name := range read(t, dir) {
		files = append(files, File{Name: name, Path: filepath.Join(dir, name)})
	}
	root := t.TempDir()
	shelf := NewShelf(&Mirror{Dir: t.TempDir(), Now: time.Now}, root)
	must(t, shelf.Add(t.Context(), "p", files))
	waiting, err := shelf.Fetch(t.Context(), []string{"p/closed.csv", "p/key.json", "p/link.csv", "../other"})
	must(t, err)
	equal(t, []string{"p/unread.csv"}, waiting)
	equal(t, layout{"open.csv": "1", "closed.csv": "2", "unread.csv": "", "link.csv": ""}, read(t, root+"/p"))
	equal(t, true, os.SameFile(stat(t, dir+"/open.csv"), stat(t, root+"/p/open.csv")))
	equal(t, fs.FileMode(0), stat(t, root+"/p/unread.csv").Mode())
}
