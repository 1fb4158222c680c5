package protocol

// An ExecuteRequest runs one of dbt's commands as its own command line does.
type ExecuteRequest struct {
	Selection
	Command string   `json:"command"`
	Options []string `json:"options"` // each is one argument
	// Results is the path of the run_results.json that `retry` goes on from.
	Results string `json:"results"`
	// Sources is the path of a sources.json to start with in the target folder, if there is one.
	Sources string `json:"sources"`
	// Fingerprints are those of the warehouse's tables before the command.
	Fingerprints Fingerprints `json:"fingerprints"`
	// TakeFingerprints says that what the command builds holds the whole of what the working
	// tree's code gives, so that previews may later trust it.
	TakeFingerprints bool `json:"take_fingerprints"`
}

// An ExecuteReply comes whether or not nodes failed.
type ExecuteReply struct {
	TaskReply
	Success bool `json:"success"`
	// Compiled has the first nodes of the command "compile".
	Compiled []CompiledNode `json:"compiled"`
	// Fingerprints lacks those of the tables that the command touched, unless they were taken anew.
	Fingerprints Fingerprints `json:"fingerprints"`
}

// A DepsRequest runs `dbt deps` on a copy of the project's root files. It needs no load. The
// packages come back as a tar archive, on a stream.
type DepsRequest struct {
	Upgrade     bool              `json:"upgrade"`
	Lock        bool              `json:"lock"`     // only write the lock file
	Files       string            `json:"files"`    // a folder in the container
	Project     string            `json:"project"`  // relative to Files
	Packages    string            `json:"packages"` // relative to Project
	Hub         string            `json:"hub"`
	Vars        string            `json:"vars"` // YAML
	Env         map[string]string `json:"env"`
	Authorities string            `json:"authorities"` // PEM, to trust besides the public ones
}

// A DepsReply has the lock file that dbt left, if any.
type DepsReply struct {
	Lock []byte `json:"lock"`
}
