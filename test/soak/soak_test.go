package soak

import (
	"flag"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

var (
	full = flag.Bool("full", false, "run the whole soak, on a private engine")
	seed = flag.Uint64("seed", 1, "seed of the calls and the faults")
)

// A scale is the size of a soak. Between rounds the server comes to rest and is measured.
type scale struct {
	clients, rounds, pool int
	outageRound           int // not the last, which has to show the recovery

	// In each round:
	calls, containerCalls, cancels, kills int
}

var (
	shortScale = scale{clients: 10, rounds: 2, pool: 1, outageRound: 1, calls: 50, containerCalls: 4, cancels: 2, kills: 1}
	fullScale  = scale{clients: 50, rounds: 4, pool: 3, outageRound: 2, calls: 250, containerCalls: 62, cancels: 16, kills: 4}
)

func TestMain(m *testing.M) { os.Exit(harness.Run(m)) }

func TestSoak(t *testing.T) {
	if !*full {
		soak(t, proxiedEngine(t), shortScale)
		return
	}
	engine, dir := privateEngine(t)
	t.Run("disk", func(t *testing.T) { fillDisk(t, engine, dir) })
	t.Run("load", func(t *testing.T) { soak(t, engine, fullScale) })
}

func soak(t *testing.T, engine *engine, size scale) {
	s := startServer(t, harness.NewProject(t, nil), engine, size.pool)
	random := rand.New(rand.NewPCG(*seed, 0))
	book := newLedger(t)

	warmUp(t, s, book)
	rests := []rest{s.awaitRest(t, nil)}
	began := time.Now()
	for number := 1; number <= size.rounds; number++ {
		r := &round{t: t, server: s, book: book, size: size}
		r.run(planRound(random, size, number))
		rests = append(rests, s.awaitRest(t, &rests[0]))
	}
	t.Logf("seed %d: %d clients made %d calls in %v", *seed, size.clients, size.rounds*size.calls, time.Since(began).Round(time.Second))
	for i, at := range rests {
		t.Logf("at rest after round %d: %+v", i, at)
	}
	mustBeFlat(t, rests[1], rests[len(rests)-1])
	if statuses := book.audit(s); statuses["cancelled"] == 0 || book.kills == 0 {
		t.Error("the run proves too little: no job was cancelled, or no container was killed")
	}
}

// warmUp fills the caches that make the cheap calls cheap.
func warmUp(t *testing.T, s *server, book *ledger) {
	var clients sync.WaitGroup
	for _, project := range projects {
		c := s.connect(t, 0)
		clients.Go(func() {
			defer c.Close()
			for _, kind := range cachedKinds {
				book.mustBeRight(c.do(t.Context(), call{kind: kind, project: project}))
			}
		})
	}
	clients.Wait()
}
