package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/gitbase"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

const baseFolder = "base"

// Base puts the project as it was at a git ref in the job's container. With no ref it takes the
// operator's saved manifest, or else HEAD.
//
// The base is parsed within a request, so its code can't shape a cache.
func (j *Job) Base(ctx context.Context, ref string) (*protocol.Base, error) {
	if saved := j.Config().BaseManifest; ref == "" && saved != "" {
		return j.savedBase(ctx, saved)
	}
	plan, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	source, _, err := j.terms.Project.Source()
	if err != nil {
		return nil, err
	}
	past, commit, err := gitbase.Capture(ctx, source, plan.Snapshot, ref)
	if err != nil {
		return nil, j.baseFault(ctx, err)
	}
	defer past.Release()
	base := &protocol.Base{Name: fmt.Sprintf("%s (%.12s)", cmp.Or(ref, "HEAD"), commit)}
	if past.Hash == plan.Snapshot.Hash {
		return base, nil
	}
	s, err := j.open(ctx)
	if err != nil {
		return nil, err
	}
	changes := snapshot.Diff(plan.Snapshot.Files, past.Files)
	base.Dir = path.Join(box.ReadOnlyDir, baseFolder)
	base.Changed, base.Partial = parsecache.Paths(changes), parsecache.CanParsePartly(plan.Snapshot.Project, changes)
	return base, s.worker.Box().Put(ctx, baseFolder, past)
}

func (j *Job) savedBase(ctx context.Context, file string) (*protocol.Base, error) {
	manifest, err := os.Open(file)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The file that base_manifest names can't be read.").Because(err)
	}
	defer manifest.Close()
	inBox, err := j.Copy(ctx, path.Join(baseFolder, "manifest.json"), manifest)
	return &protocol.Base{Name: "the saved manifest", Manifest: inBox}, err
}

func (j *Job) baseFault(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, gitbase.ErrNoRepository), errors.Is(err, gitbase.ErrNoCommits):
		return fault.Wrap(fault.InvalidParams, err).WithHint("Name the models instead, with no base; or the operator can set base_manifest.")
	case errors.Is(err, gitbase.ErrUnknownRef), errors.Is(err, gitbase.ErrNoProject):
		return fault.Wrap(fault.InvalidParams, err)
	}
	return j.terms.Project.Fault(err)
}
