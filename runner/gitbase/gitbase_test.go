package gitbase

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// layout maps paths to content; "-> x" makes a link to x.
type layout map[string]string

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
		must(t, os.MkdirAll(filepath.Dir(p), 0o755))
		must(t, os.RemoveAll(p))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, p))
		} else {
			must(t, os.WriteFile(p, []byte(content), 0o644))
		}
	}
}

func gitWithInput(t testing.TB, dir, input string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{
		"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always", "-c", "gc.auto=0",
	}, args...)...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return gitWithInput(t, dir, "", args...)
}

func commit(t testing.TB, dir string, files layout) string {
	t.Helper()
	write(t, dir, files)
	git(t, dir, "add", "-A")
	git(t, dir, "commit", "-m", "change")
	return git(t, dir, "rev-parse", "HEAD")
}

func newRepo(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	git(t, dir, "init", "-b", "main")
	return dir
}

func project(sql string) layout { return layout{"dbt_project.yml": "name: shop", "models/a.sql": sql} }

func newSource(t testing.TB, dir string, rules snapshot.Rules) (*snapshot.Source, *snapshot.Snapshot) {
	t.Helper()
	blobs := t.TempDir()
	store, err := snapshot.NewStore(blobs)
	must(t, err)
	src := store.Source(dir, rules)
	current, err := src.Capture(t.Context(), true)
	must(t, err)
	t.Cleanup(func() {
		current.Release()
		src.Close()
		if left, _ := os.ReadDir(blobs); len(left) > 0 {
			t.Errorf("%d blobs outlived every snapshot", len(left))
		}
	})
	return src, current
}

// at returns the files of the project in dir at ref.
func at(t *testing.T, dir, ref string) (layout, string, error) {
	t.Helper()
	src, current := newSource(t, dir, snapshot.Rules{MaxBytes: 8 << 20})
	snap, hash, err := Capture(t.Context(), src, current, ref)
	if err != nil {
		return nil, "", err
	}
	defer snap.Release()
	files := layout{}
	for p := range snap.Files {
		content, err := snap.ReadFile(p)
		must(t, err)
		files[p] = string(content)
	}
	return files, hash, nil
}

func wantAt(t *testing.T, dir, ref string, want layout) {
	t.Helper()
	got, _, err := at(t, dir, ref)
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("at %s (-want +got):\n%s", ref, diff)
	}
}

func wantError(t *testing.T, dir, ref string, want error) {
	t.Helper()
	_, _, err := at(t, dir, ref)
	if !errors.Is(err, want) || strings.Contains(err.Error(), os.TempDir()) {
		t.Errorf("at %q: got %v, want %v and no host path", ref, err, want)
	}
}

func TestRefsResolveAsInGit(t *testing.T) {
	dir := newRepo(t)
	large := strings.Repeat("select 1 union all\n", 100_000) // streamed, and a delta once packed
	first := commit(t, dir, project(large))
	git(t, dir, "tag", "-a", "v1", "-m", "v1")
	git(t, dir, "checkout", "-b", "feature/x")
	commit(t, dir, layout{"models/b.sql": "b"})
	git(t, dir, "checkout", "main")
	commit(t, dir, project(large+"select 2"))
	git(t, dir, "merge", "--no-edit", "feature/x")
	git(t, dir, "branch", "config", "HEAD~1")
	git(t, dir, "branch", first[:5])
	git(t, dir, "update-ref", "refs/remotes/origin/main", first)

	for range 2 {
		for _, ref := range []string{
			"HEAD", "@", "HEAD~1", "HEAD^2", "HEAD^^", "main~2^0", "v1", "feature/x", "refs/heads/main", "origin/main", "config", first, first[:7], first[:5],
		} {
			files, hash, err := at(t, dir, ref)
			must(t, err)
			want := git(t, dir, "-c", "core.warnAmbiguousRefs=false", "rev-parse", ref+"^{commit}")
			if hash != want || strings.TrimSpace(files["models/a.sql"]) != git(t, dir, "show", want+":models/a.sql") {
				t.Errorf("%s: got commit %s, want %s and its model", ref, hash, want)
			}
		}
		git(t, dir, "gc")
	}
	tree := git(t, dir, "rev-parse", "HEAD^{tree}")
	for _, ref := range []string{"nope", "feature", "main/x", "HEAD~9", "HEAD^3", "HEAD@{1}", "HEAD:models", "../x", "a b", "index", tree, strings.Repeat("a", 300)} {
		wantError(t, dir, ref, ErrUnknownRef)
	}
}

