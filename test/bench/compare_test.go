package bench

import (
	"os"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

const largeModels = 2000

// BenchmarkCompare runs the contestants one after another, so that each has the machine to itself.
func BenchmarkCompare(b *testing.B) {
	for _, s := range []subject{example, generated(largeModels)} {
		b.Run("DuckDB/"+s.name, func(b *testing.B) { compareOnDuckDB(b, figures.group("DuckDB, "+s.name), s) })
	}
	for _, s := range []subject{example, generated(largeModels)} {
		b.Run("Postgres/"+s.name, func(b *testing.B) { compareOnPostgres(b, figures.group("Postgres, "+s.name), s) })
	}
}

func compareOnDuckDB(b *testing.B, g *group, s subject) {
	ours, theirs, warm := s.checkOut(b, nil), s.checkOut(b, nil), s.checkOut(b, nil)
	ours.build(theirs, warm)
	us, them, dbt2 := measureDbtbox(ours), measureDbtMCP(theirs), measureDBT2(ours)

	g.compare("show", "dbt 2.0", us.show, dbt2.again)
	g.compare("show", "dbt 2.0, new SQL", us.show, dbt2.fresh)
	g.compare("eight shows at once", "dbt 2.0", us.burst, dbt2.burst)
	g.compare("a command, beside a server", "dbt 2.0", us.handed, dbt2.again)
	g.compare("a command, no server", "dbt 2.0", us.cli, dbt2.again)
	g.compareMeans("30 calls back to back (mean)", "dbt 2.0", us.dry, dbt2.again)
	g.compare("first call, empty caches", "dbt 2.0", us.cold, dbt2.cold)

	g.compare("show", "dbt-mcp", us.show, them.show)
	g.compare("compile one model", "dbt-mcp", us.compile, them.compile)
	g.compare("repeated ls", "dbt-mcp", us.ls, them.ls)
	g.compare("first call after an edit", "dbt-mcp", us.edit, them.edit)
	// dbt-mcp starts dbt for each call, so a pause changes nothing for it.
	g.compareMeans("30 calls back to back (mean)", "dbt-mcp", us.dry, them.show)
	g.compare("first call, empty caches", "dbt-mcp", us.cold, them.cold)
	g.compare("a command, no server", "dbt", us.cli, them.cli)

	server := warm.dbtCoreMCP()
	query := func(i int) time.Duration {
		sql, answer := warm.query(i)
		return server.call("query_database", args{"sql": sql}, answer)
	}
	query(*samples)
	g.compare("show", "dbt-core-mcp", us.show, repeat(*slowSamples, *gap, query))
}

// compareOnPostgres has only a preview, since the other cases don't depend on the warehouse.
func compareOnPostgres(b *testing.B, g *group, s subject) {
	db := pgtest.New(b)
	ours, theirs := s.checkOut(b, db), s.checkOut(b, db)
	ours.build()
	server := ours.dbtbox()
	server.show(0)
	server.rest()
	us := repeat(*samples, *gap, func(i int) time.Duration { return server.show(1 + i) })
	server.close()

	peer := theirs.dbtMCP()
	peer.peerShow(0)
	g.compare("show", "dbt-mcp", us, repeat(*slowSamples, 0, peer.peerShow))
}

type measured struct{ cold, show, compile, ls, edit, dry, burst, handed, cli timings }

func measureDbtbox(c *checkout) (m measured) {
	m.cold = repeat(*samples, 0, func(i int) time.Duration { return c.firstCall(i) })
	server := c.dbtbox()
	server.rest()
	m.show = repeat(*samples, *gap, func(i int) time.Duration { return server.show(100 + i) })
	m.handed = repeat(*samples, *gap, c.showByCLI)
	m.compile = repeat(*samples, *gap, func(int) time.Duration { return server.compile("select") })
	server.ls(0)
	server.rest()
	m.ls = repeat(10**samples, 0, server.ls)
	m.dry = server.backToBack() // before any burst has grown the pool
	m.burst = repeat(*samples, 0, func(i int) time.Duration {
		server.rest()
		return server.burst(1000 + i*burstSize)
	})
	if c.models > 0 {
		figures.note(c.name+": peak memory of dbtbox's process, through the calls above", "%.0f MB", server.peakMB())
	}
	server.close()

	server = c.dbtbox()
	server.rest()
	m.edit = repeat(*samples, 2**gap, func(int) time.Duration { return server.compile(c.edit()) })
	server.close()

	c.showByCLI(0) // as for dbt, the last edit has been parsed
	m.cli = repeat(*samples, 0, c.showByCLI)
	return m
}

func measureDbtMCP(c *checkout) (m measured) {
	server := c.dbtMCP()
	defer server.close()
	compile := func(want string) time.Duration { return server.call("compile", args{"node_selection": c.model}, want) }

	m.cold = repeat(*slowSamples, 0, func(i int) time.Duration {
		c.Must(os.RemoveAll(c.Path("target")))
		return server.peerShow(i)
	})
	m.show = repeat(*slowSamples, 0, server.peerShow)
	m.compile = repeat(*slowSamples, 0, func(int) time.Duration { return compile("select") })
	m.ls = repeat(*slowSamples, 0, func(int) time.Duration { return server.call("list", args{"resource_type": []string{"model"}}, c.model) })
	m.edit = repeat(*slowSamples, 0, func(int) time.Duration { return compile(c.edit()) })
	m.cli = repeat(*slowSamples, 0, func(i int) time.Duration {
		sql, _ := c.query(i)
		return timed(func() { c.MustRun(c.peer("dbt", "show", "--inline", sql)) })
	})
	return m
}
