package bench

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/docker/go-units"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// BenchmarkBusy shows that the pool, whose work yields the CPU, doesn't hold up a first call.
func BenchmarkBusy(b *testing.B) {
	for _, s := range []subject{example, generated(largeModels)} {
		b.Run(s.name, func(b *testing.B) {
			c := s.checkOut(b, nil)
			c.build()
			for range runtime.NumCPU() {
				harness.Start(b, exec.Command("sh", "-c", "while :; do :; done"))
			}
			pooled, bare := inTurn(*samples, 0, func(who, i int) time.Duration {
				return c.firstCall(i, []string{"DBTBOX_POOL_SIZE=3", "DBTBOX_POOL_SIZE=0"}[who])
			})
			figures.group("DuckDB, "+s.name).compare("first call, every core busy", "no pool", pooled, bare)
		})
	}
}

// BenchmarkLargeDatabase builds one small model in a DuckDB file of 2 GB.
func BenchmarkLargeDatabase(b *testing.B) {
	for _, s := range []subject{example, generated(largeModels)} {
		b.Run(s.name, func(b *testing.B) {
			ours, theirs := s.checkOut(b, nil), s.checkOut(b, nil)
			database := s.profile + ".duckdb"
			ours.MustRun(ours.Program(harness.InRepository(".tools/peers/dbt/bin/python"), "-c",
				"import duckdb, sys; duckdb.connect(sys.argv[1]).execute('create table ballast as select hash(range) as a, hash(-range) as b from range(128000000)')", database))
			info, err := os.Stat(ours.Path(database))
			if ours.Must(err); info.Size() < 2*units.GB {
				b.Fatalf("the database has only %d bytes", info.Size())
			}
			ours.MustRun(ours.Program("cp", database, theirs.Dir))
			ours.MustRun(ours.Program("sync"))
			runs := []func() *exec.Cmd{
				func() *exec.Cmd { return ours.Command("run", "--select", "small") },
				func() *exec.Cmd { return theirs.peer("dbt", "run", "--select", "small") },
			}
			var took [2]timings
			for who, c := range []*checkout{ours, theirs} {
				c.Write("models/small.sql", "{{ config(materialized='table') }} select 1 as id")
				run := func(int) time.Duration { return timed(func() { c.MustRun(runs[who]()) }) }
				run(0) // it parses
				took[who] = repeat([]int{*samples, *slowSamples}[who], 0, run)
			}
			figures.group("DuckDB, "+s.name).compare("run one small model, 2 GB file", "dbt", took[0], took[1])
		})
	}
}

// BenchmarkIdle takes the CPU time of a server that has had one call, and of nothing else.
func BenchmarkIdle(b *testing.B) {
	const window = 6 * time.Second
	c := generated(largeModels).checkOut(b, nil)
	server := c.dbtbox()
	server.call("dbt_parse", nil, "model")
	time.Sleep(15 * time.Second) // the pool fills
	used := repeat(*samples, 0, func(int) time.Duration {
		before := server.cpuTime()
		time.Sleep(window)
		return server.cpuTime() - before
	})
	figures.note(c.name+": an idle server's share of a core", "%.2f%% (at most %.2f%% in %v)",
		100*used.mean().Seconds()/window.Seconds(), 100*used.percentile(1).Seconds()/window.Seconds(), window)
}

// cpuTime is what the threads of the server's own process have used. It needs Linux.
func (s *server) cpuTime() (sum time.Duration) {
	tasks := fmt.Sprintf("/proc/%d/task/", s.PID)
	threads, err := os.ReadDir(tasks)
	s.c.Must(err)
	for _, thread := range threads {
		ran, _, _ := strings.Cut(s.c.Read(tasks+thread.Name()+"/schedstat"), " ")
		nanoseconds, err := strconv.ParseInt(ran, 10, 64)
		s.c.Must(err)
		sum += time.Duration(nanoseconds)
	}
	return sum
}
