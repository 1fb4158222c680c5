package pool

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestALaneGrowsAfterABurstWithinItsLimitsAndShrinks(t *testing.T) {
	for name, tc := range map[string]struct {
		claims, want int
		memory       int64
	}{
		"to the burst":  {5, 5, 8 << 30},
		"to MaxSize":    {20, 8, 8 << 30},
		"to the memory": {20, 4, 4 * leastMemory},
	} {
		t.Run(name, func(t *testing.T) {
			inPool(t, Options{Size: 2, MaxSize: 8, Memory: tc.memory, Idle: time.Hour}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
				p.Wake(lane)
				time.Sleep(3 * startTime)
				synctest.Wait() // the lane's tick falls on this instant too, and must not come amid the claims
				for range tc.claims {
					if m, ok := p.Claim(t.Context(), lane, "first"); ok {
						m.Close()
					}
				}
				time.Sleep(time.Minute)
				if n := lane.open(); n != tc.want || lane.mostAtOnce > 2 {
					t.Errorf("%d members are open, want %d; %d were prepared at once", n, tc.want, lane.mostAtOnce)
				}
				time.Sleep(shrinkAfter)
				if n := lane.open(); n != 2 {
					t.Errorf("%d members are open long after the burst", n)
				}
			})
		})
	}
}

func TestClaimsThatTheLaneKeepsUpWithDontGrowIt(t *testing.T) {
	inPool(t, Options{Size: 2, MaxSize: 8, Memory: 8 << 30, Idle: time.Hour}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		for range 10 {
			time.Sleep(3 * startTime)
			claim(t, p, lane, "first")
		}
		time.Sleep(time.Minute)
		if n := lane.open(); n != 2 {
			t.Errorf("%d members are open", n)
		}
	})
}

func TestAGoalThatNeverEndsHoldsOneMemberUntilItIsGone(t *testing.T) {
	inPool(t, Options{Size: 3, Memory: 8 << 30, Idle: time.Hour}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		p.Wake(lane)
		time.Sleep(3 * startTime)
		lane.with(func() { lane.key = endless })
		time.Sleep(time.Minute)
		if n := lane.atWork(); n != 1 || lane.tidied > 0 {
			t.Errorf("%d members are at work, after %d tidyings", n, lane.tidied)
		}
		lane.with(func() { lane.key = "mended" })
		time.Sleep(tick + grace + 3*startTime)
		if n := lane.atWork(); n != 0 || lane.open() != 3 {
			t.Errorf("%d members are at work, and %d open", n, lane.open())
		}
	})
}

func TestAClaimDoesNotWaitLongForAnotherGoal(t *testing.T) {
	inPool(t, Options{Size: 1, Memory: 8 << 30, Idle: time.Hour}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		lane.key = endless
		p.Wake(lane)
		time.Sleep(time.Second)
		began := time.Now()
		if _, ok := p.Claim(t.Context(), lane, "mended"); ok || time.Since(began) != grace {
			t.Errorf("claimed = %v, after %v", ok, time.Since(began))
		}
	})
}

func TestAClaimWaitsForOnlyOneFailedStart(t *testing.T) {
	inPool(t, Options{Size: 3, Memory: 8 << 30, Idle: time.Hour}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		lane.broken, lane.startTakes = true, 15*time.Second
		p.Wake(lane)
		time.Sleep(time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()
		if _, ok := p.Claim(ctx, lane, "first"); ok || time.Since(began) > lane.startTakes {
			t.Errorf("claimed = %v, after %v", ok, time.Since(began))
		}
	})
}

func TestAGoalThatKillsItsMemberIsTriedOnce(t *testing.T) {
	inPool(t, Options{Size: 3, Memory: 8 << 30, Idle: time.Hour}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		lane.key = deadly
		p.Wake(lane)
		time.Sleep(10 * time.Minute)
		if n := len(lane.members()); n != 4 {
			t.Errorf("%d members were started, want the three and one replacement", n)
		}
		lane.with(func() { lane.key = "mended" })
		time.Sleep(longestTick + 3*startTime)
		if m := claim(t, p, lane, "mended"); m.key.Load() != "mended" {
			t.Errorf("prepared for %v", m.key.Load())
		}
	})
}

func TestAnUnusedLaneLooksLessOftenIfLookingIsDear(t *testing.T) {
	inPool(t, Options{Size: 1, Memory: 8 << 30, Idle: time.Hour}, func(t *testing.T, p *Pool[*member], lane *fakeLane) {
		lane.lookTakes = 25 * time.Millisecond
		looksIn := func(d time.Duration) (n int) {
			lane.with(func() { lane.looks = 0 })
			time.Sleep(d)
			lane.with(func() { n = lane.looks })
			return n
		}
		p.Wake(lane)
		time.Sleep(drowsyAfter + time.Second)
		if n := looksIn(100 * time.Second); n > 10 {
			t.Errorf("%d looks of 25 ms in 100 s", n)
		}
		if p.Touch(lane); looksIn(2*time.Second) < 3 {
			t.Error("a job did not wake the lane")
		}
	})
}
