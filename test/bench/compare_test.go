package bench

import (
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

const largeModels = 2000

func BenchmarkCompare(b *testing.B) {
	for _, warehouse := range []string{"DuckDB", "Postgres"} {
		for _, s := range []subject{example, generated(largeModels)} {
			b.Run(warehouse+"/"+s.name, func(b *testing.B) {
				var db *pgtest.DB
				if warehouse == "Postgres" {
					db = pgtest.New(b)
				}
				compare(b, figures.group(warehouse+", "+s.name), s, db)
			})
		}
	}
}

// compare runs the contestants one after another, so that each has the machine to itself.
func compare(b *testing.B, g *group, s subject, db *pgtest.DB) {
	ours, theirs, warm := s.checkOut(b, db), s.checkOut(b, db), s.checkOut(b, db)
	ours.build(theirs, warm)
	us := measureDbtbox(ours)
	them := measureDbtMCP(theirs)

	g.compare("show, new SQL", "dbt-mcp", us.show, them.show)
	g.compare("compile one model", "dbt-mcp", us.compile, them.compile)
	g.compare("repeated ls", "dbt-mcp", us.ls, them.ls)
	g.compare("first call after an edit", "dbt-mcp", us.edit, them.edit)
	// dbt-mcp starts dbt for each call, so a pause changes nothing for it.
	g.compareMeans("30 calls back to back (mean)", "dbt-mcp", us.dry, them.show)
	g.compare("one CLI job, no server", "dbt", us.cli, them.cli)
	g.compare("first call, empty caches", "dbt-mcp", us.cold, them.cold)

	if db == nil {
		server := warm.dbtCoreMCP()
		query := func(i int) time.Duration {
			sql, answer := warm.query(i)
			return server.call("query_database", args{"sql": sql}, answer)
		}
		query(*samples)
		g.compare("show, new SQL", "dbt-core-mcp", us.show, repeat(*slowSamples, *gap, query))
	}
}

type measured struct{ cold, show, compile, ls, edit, dry, cli timings }

func measureDbtbox(c *checkout) (m measured) {
	server := c.dbtbox()
	m.cold = timings{server.show(0)}
	m.show = repeat(*samples, *gap, func(i int) time.Duration { return server.show(100 + i) })
	m.compile = repeat(*samples/2, *gap, func(int) time.Duration { return server.compile("select") })
	server.ls(0)
	time.Sleep(*gap)
	m.ls = repeat(10**samples, 0, server.ls)
	m.dry = server.backToBack()
	time.Sleep(2 * *gap)
	m.edit = repeat(*samples/2, 2**gap, func(int) time.Duration { return server.compile(c.edit()) })
	if c.models > 0 {
		figures.note("Peak memory of dbtbox's process, "+c.b.Name()[len("BenchmarkCompare/"):], "%.0f MB", server.peakMB())
	}
	server.close()

	c.showByCLI(0) // as for dbt, the last edit has been parsed
	m.cli = repeat(*slowSamples, 0, c.showByCLI)
	return m
}

func measureDbtMCP(c *checkout) (m measured) {
	server := c.dbtMCP()
	defer server.close()
	show := func(i int) time.Duration {
		sql, answer := c.query(i)
		return server.call("show", args{"sql_query": sql}, answer)
	}
	compile := func(want string) time.Duration { return server.call("compile", args{"node_selection": c.model}, want) }

	m.cold = timings{show(0)}
	m.show = repeat(*slowSamples, 0, show)
	m.compile = repeat(*slowSamples, 0, func(int) time.Duration { return compile("select") })
	m.ls = repeat(*slowSamples, 0, func(int) time.Duration { return server.call("list", args{"resource_type": []string{"model"}}, c.model) })
	m.edit = repeat(*slowSamples, 0, func(int) time.Duration { return compile(c.edit()) })
	m.cli = repeat(*slowSamples, 0, func(i int) time.Duration {
		sql, _ := c.query(i)
		return timed(func() { c.MustRun(c.peer("dbt", "show", "--inline", sql)) })
	})
	return m
}
