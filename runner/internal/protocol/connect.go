package protocol

// A ConnectRequest makes a container a connector. It has a reply only if the login fails.
type ConnectRequest struct {
	ScratchDir string `json:"scratch_dir"`
	// Secrets are masked in the errors that jobs get.
	Secrets []string `json:"secrets"`
	// MaxRows and MaxBytes bound a statement's result. One that is cut is marked.
	MaxRows  int `json:"max_rows"`
	MaxBytes int `json:"max_bytes"`
}
