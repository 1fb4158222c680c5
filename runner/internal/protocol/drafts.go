package protocol

// A DescriptionsRequest asks what the project says of some of a node's columns.
type DescriptionsRequest struct {
	AsIfBuilt
	Node    string   `json:"node"`
	Columns []string `json:"columns"`
}

// A DescriptionsReply leaves out the columns that nothing describes.
type DescriptionsReply struct {
	Node Description `json:"node"`
	// Columns has each one's own description, or else that of the column that it is a copy of.
	Columns map[string]Description `json:"columns"`
}

// A Description has a template if it was written as one that gives the same text in the node's YAML.
type Description struct {
	Text     string `json:"text"`
	Template string `json:"template"`
}

// A UnitTestsRequest asks what the unit tests of a model must be given.
type UnitTestsRequest struct {
	AsIfBuilt
	Node string `json:"node"`
}

// A UnitTestsReply has a test of a full refresh, and one of an incremental run if that differs.
type UnitTestsReply struct {
	Tests []UnitTest `json:"tests"`
	// Version is the model's, as a number or a string. dbt tells the two apart.
	Version any `json:"version"`
}

// A UnitTest has no values.
type UnitTest struct {
	Name string `json:"name"`
	// Incremental is what is_incremental() must return, or nil if it needs no override.
	Incremental *bool     `json:"incremental"`
	Given       []Fixture `json:"given"`
	Expect      []Column  `json:"expect"`
}

// A Fixture stands in for one input, and has the columns that the model reads of it.
type Fixture struct {
	Input   string   `json:"input"` // such as ref('orders')
	Columns []Column `json:"columns"`
	// AsSQL marks an input whose columns dbt can't learn from the warehouse.
	AsSQL bool `json:"as_sql"`
}
