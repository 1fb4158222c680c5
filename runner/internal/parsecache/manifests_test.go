package parsecache

import (
	"testing"
	"testing/synctest"
)

type parser struct {
	urgent  chan struct{}
	favored int
}

func (p *parser) Urgent() <-chan struct{} { return p.urgent }
func (p *parser) Favor()                  { p.favored++ }

func TestALeaderIsFavoredOnceAJobWaitsForItsFollower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		leader, follower := &parser{}, &parser{urgent: make(chan struct{})}
		done, err := c.Lead(t.Context(), Input{}, leader)
		if done == nil || err != nil {
			t.Fatalf("the first does not lead: %v", err)
		}
		go func() {
			if done, err := c.Lead(t.Context(), Input{}, follower); done != nil || err != nil {
				t.Errorf("the second does not follow: %v", err)
			}
		}()
		synctest.Wait()
		if leader.favored != 0 {
			t.Error("it is favored though no job waits")
		}
		close(follower.urgent)
		synctest.Wait()
		if leader.favored != 1 {
			t.Errorf("it is favored %d times, want once", leader.favored)
		}
		done()
		synctest.Wait()
	})
}
