//go:build plain

package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestPlainJobsFollowThePinsThatWereTakenAndNotTheFile(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	// One package is new, and one replaces a release in dbt's layer.
	p.Write("requirements.txt", "\ufeff-e .\r\nhumanize==4.12.0 \\\r\n  --hash=sha256:00\r\nabsent==1 ; sys_platform == 'win32'\r\n")
	p.Env = append(p.Env, "DBTBOX_IMAGE_PACKAGES=tabulate==0.9.0")
	p.Write("models/versions.py", `from importlib import metadata
def model(dbt, session):
    found = [d.version for name in ("humanize", "tabulate") for d in metadata.distributions(name=name)]
    assert found == ["4.12.0", "0.9.0"], found
    return session.sql("select 1 as n")
`)
	built := p.CLI("image", "build", "--from", "requirements.txt")
	if built.Exit != 0 || !strings.Contains(built.Stderr, "Left out: line 1: the option -e") || strings.Contains(built.Stderr, "Save this") {
		t.Fatalf("%+v", built)
	}

	p.Write("requirements.txt", "humanize==4.11.0\n")
	p.job("run", "-s", "versions").mustSucceed()
	if again := p.CLI("image", "build"); again.Stdout != built.Stdout || !strings.Contains(again.Stderr, "has changed") {
		t.Errorf("after an edit: %+v", again)
	}
	if listed := p.CLI("image", "prune", "--dry-run"); listed.Exit != 0 || strings.Contains(listed.Stdout, built.Stdout) {
		t.Errorf("prune would remove the project's image: %+v", listed)
	}
	if unpinned := p.CLI("image", "build", "--unpin"); unpinned.Exit != 0 || unpinned.Stdout == built.Stdout {
		t.Errorf("--unpin: %+v", unpinned)
	}
}

func TestPlainDepsSaysWhatAProxyLacks(t *testing.T) {
	t.Parallel()
	p := behindProxy(t, inspectedGitPackage)
	working := p.Env
	with := func(variables ...string) *project {
		p.Env = slices.Concat(working, variables)
		return p
	}
	with("REQUESTS_CA_BUNDLE=").job("deps").mustFail("unavailable", "certificate", "egress.ca_bundle")
	with(strings.Replace(working[0], proxyPassword, "wrong", 1)).job("deps").mustFail("unavailable", "HTTPS_PROXY wants a login")
	with("DBTBOX_EGRESS_PACKAGE_HOSTS=hub.acme.test").job("deps").mustFail("denied", "git.acme.test:443")
	with("REQUESTS_CA_BUNDLE=", "DBTBOX_EGRESS_CA_BUNDLE="+p.Home+"/acme.pem").job("deps").mustSucceed()
}
