package pool

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A lane is the pool's state for one Lane. Its fields, and its slots', are guarded by the pool's mutex.
type lane[M Member] struct {
	pool   *Pool[M]
	source Lane[M]
	nudged chan struct{}

	slots      []*slot[M] // oldest first
	memberSize int64
	lastUsed   time.Time
	holdUntil  time.Time
	retryAt    time.Time
	tidying    bool
}

// A slot holds one member, from before its start until it is claimed or discarded.
type slot[M Member] struct {
	ctx    context.Context
	cancel context.CancelFunc

	member  M
	started bool
	claimed bool
	key     string        // of the goal that it is prepared for, or being prepared for
	step    chan struct{} // closed when the current start or preparation is over
	err     error         // of that step
}

func (s *slot[M]) ready() bool {
	select {
	case <-s.step:
		return true
	default:
		return false
	}
}

// fitness ranks slots for a job. Being ready counts most: catching up is quicker than starting.
func (s *slot[M]) fitness(key string) (rank int) {
	if s.ready() {
		rank += 2
	}
	if s.key == key {
		rank++
	}
	return rank
}

func (l *lane[M]) nudge() {
	select {
	case l.nudged <- struct{}{}:
	default:
	}
}

// tend keeps the lane full and current until it has been idle too long or the pool closes.
func (l *lane[M]) tend() {
	ctx, cancel := context.WithCancel(l.pool.ctx)
	defer cancel()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-l.nudged:
		case <-ctx.Done():
		}
		if l.drainIfIdle() {
			return
		}
		if l.held() {
			continue
		}
		if goal, err := l.source.Goal(ctx); err == nil { // else the next job reports what is wrong
			l.reconcile(ctx, goal)
		}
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

func (l *lane[M]) held() bool {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	now := time.Now()
	return now.Before(l.holdUntil) || now.Before(l.retryAt)
}

// reconcile starts the steps that bring the lane to its size and its members to the goal.
func (l *lane[M]) reconcile(ctx context.Context, goal Goal[M]) {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()

	l.drop(func(s *slot[M]) bool { return s.ready() && (s.err != nil || !s.member.Alive()) })
	if len(l.slots) > 0 && p.memory() > p.opts.Memory { // the members turned out larger
		newest := l.slots[len(l.slots)-1]
		l.drop(func(s *slot[M]) bool { return s == newest })
	}

	var steps sync.WaitGroup
	begin := func(s *slot[M]) {
		s.key, s.step = goal.Key(), make(chan struct{})
		steps.Go(func() { l.advance(s, goal) })
	}
	for _, s := range l.slots {
		if s.ready() && s.key != goal.Key() {
			begin(s)
		}
	}
	for len(l.slots) < p.opts.Size && l.makeRoom() {
		s := &slot[M]{}
		s.ctx, s.cancel = context.WithCancel(context.Background())
		l.slots = append(l.slots, s)
		begin(s)
	}
	p.work.Go(func() {
		steps.Wait()
		goal.Release()
	})

	if !l.tidying && time.Since(l.lastUsed) >= tidyAfter {
		l.tidying = true
		p.work.Go(func() {
			l.source.Tidy(ctx)
			p.mu.Lock()
			defer p.mu.Unlock()
			l.tidying = false
		})
	}
}

// makeRoom reports whether the budget has room for one more member. To find it, it takes
// members from lanes that hold at least two more than this one, or that have gone quiet.
func (l *lane[M]) makeRoom() bool {
	p := l.pool
	for _, other := range p.lanes {
		quiet := l.lastUsed.Sub(other.lastUsed) > tidyAfter
		for p.memory()+l.memberSize > p.opts.Memory && len(other.slots) > 0 && (quiet || len(other.slots) > len(l.slots)+1) {
			newest := other.slots[len(other.slots)-1]
			other.drop(func(s *slot[M]) bool { return s == newest })
		}
	}
	return p.memory()+l.memberSize <= p.opts.Memory
}

// advance starts the slot's member if need be, and prepares it.
func (l *lane[M]) advance(s *slot[M], goal Goal[M]) {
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
	if err == nil {
		err = goal.Prepare(s.ctx, s.member)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		l.memberSize = max(assumedMemory, s.member.Memory())
	} else if s.ctx.Err() == nil {
		p.opts.Log.Debug("a waiting container is replaced", "cause", err)
		l.retryAt = time.Now().Add(retryAfter)
	}
	s.err = err
	close(s.step)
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
