package packages

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A tree maps paths to content. "-> x" is a link to x.
type tree map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject lays files out below a project that has a neighbour, and returns options for it.
func newProject(t testing.TB, files tree) Options {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my, projéct")
	for _, files := range []tree{files, {"models/a.sql": "mine", "../shared/m.sql": "theirs"}} {
		for name, content := range files {
			name = filepath.Join(dir, name)
			must(t, os.MkdirAll(filepath.Dir(name), 0o755))
			if target, ok := strings.CutPrefix(content, "-> "); ok {
				must(t, os.Symlink(target, name))
			} else {
				must(t, os.WriteFile(name, []byte(content), 0o644))
			}
		}
	}
	return Options{ProjectDir: dir, Folder: defaultFolder, Local: []string{"../shared", "libs/own"}, MaxFiles: 4, MaxBytes: 100}
}

// read returns the files in and beside the project.
func read(t testing.TB, opts Options) tree {
	t.Helper()
	files := tree{}
	must(t, filepath.WalkDir(filepath.Dir(opts.ProjectDir), func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		name, _ := filepath.Rel(opts.ProjectDir, path)
		if target, err := os.Readlink(path); err == nil {
			files[name] = "-> " + target
		} else if !entry.IsDir() {
			content, err := os.ReadFile(path)
			must(t, err)
			files[name] = string(content)
		}
		return nil
	}))
	return files
}

func file(name string, size int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o4777}
}

func link(name, to string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: to}
}

func archive(t testing.TB, entries ...tar.Header) []byte {
	t.Helper()
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, entry := range entries {
		must(t, w.WriteHeader(&entry))
		_, err := w.Write(bytes.Repeat([]byte("x"), int(entry.Size)))
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}

func install(opts Options, data []byte) error {
	in, err := Begin(opts)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := in.Unpack(bytes.NewReader(data)); err != nil {
		return err
	}
	return in.Commit([]byte("new lock"))
}

func mustEqual(t testing.TB, want, got tree) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

func TestOnlyThePackagesAndTheLockAreReplaced(t *testing.T) {
	for folder, shared := range map[string]string{defaultFolder: "../../shared", "vendor/dbt": "../../../shared"} {
		opts := newProject(t, tree{LockFile: "-> models/a.sql", stage + "/new/left": "by a killed process"})
		opts.Folder = folder
		must(t, install(opts, archive(t, file("old/m.sql", 1), link("own", "libs/own"))))
		must(t, install(opts, archive(t, link("shared", "../shared"), file("new/macros/é 1.sql", 2))))

		got, written := read(t, opts), folder+"/new/macros/é 1.sql"
		delete(got, folder+"/"+marker)
		mustEqual(t, tree{"models/a.sql": "mine", "../shared/m.sql": "theirs", LockFile: "new lock", folder + "/shared": "-> " + shared, written: "xx"}, got)
		if info, _ := os.Stat(filepath.Join(opts.ProjectDir, written)); info.Mode()&^0o644 != 0 {
			t.Errorf("the mode is %v", info.Mode())
		}
	}
}

func TestABadArchiveChangesNothing(t *testing.T) {
	good := file("a/m.sql", 1)
	for name, tt := range map[string]struct {
		data []byte
		want error
	}{
		"a path that climbs":         {archive(t, good, file("a/../../../models/b.sql", 1)), ErrRefused},
		"an absolute path":           {archive(t, file("/a/m.sql", 1)), ErrRefused},
		"git's settings":             {archive(t, file("a/.GIT/config", 1)), ErrRefused},
		"a name that doesn't print":  {archive(t, file("a/.g\u200cit/config", 1)), ErrRefused},
		"a deep path":                {archive(t, file(strings.Repeat("a/", 70)+"m", 1)), ErrRefused},
		"a file beside the packages": {archive(t, file("m.sql", 1)), ErrRefused},
		"an undeclared link":         {archive(t, link("a", "models")), ErrRefused},
		"a link in a package":        {archive(t, good, link("a/b", "../shared")), ErrRefused},
		"a hard link":                {archive(t, good, tar.Header{Typeflag: tar.TypeLink, Name: "a/b", Linkname: "a/m.sql"}), ErrRefused},
		"a FIFO":                     {archive(t, tar.Header{Typeflag: tar.TypeFifo, Name: "a/b"}), ErrRefused},
		"a file through a link":      {archive(t, link("a", "libs/own"), good), fs.ErrExist},
		"one name twice":             {archive(t, good, good), fs.ErrExist},
		"too many bytes":             {archive(t, good, file("a/big", 100)), ErrLimit},
		"too many files":             {archive(t, good, file("a/2", 0), file("a/3", 0), file("a/4", 0), file("a/5", 0)), ErrLimit},
		"cut between two files":      {archive(t, good, file("a/2", 1))[:1024], nil},
	} {
		t.Run(name, func(t *testing.T) {
			opts := newProject(t, tree{LockFile: "old lock", "dbt_packages/old/m.sql": "old"})
			before := read(t, opts)
			if err := install(opts, tt.data); err == nil || tt.want != nil && !errors.Is(err, tt.want) {
				t.Errorf("got %v, want %v", err, tt.want)
			}
			mustEqual(t, before, read(t, opts))
		})
	}
}

func TestTheInstallPathCannotNameOtherFiles(t *testing.T) {
	for _, folder := range []string{".", "..", "../shared", "/packages", "models", "models/a.sql", "libs", ".git/new", "linked", "linked/new", defaultFolder, stage, LockFile} {
		opts := newProject(t, tree{"linked": "-> models", defaultFolder: "-> models", "libs/own/m.sql": "mine", "libs/" + marker: ""})
		opts.Folder = folder
		before := read(t, opts)
		if err := install(opts, archive(t)); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: got %v", folder, err)
		}
		mustEqual(t, before, read(t, opts))
	}
}

