package grant

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/internal/hostpath"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/sandbox"
)

func TestFoldersKeepTheirPlacesAndOnlyABuildWritesOne(t *testing.T) {
	request := Request{
		Config: &config.Config{}, Project: "/nowhere/repo/shop",
		OutputDirs: []string{"/nowhere/repo/shop/out", "/nowhere/repo/data/made", "/nowhere/repo/data/made/deeper"},
	}
	for _, dir := range []string{"/nowhere/far/away", "/nowhere/repo/data/nba", "/nowhere/repo/data/made/too"} {
		data, err := hostpath.Projects{}.Classify(dir)
		if err != nil {
			t.Fatal(err)
		}
		request.DataDirs = append(request.DataDirs, data.(hostpath.Operator))
	}
	for purpose, writable := range map[Purpose][]string{Read: nil, Build: {"files/0", "files/1", "target", "spill"}} {
		request.Purpose = purpose
		g, err := For(request)
		if err != nil {
			t.Fatal(err)
		}
		want := box.Spec{
			Spec: sandbox.Spec{Mounts: []sandbox.Mount{
				{Source: "/nowhere/far/away", Target: "/nowhere/far/away"}, {Source: "/nowhere/repo/data/nba", Target: "/nowhere/repo/data/nba"},
			}},
			Links: map[string]string{
				"work/far/away": "/nowhere/far/away", "work/repo/data/nba": "/nowhere/repo/data/nba", "work/repo/data/made": "/nowhere/repo/data/made",
			},
			Outputs: writable,
			Views: []box.View{
				{Folder: "files/0", Path: "/nowhere/repo/data/made"},
				{Folder: "files/1", Path: "/nowhere/repo/shop/out"}, {Folder: "files/1", Path: "/box/work/repo/shop/out"},
			},
		}
		if diff := cmp.Diff(want, g.Box); diff != "" || g.Project != "work/repo/shop" {
			t.Errorf("the project is in %s; -want +got:\n%s", g.Project, diff)
		}
	}
}
