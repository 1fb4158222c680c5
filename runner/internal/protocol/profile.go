package protocol

// A ProfileRequest asks for the figures of some of a table's columns, or of its first ones.
type ProfileRequest struct {
	Node      string     `json:"node"`
	Columns   []string   `json:"columns"`
	Where     string     `json:"where"`
	AsIfBuilt *AsIfBuilt `json:"as_if_built"`
	// MaxColumns bounds the query's width, and Top the commonest values of each column.
	MaxColumns int `json:"max_columns"`
	Top        int `json:"top"`
}

// A ProfileReply counts every row that the request's condition keeps.
type ProfileReply struct {
	RowCount int64            `json:"row_count"`
	Columns  []ProfiledColumn `json:"columns"`
	// Skipped names the columns past the request's bound.
	Skipped []string `json:"skipped"`
	Inlining
}

// A ProfiledColumn has Min and Max only if it holds numbers, times or text. Null is not a value.
type ProfiledColumn struct {
	Name     string       `json:"name"`
	Type     string       `json:"type"`
	Nulls    int64        `json:"nulls"`
	Distinct int64        `json:"distinct"`
	Min      any          `json:"min"`
	Max      any          `json:"max"`
	Top      []ValueCount `json:"top"`
}

// A ValueCount says how many rows have a value.
type ValueCount struct {
	Value any   `json:"value"`
	Count int64 `json:"count"`
}
