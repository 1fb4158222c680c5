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

	// Each sample has a new condition, which keeps every row.
	const groups, answer = "metric_time__month,station__district", "Harbour"
	where := func(i int) string { return fmt.Sprintf("{{ Dimension('ride__plan_name') }} <> 'plan %d'", i) }
	mf := repeat(*slowSamples, 0, func(i int) time.Duration {
		return timed(func() {
			cmd := theirs.MetricFlow("mf", "query", "--metrics", "revenue,long_ride_share", "--group-by", groups, "--where", where(i))
			if out := theirs.MustRun(cmd); !strings.Contains(out, answer) {
				b.Fatalf("want %q in:\n%s", answer, out)
			}
		})
	})

	servers := [2]*server{ours.dbtbox(), without.dbtbox()}
	query := func(i int) time.Duration {
		return servers[0].call("dbt_query_metrics", args{"metrics": "revenue,long_ride_share", "group_by": groups, "where": where(i)}, answer)
	}
	figures.note("First query of metrics of a new server, example", "%s", short(query(0)))
	servers[1].show(0)
	servers[0].rest()
	g := figures.group("Metrics, example on DuckDB")
	g.compare("query two metrics, warm server", "mf query", repeat(*samples, *gap, query), mf)
	servers[0].rest()
	g.compareMeans("10 queries back to back (mean)", "mf query", repeat(10, 0, query), mf)
	servers[0].rest()
	with, plain := inTurn(*samples, *gap, func(who, i int) time.Duration { return servers[who].show(100 + i) })
	g.compare("show, in a project with metrics", "the same without", with, plain)
}
