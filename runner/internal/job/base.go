package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/gitbase"
	"github.com/dbtbox/dbtbox/runner/internal/box"
	"github.com/dbtbox/dbtbox/runner/internal/parsecache"
	"github.com/dbtbox/dbtbox/runner/internal/protocol"
	"github.com/dbtbox/dbtbox/runner/snapshot"
)

const baseFolder = "base"

// Base puts the project as it was at a git ref in the job's container. With no ref it takes the
// saved manifest, or else HEAD. A job has one base.
//
// The base is parsed within a request, so its code can't shape a cache.
func (j *Job) Base(ctx context.Context, ref string) (_ *protocol.Base, err error) {
	if ref == "" && j.hasSaved() {
		j.base, err = j.savedBase(ctx, j.deferral.State)
	} else {
		j.base, err = j.gitBase(ctx, ref)
	}
	return j.base, err
}

// MergeBase is Base for the commit at which HEAD left a ref. It prefers git to the saved manifest,
// which has neither vars nor seeds.
func (j *Job) MergeBase(ctx context.Context, ref string) (*protocol.Base, error) {
	switch {
	case strings.Contains(ref, "..."):
		return j.Base(ctx, ref)
	case ref != "":
		return j.Base(ctx, ref+"...")
	}
	base, err := j.Base(ctx, "HEAD")
	if fault.CodeOf(err) == fault.InvalidParams && j.hasSaved() {
		return j.Base(ctx, "")
	}
	return base, err
}

func (j *Job) capture(ctx context.Context, ref string) (_ *snapshot.Snapshot, commit string, _ error) {
	source, _, err := j.terms.Project.Source()
	if err != nil {
		return nil, "", err
	}
	past, commit, err := gitbase.Capture(ctx, source, j.plan.Snapshot, ref)
	if err != nil {
		return nil, "", j.baseFault(ctx, err)
	}
	return past, commit, nil
}

func (j *Job) gitBase(ctx context.Context, ref string) (*protocol.Base, error) {
	plan, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	past, commit, err := j.capture(ctx, ref)
	if err != nil {
		return nil, err
	}
	j.baseRef = ref
	defer past.Release()
	base := &protocol.Base{Name: fmt.Sprintf("%s (%.12s)", cmp.Or(strings.TrimSuffix(ref, "..."), "HEAD"), commit)}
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

func (j *Job) baseFault(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, gitbase.ErrNoRepository), errors.Is(err, gitbase.ErrNoCommits):
		return fault.Wrap(fault.InvalidParams, err).WithHint("Commit the project, or the operator can set base_manifest. impact and diff need no base if you name the models.")
	case errors.Is(err, gitbase.ErrUnknownRef), errors.Is(err, gitbase.ErrNoProject):
		return fault.Wrap(fault.InvalidParams, err)
	}
	return j.terms.Project.Fault(err)
}
