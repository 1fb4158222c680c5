package e2e

import (
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// The worker's tests have the breadth, on DuckDB. This has the way through a container and the gateway.
func TestMetricsAndProfilesOnPostgres(t *testing.T) {
	t.Parallel()
	p := &project{harness.NewExampleWithMetrics(t), t}
	p.onPostgres("bikeshare")
	p.commit()
	c := p.serve()
	query := func(arguments args) result {
		arguments["as_if_built"] = true
		return c.call(t, "dbt_query_metrics", arguments)
	}

	wantPhrases(t, c.call(t, "dbt_metrics", args{"metrics": "long_ride_share"}).mustSucceed().text, "count(ride_id) from rides", "station__district")
	byDay := query(args{"metrics": "revenue,ride_count,long_ride_share,revenue_change", "group_by": "metric_time", "start_time": "2025-06-08", "end_time": "2025-06-08"})
	wantPhrases(t, byDay.mustSucceed().field("rows"), `[["2025-06-08T00:00:00`, `"20.15",8,null,"7.85"]]`)
	query(args{"metrics": "revenue", "where": "pg_read_file('postgresql.conf') <> ''"}).mustFail("dbt_error", "pg_read_file")

	profiled := c.call(t, "dbt_profile", args{"node": "rides", "as_if_built": true}).mustSucceed()
	wantPhrases(t, profiled.text, "56 row(s)", "annual\tsingle\tsingle (31), day_pass (15), annual (10)", "false (47), true (9)", "0.00\t11.65")

	p.Edit(harness.ExampleMetrics+"/_metrics.yml", "expr: fare}", "expr: fare * 2}")
	wantPhrases(t, c.call(t, "dbt_review", nil).mustSucceed().text, "changes_data: 2 metrics move", "revenue: 158.00 → 316.00")
}
