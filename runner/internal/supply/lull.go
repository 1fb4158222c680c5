package supply

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// breath is how long no job must have had a container for there to be a lull. In that time the
	// last job's answer is on its way, and the next job of a burst has begun.
	breath = 15 * time.Millisecond
	// longestWait bounds the wait for a lull.
	longestWait = 500 * time.Millisecond
)

// A lull is a moment when no job has a container. Starting and removing containers wait for one,
// since that is the engine's work, which no CPU share holds back.
type lull struct{ held, taken atomic.Int64 }

func (l *lull) take()     { l.held.Add(1); l.taken.Add(1) }
func (l *lull) giveBack() { l.held.Add(-1) }

// await returns in a lull, or when it has waited too long for one.
func (l *lull) await(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	for {
		taken, held := l.taken.Load(), l.held.Load()
		select {
		case <-ctx.Done():
			return
		case <-time.After(breath):
		}
		if held == 0 && l.taken.Load() == taken {
			return
		}
	}
}
