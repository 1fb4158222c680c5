package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

const stagedRides, ridesFilter = "models/staging/stg_rides.sql", "where status <> 'cancelled'"

func (p *project) git(script string) {
	p.t.Helper()
	p.MustRun(p.Program("sh", "-c", script))
}

// checkATeamsSetUp takes an example whose targets dev and prod are empty. It builds prod, and works
// on a branch that main has moved on from. relation is prod's name for stg_rides.
func checkATeamsSetUp(t *testing.T, p *project, relation string, beforeServing func()) {
	t.Helper()
	passes := p.withUnitTestIfPossible()
	p.commit()
	p.git("git branch -M main")
	p.job("build", "--target", "prod", "--target-path", p.Root+"/deployed").mustSucceed()
	p.git("git checkout -b others && echo 'select 1 as id' > models/theirs.sql")
	p.commit()
	p.git("git checkout -b mine main && git branch -f main others")
	beforeServing()
	c := p.serve("--defer-target", "prod")

	shown := c.call(t, "dbt_show", args{"sql": "select count(*) as n from {{ ref('stg_rides') }}"}).mustSucceed()
	if want := fmt.Sprintf(`{"model.bikeshare.stg_rides":%q}`, relation); shown.field("rows") != "[[56]]" || shown.field("deferred") != want {
		t.Errorf("show: %s", shown.raw)
	}
	wantPhrases(t, c.call(t, "dbt_compile", args{"models": "daily_revenue"}).mustSucceed().text, "from "+relation, "Read from production: ")
	wantPhrases(t, c.call(t, "dbt_test", nil).mustSucceed().field("counts"), passes)
	wantPhrases(t, c.call(t, "dbt_freshness", nil).mustSucceed().field("deferred"), "raw_rides")
	c.call(t, "dbt_ls", args{"state": p.Root + "/deployed"}).mustFail("denied", "command line alone")

	p.Edit(stagedRides, ridesFilter, "where not status = 'cancelled'")
	selected := c.call(t, "dbt_ls", args{"models": "state:modified+", "exclude": "tag:marts", "resource_type": "model"}).mustSucceed()
	if ids := strings.Join(selected.ids("nodes"), " "); ids != "model.bikeshare.int_ride_fares model.bikeshare.stg_rides" {
		t.Errorf("state:modified+ selects %s", ids)
	}
	p.commit()
	wantPhrases(t, c.call(t, "dbt_review", args{"base": "main"}).mustSucceed().text, "safe: it would build, with the same data.", ": stg_rides.\n", "Compared, and the same: stg_rides.")

	p.Edit(stagedRides, "where not status = 'cancelled'", "")
	wantPhrases(t, c.call(t, "dbt_diff", args{"models": "stg_rides"}).mustSucceed().text, "56 → 60 rows; 4 added", "Compared with: "+relation)
	reviewed := c.call(t, "dbt_review", args{"base": "main", "markdown": true}).mustFail("tests_failed", "assert_no_charge_without_a_ride")
	wantPhrases(t, reviewed.text, "## 🔴 Breaks: 1 test would fail, 4 tables change\n", "`operations_dashboard`", "```mermaid")
	wantPhrases(t, reviewed.field("deferred"), "stg_stations")
	if strings.Contains(reviewed.raw+reviewed.text, "2025-") {
		t.Errorf("a review without samples has rows: %s", reviewed.raw)
	}

	saved := p.job("test", "-s", "state:modified+", "--as-if-built", "--defer", "--state", p.Root+"/deployed").mustFail("tests_failed")
	wantPhrases(t, saved.field("deferred"), "stg_stations")
	wantPhrases(t, saved.field("inlined"), "stg_rides")

	p.Write(stagedRides, "select {{ env_var('ONLY_IN_PRODUCTION') }}")
	wantPhrases(t, c.call(t, "dbt_review", nil).mustSucceed().text, "unknown: ", "ONLY_IN_PRODUCTION")
	p.Write(stagedRides, "select * from {{ ref('nowhere') }}")
	wantPhrases(t, c.call(t, "dbt_review", nil).mustFail("tests_failed").field("breaks"), stagedRides, "does not parse")
}

func TestABranchIsReviewedAgainstProduction(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	var database string
	checkATeamsSetUp(t, p, `"bikeshare"."prod"."stg_rides"`, func() { database = p.Read(harness.ExampleDB) })
	if p.Read(harness.ExampleDB) != database {
		t.Error("the database changed")
	}
}

func TestASavedManifestNamesProductionInAnotherFile(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select 1 as n")
	p.Env = append(p.Env, "DBTBOX_PROFILE=other") // not the name in dbt_project.yml
	const profile = "other: {target: dev, outputs: {prod: {type: duckdb, path: live.duckdb}, dev: {type: duckdb, path: own.duckdb%s}}}"
	p.Write("profiles.yml", fmt.Sprintf(profile, ""))
	p.job("build", "--target", "prod", "--target-path", p.Root+"/deployed").mustSucceed()
	p.Env = append(p.Env, "DBTBOX_BASE_MANIFEST="+p.Root+"/deployed/manifest.json")
	const read = "select n from {{ ref('m') }}"
	wantPhrases(t, p.job("show", "--inline", read).mustFail("dbt_error").field("warnings"), "does not `attach` its file")

	p.Write("profiles.yml", fmt.Sprintf(profile, ", attach: [{path: live.duckdb, read_only: true}]"))
	p.Write("models/m.sql", "select 2 as n")
	wantPhrases(t, p.job("review").mustSucceed().field("verdict"), "changes_data")
	p.job("run").mustSucceed()
	wantPhrases(t, p.job("show", "--inline", read).mustSucceed().field("rows"), "[[2]]")
	favored := p.job("show", "--inline", read, "--defer", "--favor-state", "--state", p.Root+"/deployed")
	wantPhrases(t, favored.mustSucceed().field("rows"), "[[1]]")
}

func TestProductionsLoginIsNeverNeededOnPostgres(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	db := p.onPostgres("bikeshare")
	file := filepath.Join(p.Home, ".dbt/profiles.yml")
	prod := `}, prod: {type: postgres, host: "{{ env_var('PROD_HOST') }}", port: %d, user: %s, dbname: %s, schema: live,
  password: "{{ env_var('PROD_PASSWORD') }}", sslmode: verify-full, sslrootcert: %q}}}`
	p.Write(file, strings.TrimSuffix(p.Read(file), "}}}")+fmt.Sprintf(prod, db.Port, db.User, db.Name, db.RootCert))
	own := p.Env
	p.Env = append(p.Env, "PROD_HOST="+db.Host, "PROD_PASSWORD="+db.Password)
	checkATeamsSetUp(t, p, `"`+db.Name+`"."live"."stg_rides"`, func() { p.Env = own })
	p.git("git checkout " + stagedRides)
	p.Must(os.RemoveAll(p.Root + "/deployed"))
	p.job("ls", "--defer", "--state", p.Root+"/deployed", "-s", "state:new").mustFail("invalid_params", "--state has no manifest")
}
