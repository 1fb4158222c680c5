package records

import (
	"math"
	"slices"
	"time"
	"unicode/utf8"
)

// A job is queued, then running, and ends in one of the other statuses.
const (
	StatusQueued    = "queued"
	StatusRunning   = "running"
	StatusSucceeded = "succeeded"
	StatusFailed    = "failed"
	StatusDenied    = "denied"
	StatusTimedOut  = "timed_out"
	StatusCancelled = "cancelled"
	StatusLost      = "lost"
)

const (
	maxTextBytes  = 8 << 10 // any one field or log line
	maxNodesBytes = 1 << 20 // all of a job's node results
	nodeOverhead  = 80      // a node's keys and numbers in JSON
	clipMark      = "… [truncated]"
)

// A Record is what is known of one job.
type Record struct {
	JobID        string    `json:"job_id"`
	Owner        string    `json:"owner,omitzero"` // the process that runs it
	Caller       string    `json:"caller,omitzero"`
	Project      string    `json:"project,omitzero"`
	Target       string    `json:"target,omitzero"`
	Tool         string    `json:"tool,omitzero"`
	Class        string    `json:"class,omitzero"`
	Decision     string    `json:"decision,omitzero"` // "allowed" or "denied"
	Status       string    `json:"status"`
	Snapshot     string    `json:"snapshot,omitzero"`
	Image        string    `json:"image,omitzero"`
	Cached       bool      `json:"cached,omitzero"`
	CreatedAt    time.Time `json:"created_at,omitzero"`
	StartedAt    time.Time `json:"started_at,omitzero"`
	FinishedAt   time.Time `json:"finished_at,omitzero"`
	ErrorCode    string    `json:"error_code,omitzero"`
	ErrorMessage string    `json:"error_message,omitzero"`
	Nodes        []Node    `json:"nodes,omitzero"`
	NodesOmitted int       `json:"nodes_omitted,omitzero"` // how many did not fit
}

// A Node is dbt's result for one node.
type Node struct {
	UniqueID string  `json:"unique_id"`
	Status   string  `json:"status"`
	Message  string  `json:"message,omitzero"`
	Failures *int64  `json:"failures,omitzero"`
	Seconds  float64 `json:"seconds,omitzero"`
}

// Final reports whether the job has ended, after which its record never changes.
func (r Record) Final() bool {
	return slices.Contains([]string{
		StatusSucceeded, StatusFailed, StatusDenied, StatusTimedOut, StatusCancelled, StatusLost,
	}, r.Status)
}

// bounded returns r within the limits. A denied call's names are whatever the
// caller sent, so they are cut like messages.
func (r Record) bounded() Record {
	for _, text := range []*string{
		&r.Owner, &r.Caller, &r.Project, &r.Target, &r.Tool, &r.Class, &r.Decision,
		&r.Snapshot, &r.Image, &r.ErrorCode, &r.ErrorMessage,
	} {
		*text = clip(*text)
	}
	kept := boundNodes(r.Nodes)
	r.NodesOmitted += len(r.Nodes) - len(kept)
	r.Nodes = kept
	return r
}

// boundNodes keeps, in order, the nodes that fit. Those that went wrong get room first.
func boundNodes(nodes []Node) []Node {
	nodes = slices.Clone(nodes)
	room, fits := maxNodesBytes, make([]bool, len(nodes))
	for _, routine := range []bool{false, true} {
		for i := range nodes {
			n := &nodes[i]
			if routine != slices.Contains([]string{"success", "pass", "skipped", "no-op"}, n.Status) {
				continue
			}
			n.UniqueID, n.Status, n.Message = clip(n.UniqueID), clip(n.Status), clip(n.Message)
			if math.IsNaN(n.Seconds) || math.IsInf(n.Seconds, 0) {
				n.Seconds = 0 // JSON has no such numbers
			}
			if size := nodeOverhead + len(n.UniqueID) + len(n.Status) + len(n.Message); size <= room {
				room, fits[i] = room-size, true
			}
		}
	}
	var kept []Node
	for i, n := range nodes {
		if fits[i] {
			kept = append(kept, n)
		}
	}
	return kept
}

// clip cuts text to maxTextBytes, between characters, and marks the cut.
func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	end := maxTextBytes - len(clipMark)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + clipMark
}
