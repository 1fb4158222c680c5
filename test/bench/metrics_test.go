package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// BenchmarkMetrics measures a query of the example's metrics beside `mf query`, and what a
// semantic layer adds to a preview.
func BenchmarkMetrics(b *testing.B) {
	withMetrics := func() *checkout {
		c := example.checkOut(b, nil)
		c.Must(os.CopyFS(c.Path(harness.ExampleMetrics), os.DirFS(harness.InRepository("examples/bikeshare/"+harness.ExampleMetrics))))
		return c
	}
	ours, theirs, without := withMetrics(), withMetrics(), example.checkOut(b, nil)
	theirs.MustRun(theirs.MetricFlow("dbt", "build"))
	theirs.share(ours, without)

	servers := [2]*server{ours.dbtbox(), without.dbtbox()}
	figures.note("First query of metrics of a new server, example", "%s", short(servers[0].call("dbt_query_metrics", args{"metrics": "revenue"}, "158")))
	servers[1].show(0)
	g := figures.group("Metrics, example on DuckDB")
	for _, q := range []struct{ name, metrics, groups, answer string }{
		{"one metric by month", "revenue", "metric_time__month", "158"},
		{"a sum and a ratio, with a join", "revenue,long_ride_share", "metric_time__month,station__district", "Harbour"},
	} {
		// Each sample has a new condition, which keeps every row.
		where := func(i int) string { return fmt.Sprintf("{{ Dimension('ride__plan_name') }} <> 'plan %d'", i) }
		query := func(i int) time.Duration {
			return servers[0].call("dbt_query_metrics", args{"metrics": q.metrics, "group_by": q.groups, "where": where(i)}, q.answer)
		}
		servers[0].rest()
		mf := repeat(*slowSamples, 0, func(i int) time.Duration {
			return timed(func() {
				cmd := theirs.MetricFlow("mf", "query", "--metrics", q.metrics, "--group-by", q.groups, "--where", where(i))
				if out := theirs.MustRun(cmd); !strings.Contains(out, q.answer) {
					b.Fatalf("want %q in:\n%s", q.answer, out)
				}
			})
		})
		g.compare(q.name+", warm server", "mf query", repeat(*samples, *gap, query), mf)
		servers[0].rest()
		g.compareMeans("the same, 10 back to back (mean)", "mf query", repeat(10, 0, query), mf)
	}
	servers[0].rest()
	with, plain := inTurn(*samples, *gap, func(who, i int) time.Duration { return servers[who].show(100 + i) })
	g.compare("show, in a project with metrics", "the same without", with, plain)
}
