package pool

import "time"

// shrinkAfter is how long a lane stays ready for another burst like its last.
const shrinkAfter = 5 * time.Minute

// A demand follows a lane's bursts. A burst is the claims that come before the lane is full again.
type demand struct {
	burst  int // under way
	peak   int // of the recent ones
	peakAt time.Time
}

func (d *demand) claim(most int) {
	// A burst of half the peak keeps it up, so that one outlier doesn't hold memory for ever.
	if d.burst = min(d.burst+1, most); 2*d.burst > d.recent() {
		d.peak, d.peakAt = max(d.recent(), d.burst), time.Now()
	}
}

func (d *demand) met() { d.burst = 0 }

func (d *demand) recent() int {
	if time.Since(d.peakAt) > shrinkAfter {
		return 0
	}
	return d.peak
}