func TestTheBaseIsFilteredAndBorrowsPackagesAndData(t *testing.T) {
	repo := newRepo(t)
	dir := filepath.Join(repo, "analytics", "shop")
	write(t, dir, layout{
		"dbt_project.yml": "name: shop\nmacro-paths: [., ..]\nseed-paths: [seeds, old]", "lib/real.sql": "old", "models/a.sql": "-> ../lib/real.sql",
		"raw/tracked.csv": "old", "profiles.yml": "secret", "models/b.yml": "-> ../profiles.yml",
		"../other.sql": "secret", "models/c.sql": "-> ../../other.sql", "models/loop.sql": "-> loop.sql",
	})
	commit(t, repo, nil)
	write(t, dir, layout{
		"dbt_project.yml": "name: shop\npackages-install-path: deps", "lib/real.sql": "new", "raw/tracked.csv": "new", "raw/untracked.csv": "new",
		"seeds/new.csv": "new", "old/new.csv": "new", "models/new.sql": "new",
		"packages.yml": "packages: [{package: a/b}]", "deps/b/dbt_project.yml": "name: b",
	})
	wantAt(t, dir, "", layout{
		"dbt_project.yml": "name: shop\nmacro-paths: [., ..]\nseed-paths: [seeds, old]", "lib/real.sql": "old", "models/a.sql": "old",
		"raw/tracked.csv": "old", "raw/untracked.csv": "new",
		"packages.yml": "packages: [{package: a/b}]", "dbt_packages/b/dbt_project.yml": "name: b",
	})
}

func TestALocalPackageInTheRepositoryIsTakenAsItWas(t *testing.T) {
	dir := newRepo(t)
	commit(t, dir, layout{"dbt_project.yml": "name: shop", "lib/dbt_project.yml": "name: lib", "lib/models/a.sql": "old"})
	write(t, dir, layout{
		"lib/models/a.sql": "new", "lib/models/added.sql": "new", "dbt_packages/lib": "-> ../lib",
		"fresh/dbt_project.yml": "name: fresh", "dbt_packages/fresh": "-> ../fresh",
	})
	wantAt(t, dir, "", layout{
		"dbt_project.yml": "name: shop", "dbt_packages/fresh/dbt_project.yml": "name: fresh",
		"dbt_packages/lib/dbt_project.yml": "name: lib", "dbt_packages/lib/models/a.sql": "old",
	})
}

func TestWhatIsLinkedFromOutsideTheRepositoryIsTakenAsItIsNow(t *testing.T) {
	dir, shared := newRepo(t), t.TempDir()
	write(t, shared, layout{"m.sql": "macro"})
	commit(t, dir, layout{"dbt_project.yml": "name: shop", "macros": "-> " + shared})
	src, current := newSource(t, dir, snapshot.Rules{AllowDirs: []string{shared}})
	snap, _, err := Capture(t.Context(), src, current, "HEAD")
	must(t, err)
	defer snap.Release()
	if snap.Files["macros/m.sql"] == "" || len(snap.Warnings) > 0 {
		t.Errorf("got %v with warnings %q", snap.Files, snap.Warnings)
	}
}

func TestACleanCheckoutEqualsItsHeadWhichIsReadOnce(t *testing.T) {
	dir := newRepo(t)
	hash := commit(t, dir, project("select 1"))
	src, current := newSource(t, dir, snapshot.Rules{})
	tree := git(t, dir, "rev-parse", "HEAD^{tree}")
	for range 2 {
		snap, got, err := Capture(t.Context(), src, current, "HEAD")
		must(t, err)
		if snap.Hash != current.Hash || got != hash {
			t.Errorf("commit %s holds %v", got, slices.Sorted(maps.Keys(snap.Files)))
		}
		snap.Release()
		must(t, os.RemoveAll(filepath.Join(dir, ".git/objects", tree[:2], tree[2:])))
	}
}

func TestWorktreesAndSubmodulesHaveTheirOwnHead(t *testing.T) {
	repo, linked := newRepo(t), filepath.Join(t.TempDir(), "linked")
	commit(t, repo, project("main"))
	git(t, repo, "worktree", "add", linked)
	commit(t, linked, project("linked"))
	wantAt(t, linked, "HEAD", project("linked"))
	wantAt(t, linked, "main", project("main"))

	super := newRepo(t)
	git(t, super, "submodule", "add", repo, "macros")
	commit(t, super, project("super"))
	wantAt(t, filepath.Join(super, "macros"), "HEAD", project("main"))
	src, current := newSource(t, super, snapshot.Rules{})
	snap, _, err := Capture(t.Context(), src, current, "HEAD")
	must(t, err)
	defer snap.Release()
	if len(snap.Warnings) != 1 || !strings.Contains(snap.Warnings[0], "submodule") {
		t.Errorf("warnings = %q", snap.Warnings)
	}
}

