package worker

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/warehouse"
)

// Setup is everything besides the project's files that a parse depends on.
type Setup struct {
	Profile   string            `json:"profile"`
	Target    string            `json:"target"`
	Vars      string            `json:"vars"` // YAML
	Env       map[string]string `json:"env"`
	Warehouse warehouse.Setup   `json:"warehouse"` // it has the class, so no cache crosses classes
}

// An Input is all that a parse depends on.
type Input struct {
	Snapshot *snapshot.Snapshot
	Setup    Setup

	family string // the same for every snapshot of one project with one Setup and image
}

// NewInput returns the input of a parse, on an image, of the project in a host folder.
func NewInput(image, projectDir string, snap *snapshot.Snapshot, setup Setup) (Input, error) {
	data, err := json.Marshal([]any{image, projectDir, setup})
	sum := sha256.Sum256(data)
	return Input{Snapshot: snap, Setup: setup, family: hex.EncodeToString(sum[:])}, err
}

// Key is the same only for inputs that parse alike.
func (in Input) Key() string { return in.family + "/" + in.Snapshot.Hash }
