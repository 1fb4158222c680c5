package protocol

import (
	"github.com/dbtbox/dbtbox/runner/graph"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
)

// A CompileRequest has either a selection or a template.
type CompileRequest struct {
	Selection
	SQL      string `json:"sql"`
	MaxBytes int64  `json:"max_bytes"`
	// FileBytes is the room for the reply's Files.
	FileBytes int64 `json:"file_bytes"`
}

// A CompileReply has models first.
type CompileReply struct {
	Nodes []CompiledNode `json:"nodes"`
	// Omitted counts the nodes that compiled but did not fit.
	Omitted         int      `json:"omitted"`
	NeedsConnection []string `json:"needs_connection"`
	// Files has the SQL of the selected nodes, by its path in dbt's folder of compiled code.
	Files map[string]string `json:"files"`
	// FilesOmitted counts those that did not fit.
	FilesOmitted int `json:"files_omitted"`
}

// A CompiledNode is a node's SQL with its Jinja rendered.
type CompiledNode struct {
	UniqueID string `json:"unique_id"`
	SQL      string `json:"sql"`
}

// A ShowRequest has either a selection of one node, or a template.
type ShowRequest struct {
	Selection
	SQL       string     `json:"sql"`
	CTE       string     `json:"cte"`
	AsIfBuilt *AsIfBuilt `json:"as_if_built"`
	Limit     int        `json:"limit"`
	MaxBytes  int64      `json:"max_bytes"`
}

// A ShowReply is a query's first rows.
type ShowReply struct {
	Columns   []ResultColumn `json:"columns"`
	Rows      [][]any        `json:"rows"`
	Truncated bool           `json:"truncated"`
	// Node is the name of the node that was selected, if one was.
	Node string `json:"node,omitempty"`
	Inlining
}

// A ResultColumn has the warehouse's own name for its type.
type ResultColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// A TestRequest runs tests, and stores nothing.
type TestRequest struct {
	Selection
	AsIfBuilt *AsIfBuilt `json:"as_if_built"`
}

// A TestReply has each test's result.
type TestReply struct {
	TaskReply
	Inlining
}

// A TaskReply is the outcome of a dbt task.
type TaskReply struct {
	Results []NodeResult `json:"results"`
}

// A NodeResult is what dbt made of one node.
type NodeResult struct {
	UniqueID string           `json:"unique_id"`
	Status   string           `json:"status"` // dbt's own word
	Failures *int64           `json:"failures"`
	Seconds  float64          `json:"seconds"`
	Message  untrusted.Text   `json:"message,omitzero"`
	Sample   []map[string]any `json:"sample,omitempty"`
	// Error is set if the node broke, as opposed to a check that ran and failed.
	Error *untrusted.Failure `json:"error,omitempty"`

	MaxLoadedAt string `json:"max_loaded_at,omitempty"`
	AgeSeconds  *int64 `json:"age_seconds,omitempty"`
}

// A DebugReply is an answer even if the connection failed.
type DebugReply struct {
	// Guard says what a harmless trial of the connector's guard showed, if the job has a connector.
	Guard      string            `json:"guard,omitempty"`
	Connection Connection        `json:"connection"`
	Versions   map[string]string `json:"versions"`
	// Limits are what dbtbox can't do with the image's dbt.
	Limits []string `json:"limits"`
}

// A Connection says where the worker tried to connect, and how that went.
type Connection struct {
	OK       bool           `json:"ok"`
	Adapter  string         `json:"adapter"`
	Target   string         `json:"target"`
	Database string         `json:"database"`
	Schema   string         `json:"schema"`
	Message  untrusted.Text `json:"message,omitzero"`
}

// A ColumnsRequest asks for one node's columns.
type ColumnsRequest struct {
	AsIfBuilt
	Node  string `json:"node"`
	Spelt bool   `json:"spelt"` // fill in each column's SQL
	// PreferCode asks for the code's columns as if built even if the node has a table.
	PreferCode bool `json:"prefer_code"`
}

// A ColumnsReply has the columns of a node's table and those that its code gives now. Either may
// be empty, and Problem then says why.
type ColumnsReply struct {
	Table   []Column       `json:"table"`
	Code    []Column       `json:"code"`
	Problem untrusted.Text `json:"problem"`
}

// A Column has no type if it was only read from SQL.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
	SQL  string `json:"sql"` // the name as a query must spell it
}

// A TablesRequest asks for the tables of a schema: those named, or all.
type TablesRequest struct {
	Database string   `json:"database"`
	Schema   string   `json:"schema"`
	Tables   []string `json:"tables"`
}

// A TablesReply spells the schema as the warehouse does.
type TablesReply struct {
	Schema string  `json:"schema"`
	Tables []Table `json:"tables"`
}

// A Table is a relation in the warehouse.
type Table struct {
	Name    string   `json:"name"`
	SQL     string   `json:"sql"` // the name as a query must spell it
	Columns []Column `json:"columns"`
}

// A ColumnLineageRequest follows one column.
type ColumnLineageRequest struct {
	AsIfBuilt
	Node      string `json:"node"`
	Column    string `json:"column"`
	Direction string `json:"direction"`
	Depth     int    `json:"depth"`
	Limit     int    `json:"limit"`
}

// A ColumnLineageReply has the nearest columns, and where the trace could not go on.
type ColumnLineageReply struct {
	graph.Lineage
	Unresolved []UnresolvedColumn `json:"unresolved"`
}

// An UnresolvedColumn is a gap in a trace.
type UnresolvedColumn struct {
	graph.Ref
	Reason untrusted.Text `json:"reason"`
}
