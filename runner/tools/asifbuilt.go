package tools

import (
	"cmp"
	"context"
	"strings"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/internal/job"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/text"
)

// asIfBuilt returns what makes a request one "as if built", or nil for a plain one.
func asIfBuilt(ctx context.Context, j *job.Job, wanted bool) (*protocol.AsIfBuilt, error) {
	if !wanted {
		return nil, nil
	}
	fingerprints, err := j.Fingerprints(ctx)
	if err != nil {
		return nil, err
	}
	deployed, err := j.Deployed(ctx)
	return &protocol.AsIfBuilt{Fingerprints: fingerprints, Deployed: deployed}, err
}

// inlining says where the rows of an answer as if built came from. Other answers leave it empty.
type inlining struct {
	Inlined []string `json:"inlined,omitzero"` // computed from the working tree
	Trusted []string `json:"trusted,omitzero"` // read from their tables
	// FullyRefreshed lists the incremental models among the inlined ones.
	FullyRefreshed []string     `json:"fully_refreshed,omitzero"`
	NotInlined     []nodeReason `json:"not_inlined,omitzero"`
}

type nodeReason struct {
	UniqueID string `json:"unique_id"`
	Reason   string `json:"reason"`
}

func inliningOf(j *job.Job, n protocol.Inlining) inlining {
	return inlining{n.Inlined, n.Trusted, n.FullyRefreshed, reasonsOf(j, n.NotInlined)}
}

// reasonsOf is nil for nil.
func reasonsOf(j *job.Job, reasons []protocol.NodeReason) []nodeReason {
	if reasons == nil {
		return nil
	}
	shown := make([]nodeReason, len(reasons))
	for i, r := range reasons {
		shown[i] = nodeReason{r.UniqueID, j.Show(r.Reason)}
	}
	return shown
}

// fit takes half of the room at most, and returns the rest.
func (n *inlining) fit(room int) int {
	n.NotInlined = n.NotInlined[:runner.FitCount(n.NotInlined, room/8)] // they are warnings too
	for _, ids := range []*[]string{&n.Inlined, &n.Trusted, &n.FullyRefreshed} {
		if keep := runner.FitCount(*ids, room/8); keep < len(*ids) {
			*ids = append((*ids)[:keep], "…and more")
		}
	}
	return room - runner.SizeOf(n)
}

func (n *inlining) render(w *text.Writer) { n.lines(w.Linef, shortNames) }

// lines writes the account, with each list of ids as names gives it.
func (n *inlining) lines(linef func(string, ...any), names func([]string) string) {
	if n.Inlined == nil {
		return
	}
	linef("As if built. Inlined, as edited or not known to be current: %s. Read from trusted tables: %s.", names(n.Inlined), names(n.Trusted))
	if len(n.FullyRefreshed) > 0 {
		linef("Incremental models count as fully refreshed: %s.", names(n.FullyRefreshed))
	}
}

func shortNames(ids []string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = shortName(id)
	}
	return listOrNone(names)
}

func listOrNone(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }

// shortName drops the type and the package from a node's id.
func shortName(id string) string {
	parts := strings.SplitN(id, ".", 3)
	return parts[len(parts)-1]
}
