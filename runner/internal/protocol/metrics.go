package protocol

import "github.com/dbtbox/dbtbox/runner/internal/untrusted"

// A MetricsRequest asks for the named metrics, or for all.
type MetricsRequest struct {
	Metrics []string `json:"metrics"`
}

// A MetricsReply has the named metrics, then those that they are made of, and what all the named
// ones can be grouped by. With none named, it has every metric and saved query.
type MetricsReply struct {
	Metrics      []Metric     `json:"metrics"`
	SavedQueries []SavedQuery `json:"saved_queries"`
	GroupBy      []Grouping   `json:"group_by"`
}

// A Metric has a Definition, which is one line with all that decides its value.
type Metric struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Definition  string `json:"definition"`
	Label       string `json:"label,omitempty"`
	Description string `json:"description,omitempty"`
}

// A SavedQuery is a query of metrics that the project has named.
type SavedQuery struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Metrics     []string `json:"metrics"`
	GroupBy     []string `json:"group_by,omitempty"`
	Where       []string `json:"where,omitempty"`
	OrderBy     []string `json:"order_by,omitempty"`
	Limit       *int     `json:"limit,omitempty"`
}

// A Grouping is named as MetricFlow spells it.
type Grouping struct {
	Name string `json:"name"`
	Type string `json:"type"` // "categorical", "time" or "entity"
	// Grains are what may follow a time's name, after two underscores. The finest is first.
	Grains      []string `json:"grains,omitempty"`
	Description string   `json:"description,omitempty"`
}

// A QueryMetricsRequest has a SavedQuery, or else Metrics, GroupBy or both.
type QueryMetricsRequest struct {
	Metrics    []string `json:"metrics"`
	SavedQuery string   `json:"saved_query"`
	GroupBy    []string `json:"group_by"`
	Where      []string `json:"where"`
	OrderBy    []string `json:"order_by"`
	// StartTime and EndTime are in ISO 8601, with no zone.
	StartTime string     `json:"start_time"`
	EndTime   string     `json:"end_time"`
	AsIfBuilt *AsIfBuilt `json:"as_if_built"`
	// Explain asks for the SQL alone, and runs nothing.
	Explain  bool  `json:"explain"`
	Limit    int   `json:"limit"`
	MaxBytes int64 `json:"max_bytes"`
}

// A QueryMetricsReply has the groups' columns, and then the metrics'.
type QueryMetricsReply struct {
	Table ShowReply `json:"table"`
	SQL   string    `json:"sql"`
	// Period has the first and last moment that count, if the request bounds the time.
	Period []string `json:"period"`
}

// A MovedMetric has a metric's totals at the base and with the edit.
type MovedMetric struct {
	UniqueID string `json:"unique_id"`
	Before   any    `json:"before"`
	After    any    `json:"after"`
	// Change is "new" or "removed" for a metric that only one side has.
	Change string `json:"change,omitempty"`
	// At is the period that the values are of, for a metric that has no total.
	At string `json:"at,omitempty"`
	// NextRun marks one that a full refresh would not move.
	NextRun bool `json:"next_run,omitempty"`
	// Error says why it could no longer be queried.
	Error untrusted.Text `json:"error,omitzero"`
}
