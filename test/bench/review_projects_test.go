package bench

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

var reviewedExample = reviewed{
	subject: example,
	place:   "status <> 'cancelled'",
	change:  " and id > %d",
	inputs:  "raw_rides", // a source in the target's own schema, so it can't be deferred
	layOut: func(c *checkout) {
		c.Must(os.CopyFS(c.Dir, os.DirFS(harness.InRepository("examples/bikeshare"))))
		c.Must(os.RemoveAll(c.Path(harness.ExampleMetrics)))
	},
}

var reviewedAds = reviewed{
	subject: subject{
		name: "Fivetran's ad_reporting", profile: "integration_tests",
		model: "stg_google_ads__campaign_stats", file: "models/staging/stg_google_ads__campaign_stats.sql",
	},
	place:  "coalesce(clicks, 0)",
	change: " + %d",
	layOut: layOutAds,
}

// adsSchema is where ad_reporting's integration tests look for their sources.
const adsSchema = "ad_reporting_integration_tests_9"

// layOutAds makes a project of ad_reporting and eight of its eleven platforms, with the variables
// of its integration tests, whose seeds it loads as the sources. The package that is edited,
// google_ads, is the root, as git must see the edit. The packages don't know DuckDB, so it
// adds one macro, and has one model quote text as on Postgres.
func layOutAds(c *checkout) {
	public := func(path string) string { return filepath.Join(*publicDir, path) }
	c.Must(os.CopyFS(c.Dir, os.DirFS(public("google_ads"))))
	packages := "packages:\n" // dbt only counts them
	for _, name := range []string{
		"ad_reporting", "amazon_ads", "apple_search_ads", "facebook_ads", "linkedin", "microsoft_ads",
		"pinterest", "tiktok_ads", "fivetran_utils", "dbt_utils",
	} {
		c.Must(os.CopyFS(c.Path("dbt_packages/"+name), os.DirFS(public(name))))
		packages += fmt.Sprintf("  - {package: pinned/%s, version: 1.0.0}\n", name)
	}
	c.Must(os.RemoveAll(c.Path("integration_tests")))
	c.Write("packages.yml", packages)
	c.Write("macros/duckdb.sql", `{% macro duckdb__get_url_tags_query() %}
fields as (
    select source_relation, _fivetran_id, creative_id, tag->>'key' as key, tag->>'value' as value, tag->>'type' as type
    from (select *, unnest(try_cast(url_tags as json[])) as tag from required_fields)
)
{% endmacro %}`)
	const countries = "dbt_packages/ad_reporting/models/intermediate/utils/int_ad_reporting__country_mapping.sql"
	c.Write(countries, strings.ReplaceAll(c.Read(countries), `!= "postgres"`, `!= "duckdb"`))

	var project, tests map[string]any
	c.Must(yaml.Unmarshal([]byte(c.Read("dbt_project.yml")), &project))
	c.Must(yaml.Unmarshal([]byte(c.Read(public("ad_reporting/integration_tests/dbt_project.yml"))), &tests))
	vars, testVars := project["vars"].(map[string]any), tests["vars"].(map[string]any)
	maps.Copy(testVars["google_ads"].(map[string]any), vars["google_ads"].(map[string]any))
	maps.Copy(vars, testVars)
	for _, absent := range []string{"reddit_ads", "snapchat_ads", "twitter_ads"} {
		vars["ad_reporting__"+absent+"_enabled"] = false
	}
	for _, area := range []string{"country", "region"} { // they call to_date, which DuckDB lacks
		vars["linkedin_ads__using_monthly_ad_analytics_by_member_"+area] = false
	}
	project["profile"], project["flags"] = c.profile, tests["flags"]
	merged, err := yaml.Marshal(project)
	c.Must(err)
	c.Write("dbt_project.yml", string(merged))

	loader := filepath.Join(c.Root, "loader")
	c.Must(os.CopyFS(loader, os.DirFS(public("ad_reporting/integration_tests"))))
	for _, unused := range []string{"packages.yml", "tests"} {
		c.Must(os.RemoveAll(filepath.Join(loader, unused)))
	}
	c.plainDbt("seed", "--project-dir", loader, "--target", adsSchema)
}

// setUp lays the project out, with nothing built. Each target has its own schema in one DuckDB file.
func (r reviewed) setUp(b *testing.B) *checkout {
	c := &checkout{subject: r.subject, Project: harness.NewProject(b, nil), b: b}
	c.Env = []string{"DBT_PROFILES_DIR=" + c.Root, "DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false"}
	profiles := r.profile + ":\n  target: dev\n  outputs:\n"
	for _, target := range []string{"dev", "prod", "base", "branch", adsSchema} {
		profiles += fmt.Sprintf("    %s: {type: duckdb, path: %q, schema: %[1]s, threads: 4}\n", target, c.Path("../warehouse.duckdb"))
	}
	c.Write("../profiles.yml", profiles)
	r.layOut(c)
	return c
}

// checkOut commits the project on main, builds production, and switches to a branch.
func (r reviewed) checkOut(b *testing.B) *checkout {
	c := r.setUp(b)
	c.Write(".gitignore", "/dbt_packages/\n/logs/\n/target/\n")
	git := func(args ...string) {
		c.MustRun(c.Program("git", append([]string{"-c", "user.name=bench", "-c", "user.email=bench@example.com"}, args...)...))
	}
	git("init", "--initial-branch", "main")
	git("add", ".")
	git("commit", "--message", "Base")
	git("switch", "--create", "edit")
	c.plainDbt("build", "--target", "prod", "--target-path", c.Path("../prod"))
	return c
}
