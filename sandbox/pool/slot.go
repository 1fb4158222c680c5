package pool

import (
	"context"
	"time"
)

// A slot holds one member, from before its start until it is claimed or discarded. Its fields are
// guarded by the pool's mutex.
type slot[M Member] struct {
	ctx    context.Context
	cancel context.CancelFunc

	member  M
	started bool
	claimed bool
	trial   *trial        // of the goal that it is prepared for, or being prepared for; nil for none
	step    chan struct{} // closed when the current start or preparation is over
	err     error         // of that step
}

func newSlot[M Member]() *slot[M] {
	s := &slot[M]{}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *slot[M]) ready() bool {
	select {
	case <-s.step:
		return true
	default:
		return false
	}
}

func (s *slot[M]) isFor(key string) bool { return s.trial != nil && s.trial.key == key }

// fitness ranks slots for a job, by how little is left to do.
func (s *slot[M]) fitness(key string) int {
	switch ready := s.ready(); {
	case ready && s.isFor(key):
		return 4
	case ready && s.trial != nil: // catching up is quicker than starting
		return 3
	case s.isFor(key):
		return 2
	case s.trial == nil:
		return 1
	}
	return 0
}

// A trial is what a lane has learnt of a goal. One member tries a new goal before the others do, so
// that a goal which never ends, or which kills its member, costs only that one.
type trial struct {
	key     string
	verdict verdict
	// ctx ends, and ended is set, when the lane has another goal.
	ctx    context.Context
	cancel context.CancelFunc
	ended  time.Time
}

type verdict int

const (
	untried verdict = iota
	underWay
	passed
	hopeless
)

// admit reports whether one more member may be prepared now, and if so counts it in.
func (t *trial) admit() bool {
	if t.verdict == untried {
		t.verdict = underWay
		return true
	}
	return t.verdict == passed
}

// overdue reports whether work on the goal has had its time to end, since the lane left it.
func (t *trial) overdue() bool {
	return t != nil && !t.ended.IsZero() && time.Since(t.ended) >= grace
}
