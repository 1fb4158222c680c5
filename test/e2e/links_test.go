package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestALinkInTheProjectWidensNoFolderOfTheOperators(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	p.write("../private/.env", "PASSWORD=planted")
	p.write("../private/leak.sql", "select 'planted' as secret")
	p.must(os.Symlink("../private", p.path("data")))
	p.must(os.Symlink("../../private/leak.sql", p.path("models/leak.sql")))
	p.write("../config.yaml", "data_dirs: [project/data]\nallow_dirs: [project/data]")
	p.env = append(p.env, "DBTBOX_CONFIG="+p.path("../config.yaml"))

	for _, r := range []result{
		p.job("show", "--inline", "select content from read_text(['"+p.path("../private/.env")+"', 'data/.env'])"),
		p.job("compile", "-s", "leak"),
	} {
		if strings.Contains(r.raw, "planted") || !strings.Contains(r.raw, "is left out") {
			t.Errorf("the link was followed, or no warning names it: %s", r.raw)
		}
	}
}
