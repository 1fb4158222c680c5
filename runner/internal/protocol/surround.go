package protocol

// A SurroundRequest tells a container what lies beside the working tree, for the job's later
// requests. A nil field leaves that part as it is.
type SurroundRequest struct {
	Production *Production `json:"production"`
	// State is what state: selectors compare with.
	State *Base `json:"state"`
}

// Production is where a job reads what its own target lacks.
type Production struct {
	Name      string              `json:"name"` // for a person
	Relations map[string]Relation `json:"relations"`
	// Favor reads production's relation even where the job's target has one.
	Favor bool `json:"favor"`
}

// A RelationsReply has the relation of each node and source that has one, by its id.
type RelationsReply struct {
	Relations map[string]Relation `json:"relations"`
}

// A Relation is a table or a view, which may not have been built.
type Relation struct {
	Database   string `json:"database"`
	Schema     string `json:"schema"`
	Identifier string `json:"identifier"`
	SQL        string `json:"sql"` // the name as a query must spell it
	// A source has these, as its YAML has them before they are rendered.
	WrittenDatabase string `json:"written_database"`
	WrittenSchema   string `json:"written_schema"`
	// WrittenIdentifier is empty if it is not known, as in a saved manifest.
	WrittenIdentifier string `json:"written_identifier"`
}
