package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLsPagesALargeProject(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	yaml := "models:\n"
	for i := range 60 {
		p.Write(fmt.Sprintf("models/many/m%d.sql", i), "select 1 as a, 2 as b")
		yaml += fmt.Sprintf("  - {name: m%d, columns: [{name: a, data_tests: [unique, not_null]}, {name: b, data_tests: [unique]}]}\n", i)
	}
	p.Write("models/many/many.yml", yaml)
	c := p.serve()

	var all []string
	for cursor, pages := "", 0; pages == 0 || cursor != ""; pages++ {
		r := c.call(t, "dbt_ls", args{"cursor": cursor, "output_format": "json", "selector": nil}).mustSucceed()
		if all = append(all, r.ids("nodes")...); r.Cached != (pages > 0) || r.field("total") != "272" || len(r.ids("nodes")) > 200 {
			t.Fatalf("page %d: %.300s", pages, r.raw)
		}
		cursor = strings.Trim(r.field("next_cursor"), `"`)
	}
	if len(slices.Compact(all)) != 272 {
		t.Errorf("the pages have %d nodes", len(all))
	}
	c.call(t, "dbt_ls", args{"cursor": "stale-200"}).mustFail("invalid_params", "cursor")
	c.call(t, "dbt_ls", args{"models": "+ridez"}).mustFail("no_match", "rides")
	c.call(t, "dbt_ls", args{"selector": "rides"}).mustFail("invalid_params", "`models`", "finance")
}

func TestEachReadOnlyToolAnswers(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.Write("tests/few_rides.sql", "select ride_id, fare from {{ ref('rides') }} where ride_id <= 2 order by 1")
	p.Write("models/staging/stg_env.sql", "select '{{ env_var('SHOWN') }}-{{ env_var('WITHHELD', 'default') }}' as v")
	p.Env = []string{"SHOWN=shown", "WITHHELD=withheld"}
	c := p.serve("--env", "SHOWN")

	if r := c.call(t, "dbt_parse", nil).mustSucceed(); !strings.Contains(r.field("counts"), `"model":8`) {
		t.Errorf("parse: %s", r.raw)
	}
	compiled := c.call(t, "dbt_compile", args{"models": "tag:staging"}).mustSucceed()
	if !strings.Contains(compiled.text, "'shown-default'") || !strings.Contains(compiled.text, `"main"."raw_rides"`) || !strings.Contains(compiled.text, "--env WITHHELD") {
		t.Errorf("compile: %s", compiled.text)
	}
	tested := c.call(t, "dbt_test", nil).mustFail("tests_failed", "few_rides")
	for _, want := range []string{`"failures":2`, `"sample":[{"fare":"0.00","ride_id":1},`, `"pass":17`, "unit_test.bikeshare"} {
		if !strings.Contains(tested.raw, want) {
			t.Errorf("test lacks %s: %s", want, tested.raw)
		}
	}
	if r := c.call(t, "dbt_freshness", nil).mustSucceed(); r.field("counts") != `{"pass":3}` || !strings.Contains(r.raw, "max_loaded_at") {
		t.Errorf("freshness: %s", r.raw)
	}
	if r := c.call(t, "dbt_debug", nil).mustSucceed(); !strings.Contains(r.field("connection"), `"ok":true`) || !strings.Contains(r.field("enforcement"), "read-only mount") {
		t.Errorf("debug: %s", r.raw)
	}
	c.call(t, "dbt_test", args{"models": "stg_env"}).mustFail("no_match")
}

func TestErrorsNameTheirFileAndLine(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	c := p.serve()
	c.call(t, "dbt_parse", nil).mustSucceed()
	for _, tc := range []struct {
		file, content, phrase string
		line                  int
	}{
		{"models/staging/stg_plans.sql", "select 1\n\n{% if %}", byDBT("Expected an expression", "syntax error"), 3},
		{"models/staging/stg_plans.sql", "select * from {{ ref('nowhere') }}", "nowhere", byDBT(0, 1)},
		{"models/staging/_staging.yml", "models:\n  - name: a\n   bad: indent", byDBT("Syntax error", "YAML error"), 3},
		{"dbt_project.yml", "name: bikeshare\n\tprofile: tabbed", "dbt_project.yml", 2},
	} {
		was := p.Read(tc.file)
		p.Write(tc.file, tc.content)
		r := c.call(t, "dbt_parse", nil).mustFail("dbt_error", tc.phrase)
		if r.Error.File != tc.file || r.Error.Line != tc.line || strings.Contains(r.raw, p.Root) || strings.Contains(r.raw, "/box/") {
			t.Errorf("want %s:%d, got %s", tc.file, tc.line, r.raw)
		}
		p.Write(tc.file, was)
	}
}

func TestAProjectThatNeedsAnotherDBTIsToldWhichSettingToChange(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.Write("dbt_project.yml", p.Read("dbt_project.yml")+"require-dbt-version: "+byDBT(`">=2.0.0"`, `[">=1.0.0", "<2.0.0"]`))
	wantPhrases(t, p.job("parse").mustFail("dbt_error", "2.0.0").Error.Hint, "image.dbt_version")
	p.job("parse", "--no-version-check").mustSucceed()
}
