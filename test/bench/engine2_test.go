package bench

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// dbt2Build is the one that peers.sh installs, so that both sides run the same program.
const dbt2Build = "2.0.0a4"

// BenchmarkOnDBT2 measures dbtbox with dbt 2.0 as its engine, beside plain dbt 2.0.
func BenchmarkOnDBT2(b *testing.B) {
	for _, s := range []subject{example, generated(largeModels)} {
		b.Run(s.name, func(b *testing.B) {
			c := s.checkOut(b, nil)
			c.Env = append(c.Env, "DBTBOX_IMAGE_DBT_VERSION="+dbt2Build)
			c.MustRun(c.Command("image", "build"))
			c.build()
			g, plain := figures.group("On dbt 2.0, "+s.name), measureDBT2(c)

			server := c.dbtbox()
			server.show(0)
			server.rest()
			refs := repeat(*samples, *gap, func(i int) time.Duration { return server.show(1 + i) })
			rendered := repeat(*samples, *gap, func(i int) time.Duration {
				sql, answer := c.query(100 + i)
				return server.call("dbt_show", args{"sql": fmt.Sprintf("{%% set n = %d %%}%s", i, sql)}, answer)
			})
			edit := repeat(*slowSamples, 2**gap, func(int) time.Duration { return server.compile(c.edit()) })
			server.close()
			g.compare("show, only refs", "dbt 2.0", refs, plain.again)
			g.compare("show, other Jinja", "dbt 2.0", rendered, plain.again)
			g.compare("show, other Jinja", "dbt 2.0, new SQL", rendered, plain.fresh)
			g.compare("first call after an edit", "dbt 2.0, new SQL", edit, plain.fresh)

			c.showByCLI(0)
			g.compare("a command, no server", "dbt 2.0", repeat(*samples, 0, c.showByCLI), plain.again)
			g.compare("a command, empty caches", "dbt 2.0", repeat(*slowSamples, 0, func(i int) time.Duration {
				c.Must(os.RemoveAll(c.State))
				return c.showByCLI(i)
			}), plain.cold)
		})
	}
}
