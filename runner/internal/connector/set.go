package connector

import (
	"context"
	"sync"
	"time"
)

// retryAfter is how long a failed login is reported before it is tried again, so that an agent
// that keeps asking does not lock a person's account.
const retryAfter = time.Minute

// A Set has at most one connector for each name. The zero value is empty, and safe for concurrent use.
type Set struct {
	mu      sync.Mutex
	byName  map[string]entry
	running sync.WaitGroup
}

type entry struct {
	*Connector
	began time.Time
}

// Get returns the named connector once it has logged in. It starts one if there is none, if that
// has ended, or if the login has changed. ctx bounds the wait, and not the connector's life.
func (s *Set) Get(ctx context.Context, name string, login Login, start Start) (*Connector, error) {
	c := s.current(name, login, start)
	select {
	case <-c.ready:
		return c, nil
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *Set) current(name string, login Login, start Start) *Connector {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.byName[name]; ok {
		if old.key == login.Key && (old.ctx.Err() == nil || old.turnedDown.Load() && time.Since(old.began) < retryAfter) {
			return old.Connector
		}
		old.cancel(errLost)
	}
	c := &Connector{key: login.Key, ready: make(chan struct{}), waiting: make(chan stream)}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	if s.byName == nil {
		s.byName = map[string]entry{}
	}
	s.byName[name] = entry{c, time.Now()}
	s.running.Go(func() { c.run(login, start) })
	return c
}

// Close returns when every connector is gone. No call of Get is under way, or comes after it.
func (s *Set) Close() {
	for _, c := range s.byName {
		c.cancel(errLost)
	}
	s.running.Wait()
}
