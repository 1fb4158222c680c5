package bench

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

const burstSize = 8

var (
	// leanFlags turn off all that a preview doesn't need.
	leanFlags = []string{"--no-write-json", "--static-analysis=off", "--log-level-file=off"}
	// fastestFlags reuse the last parse too. The last inline query is part of that, so with them dbt 2.0
	// answers a new query with the old one's rows, and can only be timed on one that it has seen.
	fastestFlags = append([]string{"--partial-parse", "--partial-load"}, leanFlags...)
)

// dbt2 runs a preview by dbt 2.0, in a network namespace with no way out. It may be called from any goroutine.
func (c *checkout) dbt2(n int, flags []string) {
	sql, answer := c.query(n)
	peers := harness.InRepository(".tools/peers")
	cmd := c.Program("unshare", slices.Concat(
		[]string{"--map-current-user", "--net", peers + "/dbt2/bin/dbt-core-experimental-parser", "show", "--inline", sql}, flags)...)
	cmd.Env = append(cmd.Env, "ADBC_DRIVER_PATH="+harness.InRepository(".tools/libduckdb"), "DBT_DISABLE_VERSION_CHECK=1")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), answer) {
		c.b.Errorf("dbt 2.0: %v: want %q in:\n%.2000s", err, answer, out)
	}
}

type measuredDBT2 struct{ cold, again, fresh, burst timings }

// measureDBT2 gives each core a copy of its own, since dbt 2.0 locks DuckDB's file even to read it.
func measureDBT2(built *checkout) (m measuredDBT2) {
	copies := make([]*checkout, min(burstSize, runtime.NumCPU()))
	for i := range copies {
		copies[i] = built.checkOut(built.b, nil)
		built.share(copies[i])
		copies[i].dbt2(0, fastestFlags)
	}
	c := copies[0]
	m.again = repeat(*samples, 0, func(int) time.Duration { return timed(func() { c.dbt2(0, fastestFlags) }) })
	m.burst = repeat(*slowSamples, 0, func(int) time.Duration {
		return atOnce(len(copies), func(core int) {
			for i := core; i < burstSize; i += len(copies) {
				copies[core].dbt2(0, fastestFlags)
			}
		})
	})
	m.fresh = repeat(*slowSamples, 0, func(i int) time.Duration { return timed(func() { c.dbt2(1+i, leanFlags) }) })
	m.cold = repeat(*slowSamples, 0, func(int) time.Duration {
		c.Must(os.RemoveAll(c.Path("target")))
		return timed(func() { c.dbt2(0, leanFlags) })
	})
	return m
}

// atOnce returns the time until the last of n pieces of work has ended.
func atOnce(n int, work func(i int)) time.Duration {
	return timed(func() {
		var all sync.WaitGroup
		for i := range n {
			all.Go(func() { work(i) })
		}
		all.Wait()
	})
}
