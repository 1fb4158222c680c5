package gitbase

import (
	"slices"
	"testing"

	"github.com/dbtbox/dbtbox/runner/snapshot"
)

func TestListedDataThatDiffersFromTheBasesIsNamed(t *testing.T) {
	dir := newRepo(t)
	write(t, dir, project("select 1"))
	commit(t, dir, layout{"same.csv": "1", "edited.csv": "1", "grown.csv": "1", "gone.csv": "1"})
	git(t, dir, "rm", "gone.csv")
	write(t, dir, layout{"edited.csv": "2", "grown.csv": "12", "untracked.csv": "1"})

	src, current := newSource(t, dir, snapshot.Rules{ListData: true})
	past, _, err := Capture(t.Context(), src, current, "HEAD")
	must(t, err)
	defer past.Release()
	if got := snapshot.Diff(current.Files, past.Files).Added; !slices.Equal(got, []string{"edited.csv", "gone.csv", "grown.csv"}) {
		t.Errorf("the files that differ are %v", got)
	}
}