func TestAnEditedDotGitReadsNoOtherRepository(t *testing.T) {
	other := newRepo(t)
	hash := commit(t, other, project("secret"))
	git(t, other, "worktree", "add", filepath.Join(t.TempDir(), "theirs"))
	theirs := filepath.Join(other, ".git")

	for name, edit := range map[string]layout{
		"a link":             {".git": "-> " + theirs},
		"a file":             {".git": "gitdir: " + theirs},
		"another's worktree": {".git": "gitdir: " + theirs + "/worktrees/theirs"},
		"alternates":         {".git/objects/info/alternates": theirs + "/objects", ".git/HEAD": hash},
		"linked objects":     {".git/objects": "-> " + theirs + "/objects", ".git/HEAD": hash},
		"commondir":          {".git/commondir": theirs, ".git/HEAD": hash},
		"a forged worktree": {
			".git": "gitdir: x/worktrees/y", "x/worktrees/y/gitdir": "../../../.git", "x/worktrees/y/commondir": theirs, "x/worktrees/y/HEAD": hash,
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newRepo(t)
			write(t, dir, project("mine"))
			write(t, dir, edit)
			wantError(t, dir, "HEAD", ErrUnreadable)
		})
	}
}

func TestAFIFOInDotGitDoesNotBlock(t *testing.T) {
	for _, name := range []string{".git", ".git/HEAD", ".git/objects", ".git/refs/heads/main"} {
		dir := newRepo(t)
		commit(t, dir, project("a"))
		must(t, os.RemoveAll(filepath.Join(dir, name)))
		must(t, syscall.Mkfifo(filepath.Join(dir, name), 0o600))
		if _, _, err := at(t, dir, "HEAD"); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestAForgedTreeYieldsOnlyLocalPaths(t *testing.T) {
	dir := newRepo(t)
	commit(t, dir, project("a"))
	blob := git(t, dir, "rev-parse", "HEAD:models/a.sql")
	raw := func(mode, name, hash string) string {
		var id []byte
		_, err := fmt.Sscanf(hash, "%x", &id)
		must(t, err)
		return mode + " " + name + "\x00" + string(id)
	}
	store := func(entries string) string {
		return gitWithInput(t, dir, entries, "hash-object", "-t", "tree", "-w", "--literally", "--stdin")
	}
	models := store(raw("100644", "a.sql", blob) + raw("100644", "x/../../../b.sql", blob) + raw("100644", "y/.env/c.sql", blob))
	top := store(raw("100644", "dbt_project.yml", git(t, dir, "rev-parse", "HEAD:dbt_project.yml")) + raw("40000", "models", models))
	wantAt(t, dir, git(t, dir, "commit-tree", "-m", "forged", top), project("a"))
}

func TestFaultsAreToldApart(t *testing.T) {
	plain := t.TempDir()
	write(t, plain, project("a"))
	wantError(t, plain, "HEAD", ErrNoRepository)

	dir := newRepo(t)
	write(t, dir, project("a"))
	wantError(t, dir, "HEAD", ErrNoCommits)

	commit(t, dir, project(strings.Repeat(" ", 8<<20)))
	write(t, dir, project("a"))
	wantError(t, dir, "HEAD", snapshot.ErrLimit)

	sub := filepath.Join(dir, "sub")
	write(t, sub, project("a"))
	wantError(t, sub, "HEAD", ErrNoProject)

	git(t, plain, "init", "--object-format=sha256")
	wantError(t, plain, "HEAD", ErrUnreadable)
}

func BenchmarkCaptureAgain(b *testing.B) {
	dir, files := newRepo(b), project("a")
	for i := range 4000 {
		files[fmt.Sprintf("models/area_%d/model_%d.sql", i%100, i)] = fmt.Sprint("select ", i)
	}
	commit(b, dir, files)
	git(b, dir, "gc")
	src, current := newSource(b, dir, snapshot.Rules{})
	capture := func() {
		snap, _, err := Capture(b.Context(), src, current, "HEAD")
		must(b, err)
		snap.Release()
	}
	capture()
	for b.Loop() {
		capture()
	}
}
