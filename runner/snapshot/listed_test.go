package snapshot

import (
	"os"
	"slices"
	"testing"
)

func TestListedDataIsNeitherReadNorCounted(t *testing.T) {
	src := newSource(t, layout{"big.csv": "", "seeds/a.csv": "id", "models/out/a.parquet": "", "seeds/out/b.csv": "id"}, Rules{ListData: true})
	src.rules.OutputDirs = []string{src.root + "/models/out", src.root + "/seeds/out"}
	before := take(t, src, true)
	must(t, os.Truncate(src.root+"/big.csv", 1200<<20))
	write(t, src.root, layout{"new.csv": ""})

	snap := take(t, src, true)
	wantPaths(t, snap, "seeds/a.csv")
	if snap.Hash != before.Hash || len(snap.Data) != 2 || snap.Data[0].Path != src.root+"/big.csv" {
		t.Errorf("the data is %v, and the hash went from %s to %s", snap.Data, before.Hash, snap.Hash)
	}
	if !slices.Equal(snap.Omitted, []string{"seeds/out"}) || !snap.Parses("Seeds/out/c.csv") || snap.Parses("models/out/c.csv") {
		t.Errorf("only the output folder with a seed is missed, not %v", snap.Omitted)
	}
}
