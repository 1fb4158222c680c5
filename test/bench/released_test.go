package bench

import (
	"testing"
	"time"
)

// BenchmarkReleased measures dbtbox beside its last release, on the example. The two take turns
// at every sample, so that whatever else the machine does falls on both.
func BenchmarkReleased(b *testing.B) {
	if *released == "" {
		b.Fatal("name the released dbtbox with -released, as `make bench BENCH=Released` does")
	}
	copies := [2]*checkout{example.checkOut(b, nil), example.checkOut(b, nil)}
	example.checkOut(b, nil).build(copies[:]...) // in a third, as a build leaves caches
	release := copies[1]
	release.Binary = *released
	release.MustRun(release.Command("image", "build"))
	servers := [2]*server{copies[0].dbtbox(), copies[1].dbtbox()}

	g := figures.group("DuckDB, example, beside the release")
	compare := func(name string, n int, pause time.Duration, sample func(who, i int) time.Duration) {
		us, them := inTurn(n, pause, sample)
		g.compare(name, "release", us, them)
	}
	inTurn(1, 0, func(who, _ int) time.Duration { return servers[who].show(0) + servers[who].ls(0) }) // fills the caches
	compare("show, new SQL", 2**samples, *gap, func(who, i int) time.Duration { return servers[who].show(100 + i) })
	compare("compile one model", 2**samples, *gap, func(who, _ int) time.Duration { return servers[who].compile("select") })
	time.Sleep(*gap)
	compare("repeated ls", 50**samples, 0, func(who, i int) time.Duration { return servers[who].ls(i) })
	compare("30 calls back to back (mean)", *slowSamples, 2**gap, func(who, _ int) time.Duration { return servers[who].backToBack().mean() })
	time.Sleep(*gap)
	// Each rests for two gaps, which is too short for it to start a clean parse during the other's turn.
	compare("first call after an edit", 2**samples, *gap, func(who, _ int) time.Duration { return servers[who].compile(copies[who].edit()) })
	for who, s := range servers {
		s.close()
		copies[who].showByCLI(0) // parses the last edit
	}
	compare("one CLI job, no server", *samples, 0, func(who, i int) time.Duration { return copies[who].showByCLI(i) })
	compare("first call, empty caches", *samples, *gap, func(who, _ int) time.Duration {
		copies[who].State = b.TempDir()
		s := copies[who].dbtbox()
		defer s.close()
		return s.show(0)
	})
}
