package runner

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/dbtbox/dbtbox/runner/fault"
)

// A line drives a queue, one arrival or departure at a time. A job is named for its caller and
// its number, like a1.
type line struct {
	queue *queue
	ctx   context.Context

	mu     sync.Mutex
	events []string
}

func (l *line) do(steps string) string {
	for step := range strings.FieldsSeq(steps) {
		if job, leaves := strings.CutPrefix(step, "-"); leaves {
			l.queue.leave(job[:1])
		} else {
			go l.enter(l.ctx, job)
		}
		synctest.Wait()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.events, " ")
}

func (l *line) enter(ctx context.Context, job string) {
	switch err := l.queue.enter(ctx, job[:1]); {
	case errors.Is(err, context.Canceled):
		job += ":cancelled"
	case err != nil:
		job += ":" + string(fault.CodeOf(err))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, job)
}

func TestTheQueueIsBoundedAndFair(t *testing.T) {
	for name, tc := range map[string]struct {
		slots, capacity int
		steps, want     string
	}{
		"only so many run":                 {2, 9, "a1 a2 a3", "a1 a2"},
		"one caller's jobs keep order":     {1, 9, "a1 a2 a3 -a1 -a2", "a1 a2 a3"},
		"callers take turns":               {1, 9, "a1 a2 a3 b1 b2 -a1 -b1 -a2 -b2", "a1 b1 a2 b2 a3"},
		"the fewest running goes first":    {3, 9, "a1 a2 b1 a3 b2 -b1", "a1 a2 b1 b2"},
		"a full queue is busy":             {1, 2, "a1 a2 a3 a4", "a1 a4:busy"},
		"a busy job takes no turn":         {1, 1, "a1 a2 a3 -a1 -a2 a4", "a1 a3:busy a2 a4"},
		"the greediest makes room":         {1, 2, "a1 a2 a3 b1 -a1", "a1 a3:busy b1"},
		"an equal does not push out a job": {1, 2, "a1 a2 b1 c1", "a1 c1:busy"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := &line{queue: newQueue(tc.slots, tc.capacity), ctx: t.Context()}
				if got := l.do(tc.steps); got != tc.want {
					t.Errorf("got %s, want %s", got, tc.want)
				}
			})
		})
	}
}

func TestACancelledJobGivesUpItsPlaceInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &line{queue: newQueue(1, 1), ctx: t.Context()}
		l.do("a1")
		ctx, cancel := context.WithCancel(t.Context())
		go l.enter(ctx, "a2")
		synctest.Wait()
		cancel()
		synctest.Wait()
		if got, want := l.do("a3 -a1"), "a1 a2:cancelled a3"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
