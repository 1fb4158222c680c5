package hostpath_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

func TestAPathIsClassedBeforeAProjectsLinksAreFollowed(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.Mkdir(root+"/project", 0o755), os.MkdirAll(root+"/private/deep", 0o755), os.Mkdir(root+"/exports", 0o755))
	for link, target := range map[string]string{
		"project/data": "../private/deep", "alias": "project", "into": root + "/project/data",
		"through": "project/data/../../exports", "own": "exports", "loop": "loop",
	} {
		err = errors.Join(err, os.Symlink(target, filepath.Join(root, link)))
	}
	if err != nil {
		t.Fatal(err)
	}
	projects := hostpath.NewProjects(root + "/project")
	for _, tc := range []struct {
		path, want string
		operator   bool
	}{
		{"/project", "/project", false},
		{"/project/data", "/project/data", false},
		{"/project/data/new", "/project/data/new", false},
		{"/alias/data", "/project/data", false},
		{"/into/more", "/project/data/more", false},
		{"/through", "/exports", true},
		{"/project/../exports", "/exports", true},
		{"/own/not/yet", "/exports/not/yet", true},
		{"/project-2", "/project-2", true},
	} {
		got, err := projects.Classify(root + tc.path)
		if _, operator := got.(hostpath.Operator); err != nil || operator != tc.operator || got.String() != root+tc.want {
			t.Errorf("%+v: got %#v, %v", tc, got, err)
		}
	}
	if _, err := projects.Classify(root + "/loop"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a link to itself gives %v", err)
	}
}
