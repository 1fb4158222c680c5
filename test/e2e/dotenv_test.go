package e2e

import (
	"strings"
	"testing"
)

func TestAProjectsDotenvIsNeverPassedOverInSilence(t *testing.T) {
	t.Parallel()
	p := newOneModel(t, `prod: {type: duckdb, path: a.duckdb, schema: "{{ env_var('SCH', 'analytics') }}"}`)
	p.Write(".env", "SCH=dbt_me\nDAY=monday\n")

	for range 2 { // the second answer is cached
		r := p.job("ls").mustSucceed()
		warnings := strings.Join(r.Warnings, "\n")
		if !strings.Contains(warnings, ".env sets SCH") || !strings.Contains(warnings, "`--env-file .env --env DAY`") ||
			strings.Contains(r.raw, "dbt_me") || strings.Contains(r.raw, "monday") {
			t.Errorf("a warning is missing, or a value is shown: %s", r.raw)
		}
	}
	before := p.fingerprint()
	p.job("run").mustFail("denied", "SCH", "--env-file")
	p.mustBeUnchanged(before)

	flags := []string{"--env-file", p.Path(".env"), "--env", "DAY"}
	p.job(append(flags, "run")...).mustSucceed()
	if r := p.job(append(flags, "show", "--inline", "from dbt_me.one")...).mustSucceed(); !strings.Contains(r.raw, "monday") || len(r.Warnings) > 0 {
		t.Errorf("got %s", r.raw)
	}
}

func TestAVariableThatNarrowsABuildIsNeverDropped(t *testing.T) {
	t.Parallel()
	p := newOneModel(t, "prod: {type: duckdb, path: a.duckdb}")
	p.Write("seeds/days.csv", "day\nmonday\n")
	p.Env = append(p.Env, "DBT_EXCLUDE_RESOURCE_TYPES=seed")
	p.job("build").mustFail("denied", "--env DBT_EXCLUDE_RESOURCE_TYPES")
	if r := p.job("build", "--env", "DBT_EXCLUDE_RESOURCE_TYPES").mustSucceed(); r.field("results") == "" ||
		!strings.Contains(r.raw, "model.shop.one") || strings.Contains(r.raw, "seed.shop.days") {
		t.Errorf("got %s", r.raw)
	}
}
