package pool

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const startTime = 2 * time.Second // of a fake member, on the fake clock

type member struct {
	memory                int64
	key                   atomic.Value
	dead, hurried, closed atomic.Bool
}

func (m *member) Alive() bool   { return !m.dead.Load() }
func (m *member) Memory() int64 { return m.memory }
func (m *member) Hurry()        { m.hurried.Store(true) }
func (m *member) Close()        { m.closed.Store(true) }

type fakeLane struct {
	memory int64

	mu      sync.Mutex
	key     string
	broken  bool
	started []*member
	tries   int
	goals   int // handed out and not released
	tidied  int

	startTakes, lookTakes time.Duration
	looks                 int
	preparing, mostAtOnce int
}

func (l *fakeLane) with(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *fakeLane) Start(context.Context) (m *member, err error) {
	time.Sleep(l.startTakes)
	l.with(func() {
		if l.tries++; l.broken {
			err = errors.New("no engine")
			return
		}
		m = &member{memory: l.memory}
		l.started = append(l.started, m)
	})
	return m, err
}

func (l *fakeLane) Goal(context.Context) (g Goal[*member], _ error) {
	time.Sleep(l.lookTakes)
	l.with(func() { l.looks++; l.goals++; g = fakeGoal{l, l.key} })
	return g, nil
}

func (l *fakeLane) Tidy(context.Context) { l.with(func() { l.tidied++ }) }

// members returns those that were started, once the pool is at rest.
func (l *fakeLane) members() (all []*member) {
	synctest.Wait()
	l.with(func() { all = slices.Clone(l.started) })
	return all
}

// open counts the members that were started and not closed.
func (l *fakeLane) open() (n int) {
	for _, m := range l.members() {
		if !m.closed.Load() {
			n++
		}
	}
	return n
}

func (l *fakeLane) atWork() (n int) {
	synctest.Wait()
	l.with(func() { n = l.preparing })
	return n
}

// The keys of goals that can't be reached.
const endless, deadly = "endless", "deadly"

type deadlyError struct{}

func (deadlyError) Error() string { return "out of memory" }
func (deadlyError) Recurs()       {}

type fakeGoal struct {
	lane *fakeLane
	key  string
}

func (g fakeGoal) Key() string { return g.key }
func (g fakeGoal) Release()    { g.lane.with(func() { g.lane.goals-- }) }

func (g fakeGoal) Prepare(ctx context.Context, m *member) error {
	l, takes := g.lane, startTime
	l.with(func() { l.preparing++; l.mostAtOnce = max(l.mostAtOnce, l.preparing) })
	defer l.with(func() { l.preparing-- })
	switch g.key {
	case endless:
		takes = time.Hour
	case deadly:
		return deadlyError{}
	}
	select {
	case <-time.After(takes):
		m.key.Store(g.key)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// inPool runs a test on a fake clock, and checks that closing the pool leaves nothing.
func inPool(t *testing.T, opts Options, test func(*testing.T, *Pool[*member], *fakeLane)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		opts.Log = slog.New(slog.DiscardHandler)
		p, lane := New[*member](opts), &fakeLane{key: "first"}
		test(t, p, lane)
		p.Close()
		if n := lane.open(); n > 0 || lane.goals > 0 {
			t.Errorf("%d members and %d goals are left", n, lane.goals)
		}
	})
}

var roomy = Options{Size: 2, Memory: 8 << 30, Idle: time.Minute}

func claim(t *testing.T, p *Pool[*member], lane *fakeLane, key string) *member {
	t.Helper()
	m, ok := p.Claim(t.Context(), lane, key)
	if !ok {
		t.Fatal("the pool had no member")
	}
	m.Close()
	return m
}

func TestNoMemberIsHandedOutTwice(t *testing.T) {
	inPool(t, roomy, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		var seen sync.Map
		var claims atomic.Int64
		var clients sync.WaitGroup
		for range 10 {
			clients.Go(func() {
				for range 20 {
					if m, ok := p.Claim(t.Context(), lane, "first"); ok {
						claims.Add(1)
						if _, again := seen.LoadOrStore(m, true); again || m.closed.Load() {
							t.Error("a used member was handed out")
						}
						m.Close()
					}
					p.Wake(lane)
					time.Sleep(time.Second)
				}
			})
		}
		clients.Wait()
		if claims.Load() == 0 {
			t.Error("no claim succeeded")
		}
	})
}

