package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// commit commits all of the project, in a repository that it makes if there is none.
func (p *project) commit() {
	p.t.Helper()
	p.MustRun(p.Program("sh", "-c", "git init && git add --all && git -c user.name=test -c user.email=test@example.com commit -m edit"))
}

// checkAnEditIsForeseen edits an example that was committed and built, and asks what a build would do.
func checkAnEditIsForeseen(t *testing.T, p *project, c *client) {
	t.Helper()
	p.Edit("models/staging/stg_rides.sql", "where status <> 'cancelled'", "")
	p.Edit("seeds/raw_stations.csv", "Market Square", `"O'Neil, ""Square"""`)
	p.Write("models/fresh.sql", "select count(*) as n from {{ ref('rides') }}")

	impact := c.call(t, "dbt_impact", nil).mustSucceed()
	wantAmong(t, impact.ids("changed"), "model.bikeshare.stg_rides", "model.bikeshare.fresh", "seed.bikeshare.raw_stations")
	wantAmong(t, impact.ids("affected"), "model.bikeshare.rides", "exposure.bikeshare.operations_dashboard")
	wantPhrases(t, impact.field("command"), "dbtbox build --select ", "stg_rides+")

	diff := c.call(t, "dbt_diff", nil).mustSucceed()
	wantPhrases(t, diff.text, "\nrides: 56 → 60 rows; 4 added, 0 removed,", "Values changed: end_station_name (", "fresh: new, with 1 row(s)", `O'Neil, "Square"`)
	if strings.Contains(diff.text, "retyped") {
		t.Errorf("no edit changes a type:\n%s", diff.text)
	}

	shown := c.call(t, "dbt_show", args{"models": "fresh", "as_if_built": true}).mustSucceed()
	wantPhrases(t, shown.field("trusted"), "stg_plans", "raw_rides")
	if wantPhrases(t, shown.field("inlined"), "stg_rides"); shown.field("rows") != "[[60]]" {
		t.Errorf("show: %s", shown.raw)
	}
	tested := c.call(t, "dbt_test", args{"as_if_built": true}).mustFail("tests_failed", "assert_no_charge_without_a_ride")
	wantPhrases(t, tested.raw, `"failures":4`, fmt.Sprintf(`"counts":{"fail":1,"pass":%d}`, 15+strings.Count(p.Read("models/marts/_marts.yml"), "unit_tests:")))
	wantPhrases(t, tested.field("trusted"), "stg_plans")
}

func TestAnEditIsForeseenAndThenBuiltAsForeseen(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	p.commit()
	p.job("build").mustSucceed()
	database := p.Read(harness.ExampleDB)
	c := p.serve()
	checkAnEditIsForeseen(t, p, c)

	// After a commit, HEAD no longer tells what the tables were built from.
	p.commit()
	wantPhrases(t, c.call(t, "dbt_diff", args{"models": "rides", "markdown": true}).mustSucceed().text, "### `rides`: 56 → 60 rows")
	if p.Read(harness.ExampleDB) != database {
		t.Fatal("the database changed")
	}

	var impact struct{ Command string }
	c.call(t, "dbt_impact", args{"base": "HEAD~1"}).mustSucceed().decode(&impact)
	wantPhrases(t, p.job(strings.Fields(impact.Command)[1:]...).mustFail("tests_failed", "assert_no_charge_without_a_ride").raw, `"failures":4`)
	p.Write("models/broken.sql", "select * from {{ ref('nope') }}") // a build that can't begin costs no trust
	p.job("build").mustFail("dbt_error", "nope")
	p.Must(os.Remove(p.Path("models/broken.sql")))
	after := c.call(t, "dbt_diff", args{"models": "rides"}).mustSucceed()
	if wantPhrases(t, after.text, "rides: the same 60 row(s)"); !strings.Contains(after.field("trusted"), "stg_rides") {
		t.Errorf("what was just built is not trusted: %s", after.raw)
	}
}
