package protocol

// A RemovedColumn is one that a node had in the base.
type RemovedColumn struct {
	UniqueID string         `json:"unique_id"`
	Column   string         `json:"column"`
	ReadBy   []ColumnReader `json:"read_by"`
	// Unchecked lists the nodes in or below which there may be more readers. Each is a warning too.
	Unchecked []string `json:"unchecked,omitempty"`
}

// A ColumnReader is a node that reads a column, or one of its own columns that is made from it.
type ColumnReader struct {
	UniqueID string `json:"unique_id"`
	// Column is the reader's own, if Use is select or star. Otherwise it is the column that is read, by
	// the name that it has there.
	Column string `json:"column"`
	// Use is select, join, filter, group, order, window, qualify, unused, test, unit_test,
	// semantic_model, metric or config; or star, for a node that passes the column on unnamed.
	Use string `json:"use"`
}
