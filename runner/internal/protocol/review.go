package protocol

// A ReviewRequest compares a build of the working tree with one of Base, on the same inputs.
type ReviewRequest struct {
	AsIfBuilt
	Selection
	Base Base `json:"base"`
	// Vouch is the caller's word that production was built from Base.
	Vouch bool `json:"vouch"`
	// Samples lets rows of the warehouse into the reply.
	Samples bool `json:"samples"`
	// Seconds is how long it may take. What it has not reached by then is unchecked.
	Seconds float64 `json:"seconds"`
}

// A ReviewReply has the findings. The verdict on them is the host's.
type ReviewReply struct {
	// Impact is nil if time ran out before the base was read.
	Impact    *ImpactReply  `json:"impact"`
	Breaks    []BrokenModel `json:"breaks"`
	Diffs     []ModelDiff   `json:"diffs"` // only those that differ
	Unchecked []NodeReason  `json:"unchecked"`
	// Results has the tests that the edit could move, less those in AlreadyFailing.
	Results        []NodeResult `json:"results"`
	AlreadyFailing []string     `json:"already_failing"`
	// Same has the nodes whose rows were compared, and do not differ.
	Same []string `json:"same"`
	// Metrics has those that move.
	Metrics []MovedMetric `json:"metrics"`
	// Exposures has those that read something which differs, breaks or is unchecked.
	Exposures []string `json:"exposures"`
	// Retyped has each column whose type changes, and what reads it.
	Retyped []RemovedColumn `json:"retyped"`
	// Parents has, for each changed or affected node but tests, those of them that it reads.
	Parents map[string][]string `json:"parents"`
}
