package artifacts

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

func TestALinkInTheProjectRedirectsNeitherTargetPathNorState(t *testing.T) {
	root := hostpath.Follow(t.TempDir())
	err := os.CopyFS(root, fstest.MapFS{"job/manifest.json": {}, "shop/prod/manifest.json": {}, "private/sources.json": {}})
	if err := errors.Join(err, os.Symlink("../private", root+"/shop/out"), os.Symlink("prod", root+"/shop/in"), os.Symlink("shop", root+"/alias")); err != nil {
		t.Fatal(err)
	}
	projects := hostpath.NewProjects(root + "/shop")

	for _, dst := range []string{"/shop/out", "/shop/out/new", "/shop/in", "/alias/out"} {
		if _, err := Save(projects, root+"/job", root+dst, "", ""); err == nil || !strings.Contains(err.Error(), "--target-path") {
			t.Errorf("saving to %s gives %v", dst, err)
		}
	}
	if entries, _ := os.ReadDir(root + "/private"); len(entries) != 1 {
		t.Errorf("the folder outside holds %v", entries)
	}
	if err := CopyState(projects, root+"/shop/out", t.TempDir()); !errors.Is(err, hostpath.ErrLeaves) {
		t.Errorf("state through a link out gives %v", err)
	}

	_, saveErr := Save(projects, root+"/job", root+"/alias/target/new", "", "")
	copyErr := CopyState(projects, root+"/shop/in", root+"/state")
	for _, file := range []string{"/shop/target/new/manifest.json", "/state/manifest.json"} {
		if _, err := os.Stat(root + file); errors.Join(saveErr, copyErr, err) != nil {
			t.Error(saveErr, copyErr, err)
		}
	}
}
