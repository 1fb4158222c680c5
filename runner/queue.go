package runner

import (
	"context"
	"slices"
	"sync"

	"github.com/dbtbox/dbtbox/runner/fault"
)

// A queue lets a bounded number of jobs run and a bounded number wait. It is fair between
// callers: a free slot goes to the caller with the fewest running jobs, and a full queue makes
// room for a caller who has fewer waiting than another.
type queue struct {
	mu       sync.Mutex
	free     int
	capacity int
	waiting  []*waiter      // oldest first
	running  map[string]int // by caller
	lastTurn map[string]int // by caller: the number of the turn that it last had
	turns    int
}

type waiter struct {
	caller  string
	verdict chan error // buffered; nil means run
}

func newQueue(slots, capacity int) *queue {
	return &queue{free: slots, capacity: capacity, running: map[string]int{}, lastTurn: map[string]int{}}
}

// enter waits for the caller's turn. Unless it fails, leave must be called.
func (q *queue) enter(ctx context.Context, caller string) error {
	w := &waiter{caller: caller, verdict: make(chan error, 1)}
	q.mu.Lock()
	q.waiting = append(q.waiting, w)
	q.dispatch()
	if len(q.waiting) > q.capacity {
		q.decide(q.greediest(), fault.New(fault.Busy, "%d jobs are already waiting.", q.capacity).
			WithHint("Try again shortly, or raise limits.queue."))
	}
	q.mu.Unlock()

	stop := context.AfterFunc(ctx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if slices.Contains(q.waiting, w) {
			q.decide(w, context.Cause(ctx))
		}
	})
	defer stop()
	return <-w.verdict
}

func (q *queue) leave(caller string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.free++
	q.running[caller]--
	q.dispatch()
}

func (q *queue) load() (running, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, n := range q.running {
		running += n
	}
	return running, len(q.waiting)
}

func (q *queue) dispatch() {
	for q.free > 0 && len(q.waiting) > 0 {
		next := slices.MinFunc(q.waiting, func(a, b *waiter) int {
			if more := q.running[a.caller] - q.running[b.caller]; more != 0 {
				return more
			}
			return q.lastTurn[a.caller] - q.lastTurn[b.caller]
		})
		q.free--
		q.turns++
		q.running[next.caller]++
		q.lastTurn[next.caller] = q.turns
		q.decide(next, nil)
	}
}

// greediest returns the newest waiter of the caller with the most.
func (q *queue) greediest() (worst *waiter) {
	counts := map[string]int{}
	for _, w := range q.waiting {
		if counts[w.caller]++; worst == nil || counts[w.caller] >= counts[worst.caller] {
			worst = w
		}
	}
	return worst
}

func (q *queue) decide(w *waiter, verdict error) {
	q.waiting = slices.DeleteFunc(q.waiting, func(other *waiter) bool { return other == w })
	w.verdict <- verdict
}
