package soak

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

const (
	// idleConnections is how many the server's engine client may keep. Each has two goroutines.
	idleConnections = 6
	// heapSlackKiB is for buffers and maps that have grown to their working size.
	heapSlackKiB = 1024
)

// A rest is what a server holds while it has no client, job or container.
type rest struct {
	goroutines, files, heapKiB, residentMiB int
}

// metrics returns the sum of each metric over its labels.
func (s *server) metrics(t *testing.T) map[string]float64 {
	t.Helper()
	sums := map[string]float64{}
	for line := range strings.Lines(s.get(t, "/metrics")) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		fields := strings.Fields(line)
		name, _, _ := strings.Cut(fields[0], "{")
		value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
		harness.Must(t, err)
		sums[name] += value
	}
	return sums
}

// awaitRest waits until the server holds nothing of the work that it did, and no more goroutines or
// files than at first, which may be nil.
func (s *server) awaitRest(t *testing.T, first *rest) rest {
	t.Helper()
	var m map[string]float64
	if !harness.Poll(func() bool {
		m = s.metrics(t)
		return m["dbtbox_jobs_running"]+m["dbtbox_jobs_queued"]+m["dbtbox_sessions"] == 0 && len(s.Containers()) == 0 &&
			(first == nil || int(m["go_goroutines"]) <= first.goroutines+2*idleConnections && int(m["process_open_fds"]) <= first.files+idleConnections)
	}) {
		t.Fatalf("the server did not come to rest: it has the containers %v, began with %+v, and has the metrics %v", s.Containers(), first, m)
	}
	// Scrapes make garbage, and after two collections the runtime's goal is twice the live heap.
	// What is allocated during a collection counts as live, so the lowest goal is the truest.
	const collections, goal = "go_gc_duration_seconds_count", "go_memstats_next_gc_bytes"
	lowest := math.Inf(1)
	for start := m[collections]; m[collections] < start+5; {
		if m = s.metrics(t); m[collections] >= start+2 {
			lowest = min(lowest, m[goal])
		}
	}
	return rest{
		goroutines: int(m["go_goroutines"]), files: int(m["process_open_fds"]),
		heapKiB: int(lowest) / 2 >> 10, residentMiB: int(m["process_resident_memory_bytes"]) >> 20,
	}
}

// mustBeFlat doesn't judge resident memory, which the runtime gives back in its own time.
func mustBeFlat(t *testing.T, early, last rest) {
	t.Helper()
	if last.heapKiB > early.heapKiB+heapSlackKiB {
		t.Errorf("the live heap grew from %d KiB to %d KiB", early.heapKiB, last.heapKiB)
	}
}
