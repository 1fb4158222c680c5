package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// A lane is the pool's state for one Lane. Its fields are guarded by the pool's mutex.
type lane[M Member] struct {
	pool   *Pool[M]
	source Lane[M]
	nudged chan struct{}

	slots      []*slot[M] // oldest first
	trial      *trial     // of the current goal
	demand     demand
	memberSize int64
	lastUsed   time.Time
	holdUntil  time.Time
	retryAt    time.Time
	tidying    bool
}

func (l *lane[M]) nudge() {
	select {
	case l.nudged <- struct{}{}:
	default:
	}
}

// size is the number of members that the lane should have, memory allowing.
func (l *lane[M]) size() int {
	return max(l.pool.opts.Size, l.demand.recent())
}

// tend keeps the lane full and current until it has been idle too long or the pool closes.
func (l *lane[M]) tend() {
	ctx, cancel := context.WithCancel(l.pool.ctx)
	defer cancel()
	var cost, earlierCost time.Duration // of the last two looks at the goal
	for pause := tick; ; {
		select {
		case <-time.After(pause):
		case <-l.nudged:
		case <-ctx.Done():
		}
		if l.drainIfIdle() {
			return
		}
		if pause = l.held(); pause > 0 {
			continue
		}
		began := time.Now()
		goal, err := l.source.Goal(ctx)
		cost, earlierCost = time.Since(began), cost
		if err == nil { // else the next job reports what is wrong
			l.reconcile(ctx, goal)
		}
		pause = l.pause(min(cost, earlierCost))
	}
}

func (l *lane[M]) drainIfIdle() bool {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil && time.Since(l.lastUsed) < p.opts.Idle {
		return false
	}
	l.drop(func(*slot[M]) bool { return true })
	delete(p.lanes, l.source)
	return true
}

// held returns how much longer the lane must start nothing.
func (l *lane[M]) held() time.Duration {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	return max(time.Until(l.holdUntil), time.Until(l.retryAt))
}

// pause returns the time until the next look at the goal, given what a look costs.
func (l *lane[M]) pause(cost time.Duration) time.Duration {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if time.Since(l.lastUsed) < drowsyAfter {
		return tick
	}
	return min(max(tick, drowsyFactor*cost), longestTick)
}

// reconcile starts the steps that bring the lane to its size and its members to the goal.
func (l *lane[M]) reconcile(ctx context.Context, goal Goal[M]) {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	l.follow(ctx, goal.Key())
	l.prune()

	var steps sync.WaitGroup
	busy := 0
	for _, s := range l.slots {
		if !s.ready() {
			busy++
		}
	}
	begin := func(s *slot[M], t *trial) {
		busy++
		s.trial, s.step = t, make(chan struct{})
		steps.Go(func() { l.advance(s, goal, t) })
	}
	// A grown lane takes no more steps at once than before, or none of them would end soon.
	for _, s := range l.slots {
		if busy < p.opts.Size && s.ready() && s.trial != l.trial && l.trial.admit() {
			begin(s, l.trial)
		}
	}
	for busy < p.opts.Size && len(l.slots) < l.size() && l.makeRoom() {
		s := newSlot[M]()
		if l.slots = append(l.slots, s); l.trial.admit() {
			begin(s, l.trial)
		} else {
			begin(s, nil)
		}
	}
	if busy == 0 {
		l.demand.met()
	}
	p.work.Go(func() {
		steps.Wait()
		goal.Release()
	})
	l.tidy()
}

// follow begins a trial if the goal has changed.
func (l *lane[M]) follow(ctx context.Context, key string) {
	if last := l.trial; last != nil {
		if last.key == key {
			return
		}
		last.ended = time.Now()
		last.cancel()
	}
	l.trial = &trial{key: key}
	l.trial.ctx, l.trial.cancel = context.WithCancel(ctx)
}

// prune drops the members that are broken, stuck on an earlier goal, or too many.
func (l *lane[M]) prune() {
	l.drop(func(s *slot[M]) bool {
		if s.ready() {
			return s.err != nil || !s.member.Alive()
		}
		return s.trial.overdue()
	})
	for len(l.slots) > l.size() {
		l.dropNewest()
	}
	if len(l.slots) > 0 && l.pool.memory() > l.pool.opts.Memory { // the members turned out larger
		l.dropNewest()
	}
}

func (l *lane[M]) tidy() {
	if l.tidying || l.trial.verdict != passed || time.Since(l.lastUsed) < tidyAfter {
		return
	}
	l.tidying = true
	p, ctx := l.pool, l.trial.ctx
	p.work.Go(func() {
		l.source.Tidy(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		l.tidying = false
	})
}

// makeRoom reports whether the budget has room for one more member. To find it, it takes
// members from lanes that hold at least two more than this one, or that have gone quiet.
func (l *lane[M]) makeRoom() bool {
	p := l.pool
	for _, other := range p.lanes {
		quiet := l.lastUsed.Sub(other.lastUsed) > tidyAfter && len(l.slots) < p.opts.Size
		for p.memory()+l.memberSize > p.opts.Memory && len(other.slots) > 0 && (quiet || len(other.slots) > len(l.slots)+1) {
			other.dropNewest()
		}
	}
	return p.memory()+l.memberSize <= p.opts.Memory
}

// advance starts the slot's member if need be, and given a trial, prepares it for the goal.
func (l *lane[M]) advance(s *slot[M], goal Goal[M], t *trial) {
	p := l.pool
	var err error
	if !s.started { // only this step writes it
		var member M
		member, err = l.source.Start(s.ctx)
		p.mu.Lock()
		s.member, s.started = member, err == nil
		if s.started && s.claimed {
			member.Hurry()
		}
		p.mu.Unlock()
	}
	if err == nil && t != nil {
		err = goal.Prepare(s.ctx, s.member)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	failed := err != nil && s.ctx.Err() == nil
	if failed {
		p.opts.Log.Debug("a waiting container is replaced", "cause", err)
		l.retryAt = time.Now().Add(retryAfter)
	}
	switch {
	case t == nil:
	case err == nil:
		t.verdict, l.memberSize = passed, max(leastMemory, s.member.Memory())
	case failed && errors.As(err, new(interface{ Recurs() })):
		t.verdict = hopeless
	case t.verdict == underWay:
		t.verdict = untried
	}
	s.err = err
	close(s.step)
	l.nudge()
}

func (l *lane[M]) dropNewest() {
	last := len(l.slots) - 1
	l.pool.discard(l.slots[last])
	l.slots = slices.Delete(l.slots, last, last+1)
}

func (l *lane[M]) drop(unwanted func(*slot[M]) bool) {
	l.slots = slices.DeleteFunc(l.slots, func(s *slot[M]) bool {
		if !unwanted(s) {
			return false
		}
		l.pool.discard(s)
		return true
	})
}
