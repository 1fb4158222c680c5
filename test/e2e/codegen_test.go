package e2e

import (
	"strings"
	"testing"
)

var draftedProject = map[string]string{
	"dbt_project.yml":      "name: shop\nprofile: shop\n",
	"profiles.yml":         "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
	"seeds/raw_fees.csv":   "id,fee,unread\n1,2,3\n",
	"models/docs.md":       "{% docs key %}The key.{% enddocs %}",
	"models/people_v1.sql": `select 1 as id, 2 as "on", 3 as unread`,
	"models/people_v2.sql": "select 1 as id",
	"models/passing.sql":   `{{ config(materialized='ephemeral') }} select 1 as id, 2 as {% raw %}"{{ it's }}"{% endraw %}, 3 as unread`,
	"models/unbuilt.sql":   "select 1 as id, 2 as unread",
	"models/totals_v1.sql": `{{ config(materialized='incremental') }}
		with people as (select * from {{ ref('people', v=1) }})
		select people.id as person, "on", fee * {% raw %}"{{ it's }}"{% endraw %} as total
		from people join {{ ref('passing') }} using (id) join {{ source('raw', 'fees') }} using (id) join {{ ref('unbuilt') }} using (id)
		{% if is_incremental() %} where id >= (select max(person) from {{ this }}) {% endif %}`,
	"models/totals_v2.sql": "select 1 as other",
	"models/schema.yml": `
sources: [{name: raw, schema: main, tables: [{name: fees, identifier: raw_fees, columns: [{name: fee, description: A fee.}]}]}]
models:
  - {name: people, columns: [{name: "on", description: "{{ doc('key') }}"}], versions: [{v: 1}, {v: 2}]}
  - {name: totals, versions: [{v: 1}, {v: 2}]}`,
}

func TestDBTRunsADraftedUnitTestOnceItIsFilledIn(t *testing.T) {
	t.Parallel()
	p := newProject(t, draftedProject)
	p.job("build", "--select", "raw_fees people").mustSucceed()
	c := p.serve()
	var draft struct{ Text, Path string }

	c.call(t, "dbt_codegen", args{"kind": "model_yaml", "node": "model.shop.totals.v1"}).mustSucceed().decode(&draft)
	wantPhrases(t, draft.Text, `description: "{{ doc('key') }}"`)
	if strings.Contains(draft.Text, "A fee.") {
		t.Errorf("a computed column took its input's description:\n%s", draft.Text)
	}

	c.call(t, "dbt_codegen", args{"kind": "unit_test", "node": "model.shop.totals.v1"}).mustSucceed().decode(&draft)
	t.Logf("%s:\n%s", draft.Path, draft.Text)
	wantPhrases(t, draft.Text, "fee: null # INTEGER", "is_incremental: true", "input: this")
	if strings.Contains(draft.Text, "unread") {
		t.Error("the draft has a column that the model doesn't read")
	}
	p.Write(draft.Path, strings.NewReplacer("total: null", "total: 9", "null", "3").Replace(draft.Text))
	var result struct{ Counts map[string]int }
	tested := c.call(t, "dbt_test", args{"models": "totals"}).mustSucceed()
	tested.decode(&result)
	if result.Counts["pass"] != 2 {
		t.Errorf("want two tests to pass, got %v", tested)
	}
}
