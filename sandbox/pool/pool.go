// Package pool keeps containers started and prepared ahead of need. Each is handed out once and
// never comes back. The pool doesn't know what preparing means: each Lane says.
package pool

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// A Member is a waiting container.
type Member interface {
	// Alive reports whether the container still runs.
	Alive() bool
	// Memory is the number of bytes that the container holds.
	Memory() int64
	// Hurry gives the container its full share of the CPU from now on, without blocking.
	Hurry()
	// Close removes the container.
	Close()
}

// A Lane makes the members for one kind of job. Lanes must be comparable.
type Lane[M Member] interface {
	// Start starts a member in the background.
	Start(ctx context.Context) (M, error)
	// Goal says what members should be ready for now. It is called often.
	Goal(ctx context.Context) (Goal[M], error)
	// Tidy is called while the lane has had no job for a while. It may take long.
	Tidy(ctx context.Context)
}

// A Goal is a state that members can be brought to.
type Goal[M Member] interface {
	// Key differs between goals that need preparing for again.
	Key() string
	// Prepare readies a member. If it fails, the member is replaced. If the error has a method
	// Recurs(), no member is prepared again until the goal changes.
	Prepare(ctx context.Context, m M) error
	// Release is called when the pool is done with the goal.
	Release()
}

// Options size a pool.
type Options struct {
	Size int // members in each lane
	// MaxSize is how far a lane grows after a burst of claims, if that is more than Size.
	MaxSize int
	Memory  int64         // bytes for all the lanes' members together
	Idle    time.Duration // without a job for this long, a lane drains
	Log     *slog.Logger
}

const (
	// tick is how often a lane's goal is looked at, so that an edit is parsed before it is asked about.
	tick = 500 * time.Millisecond
	// After drowsyAfter without a job, the pause between looks is drowsyFactor times what one costs,
	// from tick to longestTick.
	drowsyAfter  = 15 * time.Second
	drowsyFactor = 1000
	longestTick  = 15 * time.Second
	// grace is how long a preparation may go on for a goal that is not wanted. It may never end.
	grace = 2 * time.Second
	// headStart is how long after a claim nothing is started, unless the job ends sooner. Starting
	// a container is mostly the engine's work, which no CPU share holds back.
	headStart = 300 * time.Millisecond
	// tidyAfter is how long a lane must have been without a job to be tidied.
	tidyAfter = 10 * time.Second
	// retryAfter spaces out the attempts of a lane whose members fail.
	retryAfter = 2 * time.Second
	// A member counts for assumedMemory until one of its lane has reported, and never for less than
	// leastMemory, whatever that says.
	assumedMemory, leastMemory = 200 << 20, 128 << 20
)

// A Pool is safe for concurrent use.
type Pool[M Member] struct {
	opts   Options
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu    sync.Mutex
	lanes map[Lane[M]]*lane[M]
}

// New returns an empty pool. A lane begins to fill when it is first used.
func New[M Member](opts Options) *Pool[M] {
	p := &Pool[M]{opts: opts, lanes: map[Lane[M]]*lane[M]{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Wake tells the pool that a lane is in use and that now is a good time to fill it.
func (p *Pool[M]) Wake(source Lane[M]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.use(source); l != nil {
		l.holdUntil = time.Time{}
		l.nudge()
	}
}

// Touch tells the pool that a lane is in use, by a job that needed no member.
func (p *Pool[M]) Touch(source Lane[M]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lanes[source]; l != nil && time.Since(l.lastUsed) >= drowsyAfter {
		l.nudge()
	}
	p.use(source)
}

// Claim takes the lane's best member for a job with this goal key, waiting for it if it is still
// being prepared. It reports false if the lane has none. The caller must close the member.
func (p *Pool[M]) Claim(ctx context.Context, source Lane[M], key string) (M, bool) {
	p.count(source)
	for waiting := ctx.Err() == nil; waiting; {
		s, wanted := p.take(source, key)
		if s == nil {
			break
		}
		var tooLong <-chan time.Time
		if !wanted {
			tooLong = time.After(grace)
		}
		select {
		case <-s.step:
			if s.err == nil && s.member.Alive() {
				return s.member, true
			}
			waiting = s.started // the others may be as slow to fail, and the lane keeps starting more
		case <-tooLong:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
		p.discard(s)
	}
	var none M
	return none, false
}

// Close removes every waiting member, and returns when they are gone.
func (p *Pool[M]) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.work.Wait()
}

func (p *Pool[M]) count(source Lane[M]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.use(source); l != nil {
		l.demand.claim(p.opts.MaxSize)
	}
}

// take returns the best slot or nil, and whether the job would have to take the same step itself.
func (p *Pool[M]) take(source Lane[M], key string) (_ *slot[M], wanted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.use(source)
	if l == nil {
		return nil, false
	}
	l.holdUntil = time.Now().Add(headStart)
	l.nudge()
	if len(l.slots) == 0 {
		return nil, false
	}
	// Of equals MaxFunc gives the first, which is the oldest and so the furthest along.
	s := slices.MaxFunc(l.slots, func(a, b *slot[M]) int { return a.fitness(key) - b.fitness(key) })
	l.slots = slices.DeleteFunc(l.slots, func(other *slot[M]) bool { return other == s })
	s.claimed = true
	if s.started {
		s.member.Hurry()
	}
	if !s.ready() && l.trial.verdict == passed { // jobs come faster than members do
		l.holdUntil = time.Time{}
	}
	return s, s.trial == nil || s.isFor(key)
}

// use returns the lane, marked as used just now, or nil if the pool keeps nothing. p.mu is held.
func (p *Pool[M]) use(source Lane[M]) *lane[M] {
	if p.opts.Size == 0 || p.ctx.Err() != nil {
		return nil
	}
	l := p.lanes[source]
	if l == nil {
		l = &lane[M]{pool: p, source: source, nudged: make(chan struct{}, 1), memberSize: assumedMemory}
		p.lanes[source] = l
		p.work.Go(l.tend)
	}
	l.lastUsed = time.Now()
	return l
}

// discard removes a slot's member, in the background. The slot is in no lane.
func (p *Pool[M]) discard(s *slot[M]) {
	s.cancel()
	p.work.Go(func() {
		<-s.step
		if s.started {
			s.member.Close()
		}
	})
}

// memory is what all lanes hold, or will when their members are prepared. p.mu is held.
func (p *Pool[M]) memory() (total int64) {
	for _, l := range p.lanes {
		total += int64(len(l.slots)) * l.memberSize
	}
	return total
}
