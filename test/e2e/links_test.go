package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestALinkInTheProjectWidensNoFolderOfTheOperators(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	p.Write("../private/.env", "PASSWORD=planted")
	p.Write("../private/leak.sql", "select 'planted' as secret")
	p.Must(os.Symlink("../private", p.Path("data")))
	p.Must(os.Symlink("../../private/leak.sql", p.Path("models/leak.sql")))
	p.Write("../config.yaml", "data_dirs: [project/data]\nallow_dirs: [project/data]")
	p.Env = append(p.Env, "DBTBOX_CONFIG="+p.Path("../config.yaml"))

	for _, r := range []result{
		p.job("show", "--inline", "select content from read_text(['"+p.Path("../private/.env")+"', 'data/.env'])"),
		p.job("compile", "-s", "leak"),
	} {
		if strings.Contains(r.raw, "planted") || !strings.Contains(r.raw, "is left out") {
			t.Errorf("the link was followed, or no warning names it: %s", r.raw)
		}
	}
}
