package e2e

import (
	"strings"
	"testing"
)

func TestShow(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	p.Write("macros/noisy.sql", `{% macro noisy() %}{% do print("NOISE") %}{% do log("NOISE", info=true) %}1{% endmacro %}`)
	p.Write("seeds/unloaded.csv", "id,label\n1,it's\n2,\n")
	p.Write("data/outside_seeds.csv", "n\n42\n")
	before := p.fingerprint()
	c := p.serve()

	for _, tc := range []struct {
		name          string
		args          args
		columns, rows string
		truncated     bool
	}{
		{
			name: "exact values",
			args: args{"sql": `select 10 as a, '0005' as a, 9007199254740993 as big, 1.10::decimal(38,2) as d, null::int as n,
				'nan'::double as nan, '-inf'::double as inf, 0.1::float as f, date '2025-01-02' as day, 'infinity'::date as never,
				timestamptz '2025-01-02 03:04:05.5+00' as at, '2025-01-02 03:04:05.123456789'::timestamp_ns as ns, [1, null] as list;`},
			columns: `[{"name":"a","type":"INTEGER"},{"name":"a","type":"VARCHAR"},{"name":"big","type":"BIGINT"},{"name":"d","type":"DECIMAL(38,2)"},`,
			rows: `[[10,"0005","9007199254740993","1.10",null,"NaN","-Infinity",0.1,"2025-01-02","infinity",` +
				`"2025-01-02T03:04:05.5+00:00","2025-01-02T03:04:05.123456789",[1,null]]]`,
		},
		{
			name:    "no rows, and a trailing comment",
			args:    args{"sql": "select ride_id::int as ride_id from {{ ref('rides') }} where false -- none"},
			columns: `[{"name":"ride_id","type":"INTEGER"}]`, rows: `[]`,
		},
		{
			name: "SQL in models, with its own limit, alarming words and noise",
			args: args{
				"models": "select {{ noisy() }} + {{ var('n') }} as credit_limit, 'failed' from range(9) t(i), (select 'delete' as kind) where kind = 'delete' limit 2",
				"vars":   "n: 4", "output": "json", "project_dir": ".", "profiles_dir": p.Dir,
			},
			rows: `[[5,"failed"],[5,"failed"]]`,
		},
		{name: "a model, capped", args: args{"models": "stg_plans", "limit": 0}, columns: `[{"name":"plan_id"`, rows: `[]`, truncated: true},
		{name: "a seed that is not loaded", args: args{"models": []string{"unloaded"}}, rows: `[[1,"it's"],[2,null]]`},
		{name: "a CSV file of the project", args: args{"sql": "from 'data/outside_seeds.csv'"}, rows: `[[42]]`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := c.call(t, "dbt_show", tc.args).mustSucceed()
			if r.field("rows") != tc.rows || !strings.HasPrefix(r.field("columns"), tc.columns) || (r.field("truncated") == "true") != tc.truncated {
				t.Errorf("got %s\nwant rows %s", r.raw, tc.rows)
			}
			if strings.Contains(r.raw+r.text, "NOISE") {
				t.Errorf("what the macro printed is in the result: %s", r.raw)
			}
		})
	}

	wide := c.call(t, "dbt_show", args{"sql": "select repeat('é', 100000) from range(1000)", "limit": 1000}).mustSucceed()
	if len(wide.raw) > 48<<10 || wide.field("truncated") != "true" {
		t.Errorf("a wide result has %d bytes, and truncated is %s", len(wide.raw), wide.field("truncated"))
	}
	if len(c.progress) == 0 {
		t.Error("no progress was notified")
	}
	p.mustBeUnchanged(before)
}

func TestALargeSortSpillsUntilScratchSpaceIsFull(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	p.Edit("profiles.yml", "type: duckdb", "type: duckdb\n      config_options: {memory_limit: 60MB, threads: 1}")
	const sort = "select max(n) from (select row_number() over (order by md5(i::varchar)) as n from range(2000000) t(i))"
	if rows := p.job("show", "--inline", sort).mustSucceed().field("rows"); rows != "[[2000000]]" {
		t.Errorf("rows = %s", rows)
	}
	p.Env = []string{"DBTBOX_LIMITS_SCRATCH=4MiB"}
	p.job("show", "--inline", sort).mustFail("limit_exceeded", "limits.scratch")
}