func TestAFailedCommitIsUndone(t *testing.T) {
	opts := newProject(t, tree{LockFile: "old lock", "dbt_packages/old/m.sql": "old"})
	before := read(t, opts)
	in, err := Begin(opts)
	must(t, err)
	must(t, in.Unpack(bytes.NewReader(archive(t))))
	must(t, in.root.RemoveAll(newFolder)) // the last of the renames will fail
	if in.Commit([]byte("new lock")) == nil {
		t.Error("the commit succeeded")
	}
	must(t, in.Close())
	mustEqual(t, before, read(t, opts))
}

func TestOneInstallationAtATime(t *testing.T) {
	opts := newProject(t, nil)
	first, err := Begin(opts)
	must(t, err)
	must(t, first.Unpack(bytes.NewReader(archive(t))))
	if _, err := Begin(opts); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	must(t, errors.Join(first.Commit(nil), first.Close()))
	must(t, install(opts, archive(t)))
}

func TestOnlyALockFilePassesForOne(t *testing.T) {
	for _, text := range []string{"packages: 1", "[", strings.Repeat("#", maxLockBytes+1)} {
		if _, err := ReadLock([]byte(text)); !errors.Is(err, ErrRefused) {
			t.Errorf("%.20q: got %v", text, err)
		}
	}
}

func FuzzNoArchiveWritesOutsideThePackageFolder(f *testing.F) {
	f.Add(archive(f, file("a/m.sql", 1), link("shared", "../shared")))
	f.Fuzz(func(t *testing.T, data []byte) {
		opts := newProject(t, tree{LockFile: "new lock"})
		before := read(t, opts)
		failed := install(opts, data) != nil
		after := read(t, opts)
		for name := range after {
			if !failed && strings.HasPrefix(name, defaultFolder+"/") {
				delete(after, name)
			}
		}
		mustEqual(t, before, after)
	})
}