func TestAClaimHurriesAndAwaitsAMemberThatIsStarting(t *testing.T) {
	inPool(t, roomy, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		time.Sleep(startTime / 2)
		if m := claim(t, p, lane, "first"); !m.hurried.Load() || m.key.Load() != "first" {
			t.Errorf("hurried = %v, prepared for %v", m.hurried.Load(), m.key.Load())
		}
	})
}

func TestACancelledClaimClosesItsMember(t *testing.T) {
	inPool(t, Options{Size: 1, Memory: 1 << 30, Idle: time.Minute}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), headStart/2)
		defer cancel()
		if _, ok := p.Claim(ctx, lane, "first"); ok || lane.open() != 0 {
			t.Errorf("claimed = %v, and %d members are open", ok, lane.open())
		}
	})
}

func TestMembersFollowTheGoalWithoutBeingReplaced(t *testing.T) {
	inPool(t, roomy, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		time.Sleep(2 * startTime)
		lane.with(func() { lane.key = "edited" })
		time.Sleep(2 * startTime)
		starts := len(lane.members()) // before the claim, which begins a replacement
		if m := claim(t, p, lane, "edited"); m.key.Load() != "edited" || starts != roomy.Size {
			t.Errorf("prepared for %v, after %d starts", m.key.Load(), starts)
		}
	})
}

func TestADeadMemberIsNeverHandedOut(t *testing.T) {
	inPool(t, roomy, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		time.Sleep(2 * startTime)
		synctest.Wait()
		for _, m := range lane.members() {
			m.dead.Store(true)
		}
		if _, ok := p.Claim(t.Context(), lane, "first"); ok {
			t.Error("a dead member was handed out")
		}
		time.Sleep(2 * startTime)
		claim(t, p, lane, "first")
	})
}

func TestAJobGetsAHeadStartOnItsReplacement(t *testing.T) {
	inPool(t, roomy, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		time.Sleep(2*startTime + tick - headStart/4) // a tick is about to come
		claim(t, p, lane, "first")
		time.Sleep(headStart / 2)
		if n := lane.open(); n != 1 {
			t.Errorf("%d members are open during the job, want 1", n)
		}
		if p.Wake(lane); lane.open() != 2 {
			t.Errorf("%d members are open after the job, want 2", lane.open())
		}
	})
}

func TestAnIdleLaneIsTidiedThenDrainsAndFillsAgain(t *testing.T) {
	inPool(t, roomy, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		time.Sleep(roomy.Idle + time.Second)
		if n := lane.open(); n != 0 || lane.tidied == 0 {
			t.Errorf("%d members are open, after %d tidyings", n, lane.tidied)
		}
		p.Touch(lane)
		time.Sleep(2 * tick)
		if n := lane.open(); n != roomy.Size {
			t.Errorf("%d members are open after a new job", n)
		}
	})
}

func TestLanesShareTheMemoryBudget(t *testing.T) {
	inPool(t, Options{Size: 4, Memory: 2 << 30, Idle: time.Hour}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		lane.memory = 1 << 30
		p.Wake(lane)
		time.Sleep(3 * startTime)
		if n := lane.open(); n != 2 {
			t.Errorf("%d members of 1 GiB are open, want 2", n)
		}
		other := &fakeLane{memory: 1 << 30}
		for range 10 {
			p.Wake(lane)
			p.Wake(other)
			time.Sleep(time.Second)
		}
		if a, b := lane.open(), other.open(); a != 1 || b != 1 {
			t.Errorf("the lanes have %d and %d members, want one each", a, b)
		}
	})
}

func TestAFailingLaneBacksOffAndRecovers(t *testing.T) {
	inPool(t, roomy, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		lane.broken = true
		p.Wake(lane)
		time.Sleep(10 * retryAfter)
		lane.with(func() {
			if lane.broken = false; lane.tries > 11*roomy.Size {
				t.Errorf("%d starts were tried", lane.tries)
			}
		})
		time.Sleep(2 * retryAfter)
		claim(t, p, lane, "first")
	})
}

func TestAPoolOfSizeZeroStartsNothing(t *testing.T) {
	inPool(t, Options{Memory: 1 << 30, Idle: time.Minute}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		time.Sleep(startTime)
		if _, ok := p.Claim(t.Context(), lane, "first"); ok || lane.tries > 0 {
			t.Errorf("claimed = %v, after %d starts", ok, lane.tries)
		}
	})
}
