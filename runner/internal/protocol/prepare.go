package protocol

// A Setup is everything besides the project's files that a parse depends on.
type Setup struct {
	Profile   string            `json:"profile"`
	Target    string            `json:"target"`
	Vars      string            `json:"vars"`    // YAML
	Options   []string          `json:"options"` // a person's for dbt, each one argument
	Env       map[string]string `json:"env"`
	Warehouse WarehouseSetup    `json:"warehouse"` // it has the class, so no cache crosses classes
}

// A WarehouseSetup is the worker's view of a warehouse. It holds no secret.
type WarehouseSetup struct {
	Kind    string         `json:"kind"` // "duckdb", "postgres", "remote" or "connected"
	Write   bool           `json:"write"`
	Profile map[string]any `json:"profile"`
	// Ports has the loopback port in the container for each of the warehouse's services.
	Ports map[string]int `json:"ports,omitempty"`
}

// A LoadRequest brings the worker's manifest in line with the project's folder.
type LoadRequest struct {
	Setup
	ProjectDir string `json:"project_dir"`
	ScratchDir string `json:"scratch_dir"`
	TargetDir  string `json:"target_dir"`
	// StartFrom is "" for a clean parse, FromMemory, or the path of a saved manifest.
	StartFrom string `json:"start_from"`
	// Changed lists the files that differ from those of the manifest to start from.
	Changed []string `json:"changed"`
	// Expect has what the host has changed in ProjectDir since the last load: the SHA-256 of each
	// file in hex, or "" for one that it removed. A file share can show a container an old file, so
	// the worker checks them, and fails with the code "unavailable" rather than read one.
	Expect map[string]string `json:"expect"`
}

// FromMemory starts a parse from the manifest of the worker's last load.
const FromMemory = "memory"
