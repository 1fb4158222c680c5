package soak

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

// aftermath is how long after the engine is back a job that it failed may still be ending.
const aftermath = 10 * time.Second

// A step is a call, and the faults that come before it.
type step struct {
	call
	kill, outage bool
}

func planRound(random *rand.Rand, size scale, number int) []step {
	steps := make([]step, size.calls)
	for i := range steps {
		kinds := cheapKinds
		if i < size.containerCalls {
			kinds = containerKinds
		}
		steps[i].call = call{kind: kinds[random.IntN(len(kinds))], number: number*size.calls + i}
	}
	// Half of the cancellations are of a job that has begun. The rest fall wherever the job is by then.
	for i := range size.cancels / 2 {
		steps[i].cancelOnProgress = true
		steps[size.cancels/2+random.IntN(size.calls-size.cancels/2)].cancelAfter = 1 + time.Duration(random.Int64N(int64(2*time.Second)))
	}
	random.Shuffle(len(steps), func(a, b int) { steps[a], steps[b] = steps[b], steps[a] })

	// A fault comes right after a call that needs a container, so that there is one to strike.
	var busy []int
	for i := range steps[1:] {
		if c := steps[i].call; c.kind.container && c.cancelAfter == 0 && !c.cancelOnProgress {
			busy = append(busy, i+1)
		}
	}
	for _, i := range random.Perm(len(busy))[:size.kills] {
		steps[busy[i]].kill = true
	}
	steps[busy[len(busy)*2/3]].outage = number == size.outageRound
	return steps
}

// A round is a burst of calls by new clients, with its faults.
type round struct {
	t      *testing.T
	server *server
	book   *ledger
	size   scale

	kills    int
	down, up time.Time // of the outage
}

func (r *round) run(steps []step) {
	calls, replies := make(chan call), make(chan reply, len(steps))
	var clients sync.WaitGroup
	finish := sync.OnceFunc(func() {
		close(calls)
		clients.Wait()
		close(replies)
	})
	defer finish()
	for i := range r.size.clients {
		c := r.server.connect(r.t, i)
		clients.Go(func() {
			defer c.Close()
			for next := range calls {
				replies <- c.do(r.t.Context(), next)
			}
		})
	}
	for _, next := range steps {
		if next.kill && r.server.killContainer(r.t) {
			r.kills++
		}
		if next.outage {
			r.outage()
		}
		calls <- next.call
	}
	finish()

	var all []reply
	for got := range replies {
		all = append(all, got)
	}
	r.judge(all)
}

// outage takes the engine away, sees that the server carries on, and brings the engine back.
func (r *round) outage() {
	c := r.server.connect(r.t, 0)
	defer c.Close()
	r.down = time.Now()
	r.server.engine.stop()
	refused := c.do(r.t.Context(), call{kind: showKind})
	if !refused.blames("engine") {
		r.t.Errorf("with no engine: %v", refused)
	}
	r.book.enter(refused, "failed by the outage")
	r.book.mustBeRight(c.do(r.t.Context(), call{kind: lsKind}))
	r.server.get(r.t, "/healthz")
	r.server.engine.start()
	r.up = time.Now()
	r.t.Logf("the engine's outage took %v", r.up.Sub(r.down).Round(100*time.Millisecond))
}

// judge allows no failure that a fault doesn't account for.
func (r *round) judge(replies []reply) {
	r.book.kills += r.kills
	victims := 0
	for _, got := range replies {
		excusable := got.kind.container && got.blames("engine")
		switch {
		case got.cancelled:
			r.book.enter(got, "cancelled")
		case excusable && got.ended.After(r.down) && got.ended.Before(r.up.Add(aftermath)):
			r.book.enter(got, "failed by the outage")
		case excusable && victims < r.kills:
			victims++
			r.book.enter(got, "failed by a kill")
		default:
			r.book.mustBeRight(got)
		}
	}
	if r.down.IsZero() && !slices.ContainsFunc(replies, func(got reply) bool { return got.kind.container && got.right() }) {
		r.t.Error("no container job of the round succeeded")
	}
}
