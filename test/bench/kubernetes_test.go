//go:build kubernetes

package bench

import (
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/sandbox/pgtest"
)

// BenchmarkKubernetes asks two servers in turn, on one database. One runs its jobs in pods.
func BenchmarkKubernetes(b *testing.B) {
	for _, subject := range []subject{example, generated(2000)} {
		db := pgtest.New(b)
		pods, containers := subject.checkOut(b, db), subject.checkOut(b, db)
		pods.Env = append(pods.Env, "DBTBOX_ENGINE_KIND=kubernetes")
		containers.build()
		servers := [2]*server{pods.dbtbox(), containers.dbtbox()}
		preview := func(who, i int) time.Duration { return servers[who].show(i) }
		inTurn(1, 0, preview)

		g := figures.group("Postgres, " + subject.name + ", in pods")
		compare := func(name string, n int, sample func(who, i int) time.Duration) {
			us, them := inTurn(n, 0, func(who, i int) time.Duration {
				servers[who].rest()
				return sample(who, i)
			})
			g.compare(name, "Docker", us, them)
		}
		compare("show, new SQL", 2**samples, preview)
		compare("show, 1,000 rows", *samples, func(who, _ int) time.Duration {
			return servers[who].call("dbt_show", args{"sql": thousandRows, "limit": 1000}, "row 1000")
		})
		compare("compile, just after an edit", *slowSamples, func(who, _ int) time.Duration { return servers[who].compile(servers[who].c.edit()) })

		for who, engine := range []string{"pods", "Docker"} {
			jobs, took, cpu := servers[who].underLoad()
			figures.note(subject.name+", "+engine+", four clients without a pause: jobs a second; the server's CPU for each; its peak memory", "%.2f; %s; %.0f MB",
				float64(jobs)/took.Seconds(), short(cpu/time.Duration(jobs)), servers[who].peakMB())
			servers[who].close()
		}
	}
}

// underLoad runs previews without a pause. The CPU time is that of the server's own process, and
// includes the pool's refilling afterwards.
func (s *server) underLoad() (jobs int, took, cpu time.Duration) {
	const clients, each = 4, 15
	s.rest()
	before := s.cpuTime()
	took = atOnce(clients, func(client int) {
		for i := range each {
			s.show(1000 + client*each + i)
		}
	})
	s.rest()
	return clients * each, took, s.cpuTime() - before
}
