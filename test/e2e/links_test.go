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

func TestTheTestsOfAModelCalledProfilesRunAndALinkedTargetIsNotWritten(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	p.Write("models/profiles.sql", "select null::int as id")
	p.Write("models/profiles.yml", "models:\n  - name: profiles\n    columns: [{name: id, data_tests: [not_null]}]")
	p.Write("models/marts/profiles.yml", "shop: {outputs: {dev: {type: postgres, password: planted}}}")
	p.Write("../private/manifest.json", "the operator's")
	p.Must(os.Symlink("../private", p.Path("target")))

	built := p.job("build", "-s", "profiles", "--target-path", p.Path("target")).mustFail("tests_failed")
	if !strings.Contains(built.raw, "not_null_profiles_id") || !strings.Contains(built.raw, "--target-path") {
		t.Errorf("the test or the link is not named: %s", built.raw)
	}
	if p.Read("../private/manifest.json") != "the operator's" {
		t.Error("the build wrote through the link")
	}
	read := p.job("show", "--inline", "select content from read_text('models/**/profiles.yml')").mustSucceed()
	if strings.Contains(read.raw, "planted") || !strings.Contains(read.raw, "not_null") {
		t.Errorf("a job must see the properties, and not the profile: %s", read.raw)
	}
}
