package hostpath_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// newHost makes files that each hold their own path.
func newHost(t *testing.T, files ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range files {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(path), 0o644))
	}
	return root
}

// opened returns the true path of the file that p opens, or "".
func opened(p hostpath.Path) string {
	f, err := hostpath.Open(p)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(f)
	return string(text)
}

func TestNoLinksInTheProjectsMoveAPathOrOpenAFileOutside(t *testing.T) {
	var inside, files []string // what an agent can replace, and all that there is
	for _, dir := range []string{"one", "two", "one/d/nested", "private"} {
		files = append(files, dir+"/f", dir+"/d/f", dir+"/d/d/f")
		if dir != "private" {
			inside = append(inside, dir+"/f", dir+"/d", dir+"/d/f", dir+"/d/d", dir+"/new")
		}
	}
	inside = append(inside, "one/d/nested")
	starts := []string{"one", "two", "one/d/nested", "private", "alias", "into", "own"}
	var followed, refused int
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		somePath := func() string {
			path := pick(starts...)
			for range random.IntN(3) {
				path += "/" + pick("d", "d", "d", "new", "..", "../private", "../two")
			}
			return path + pick("", "/f", "/f")
		}
		root := newHost(t, files...)
		must(t, os.Symlink("one", root+"/alias"), os.Symlink("two/d", root+"/into"), os.Symlink("private/d", root+"/own"))
		projects := hostpath.NewProjects(root+"/one/d/nested", root+"/one", root+"/two")
		before := map[string]hostpath.Path{}
		for range 40 {
			path := root + "/" + somePath()
			before[path], _ = projects.Classify(path)
		}

		for range 4 {
			link, target := root+"/"+pick(inside...), root+"/"+somePath()
			if hostpath.Follow(filepath.Dir(link)) != filepath.Dir(link) {
				continue // it would be made where an earlier link leads
			}
			if random.IntN(2) == 0 {
				target, _ = filepath.Rel(filepath.Dir(link), target)
			}
			_, _ = os.RemoveAll(link), os.Symlink(target, link) // its folder may be gone
		}

		for path, was := range before {
			if now, _ := projects.Classify(path); now != was {
				t.Fatalf("seed %d: %s was %#v, and is %#v", seed, path, was, now)
			}
			switch was := was.(type) {
			case hostpath.Operator:
				if got := opened(was); got != "" && got != was.String() || projects.Hold(was.String()) {
					t.Fatalf("seed %d: the operator's %s opens %q", seed, was, got)
				}
			case hostpath.InProject:
				got := opened(was)
				if got != "" && !hostpath.Within(was.Project(), got) {
					t.Fatalf("seed %d: %s opens %s", seed, was, got)
				}
				if _, err := os.ReadFile(was.String()); err == nil && got == "" {
					refused++
				} else if got != "" && got != was.String() {
					followed++
				}
			}
		}
	}
	if followed == 0 || refused == 0 {
		t.Errorf("%d links were followed and %d refused: the paths miss the links", followed, refused)
	}
}

func TestALinkInAProjectThatIsNotServedIsThatProjects(t *testing.T) {
	root := newHost(t, "theirs/dbt_project.yml", "theirs/exports/f", "private/f")
	must(t, os.Symlink("../private", root+"/theirs/data"))
	var none hostpath.Projects
	for path, want := range map[string]string{"/theirs/data/f": "hostpath.InProject", "/theirs/exports/f": "hostpath.Operator"} {
		if got, err := none.Classify(root + path); err != nil || fmt.Sprintf("%T", got) != want || got.String() != root+path {
			t.Errorf("%s is %#v, %v", path, got, err)
		}
	}
	if _, _, err := none.Resolve(root + "/theirs/data/f"); !errors.Is(err, hostpath.ErrLeaves) {
		t.Errorf("a link out gives %v", err)
	}
}

func TestAResolvedPathOpensThroughNoLinkAndWaitsForNoWriter(t *testing.T) {
	root := newHost(t, "real/d/f")
	must(t, os.Symlink("real", root+"/link"), os.Symlink("f", root+"/real/d/g"), syscall.Mkfifo(root+"/fifo", 0o600))
	for _, name := range []string{"link/d/f", "real/d/g", "fifo", "real"} {
		if _, err := hostpath.OpenFile(root + "/" + name); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("the file %s gives %v", name, err)
		}
	}
	for _, name := range []string{"link", "link/d", "link/new/deep", "fifo"} {
		if _, err := hostpath.MakeRoot(root + "/" + name); err == nil {
			t.Errorf("the folder %s was opened", name)
		}
	}
	if _, err := os.Lstat(root + "/real/new"); err == nil {
		t.Error("a folder was made through a link")
	}
}
