package protocol

import "github.com/dbtbox/dbtbox/runner/internal/untrusted"

// Fingerprints say what dbtbox built a warehouse's tables from, by node id. The worker makes and
// checks them; the host only keeps them.
type Fingerprints map[string]string

// AsIfBuilt asks for the answer that a build of the working tree would give.
type AsIfBuilt struct {
	Fingerprints Fingerprints `json:"fingerprints"`
	// Deployed is the code that production was built from, if that is known.
	Deployed *Base `json:"deployed"`
}

// Inlining says where the rows of an answer as if built came from. Other answers leave it out.
type Inlining struct {
	Inlined []string `json:"inlined,omitzero"` // computed from the working tree
	Trusted []string `json:"trusted,omitzero"` // read from their tables
	// FullyRefreshed lists the incremental models among the inlined ones.
	FullyRefreshed []string     `json:"fully_refreshed,omitzero"`
	NotInlined     []NodeReason `json:"not_inlined,omitzero"`
}

// A NodeReason says why a node is in a list.
type NodeReason struct {
	UniqueID string         `json:"unique_id"`
	Reason   untrusted.Text `json:"reason"`
}

// A Base is the version of the project that an edit is measured against. With neither Dir nor
// Manifest, its files are the working tree's.
type Base struct {
	Name     string `json:"name"`               // for a person
	Manifest string `json:"manifest,omitempty"` // in the container
	Dir      string `json:"dir,omitempty"`      // in the container
	// Partial allows parsing only the Changed files, on top of the working tree's manifest.
	Partial bool     `json:"partial"`
	Changed []string `json:"changed"`
}

// Same reports whether the base is known, without parsing it, to be the working tree.
func (b *Base) Same() bool { return b.Dir == "" && b.Manifest == "" }

// An ImpactRequest takes the selected nodes as changed. With none, nothing has changed.
type ImpactRequest struct {
	Models []string `json:"models"`
}

// An ImpactSinceRequest finds what has changed by comparing.
type ImpactSinceRequest struct {
	Base Base `json:"base"`
}

// An ImpactReply is what changed, and what lies downstream of that.
type ImpactReply struct {
	Changed        []NodeReason    `json:"changed"`
	Affected       []AffectedNode  `json:"affected"` // nearest first, without the changed ones
	RemovedColumns []RemovedColumn `json:"removed_columns"`
	// Select and FullRefresh are the options of the build that it calls for.
	Select      []string `json:"select"`
	FullRefresh bool     `json:"full_refresh"`
}

// An AffectedNode lies some steps below a changed one.
type AffectedNode struct {
	UniqueID string `json:"unique_id"`
	Distance int    `json:"distance"`
}

// A DiffRequest compares Models, or else those that the changes from Base affect.
type DiffRequest struct {
	AsIfBuilt
	Models []string `json:"models"`
	Key    []string `json:"key"`
	Base   *Base    `json:"base"`
	// Vouch is the caller's word that the warehouse was built from Base.
	Vouch bool `json:"vouch"`
	Limit int  `json:"limit"` // of models
	// AgainstBase compares with what Base's code gives, and not with the tables.
	AgainstBase   bool     `json:"against_base"`
	NextRun       bool     `json:"next_run"`
	Where         string   `json:"where"`
	IgnoreColumns []string `json:"ignore_columns"`
	Tolerance     *float64 `json:"tolerance"`
}

// A DiffReply has each model that was compared, and each that would not build.
type DiffReply struct {
	Diffs   []ModelDiff   `json:"diffs"`
	Broken  []BrokenModel `json:"broken"`
	Omitted int           `json:"omitted"`
	Inlining
}

// A BrokenModel would not build.
type BrokenModel struct {
	UniqueID string            `json:"unique_id"`
	Error    untrusted.Failure `json:"error"`
}

// A ModelDiff counts keys if it has a Key, and otherwise rows, none of which then counts as changed.
type ModelDiff struct {
	UniqueID   string   `json:"unique_id"`
	New        bool     `json:"new,omitempty"` // it has no table yet
	Key        []string `json:"key"`
	RowsBefore int64    `json:"rows_before"`
	RowsAfter  int64    `json:"rows_after"`
	Added      int64    `json:"added"`
	Removed    int64    `json:"removed"`
	Changed    int64    `json:"changed"`
	// DuplicateKeys counts the keys that have several rows on either side.
	DuplicateKeys  int64            `json:"duplicate_keys,omitempty"`
	ColumnsAdded   []string         `json:"columns_added"`
	ColumnsRemoved []string         `json:"columns_removed"`
	ColumnsRetyped []RetypedColumn  `json:"columns_retyped"`
	ColumnsChanged map[string]int64 `json:"columns_changed"`
	Sample         []RowChange      `json:"sample"`
	// Table is the relation that it was compared with, if it was one.
	Table string `json:"table,omitempty"`
	// NextRun marks a comparison after a run with no full refresh.
	NextRun bool `json:"next_run,omitempty"`
	// NotDeterministic says why two builds of the same code could differ.
	NotDeterministic string `json:"not_deterministic,omitempty"`
}

// A RetypedColumn is on both sides of a diff, with two types.
type RetypedColumn struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// A RowChange of a changed row has only its key and the columns that differ.
type RowChange struct {
	Change string         `json:"change"`
	Before map[string]any `json:"before,omitempty"`
	After  map[string]any `json:"after,omitempty"`
}
