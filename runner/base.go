package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/gitbase"
	"github.com/dbtbox/dbtbox/runner/snapshot"
	"github.com/dbtbox/dbtbox/runner/worker"
)

// A Base is the version of the project that an edit is measured against, as the worker is told of
// it. With neither Dir nor Manifest, its files are the working tree's.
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

// Base puts the project as it was at a git ref in the job's container. With no ref it takes the
// operator's saved manifest, or else HEAD.
//
// The base is parsed within a request, so its code can't shape a cache.
func (j *Job) Base(ctx context.Context, ref string) (*Base, error) {
	if saved := j.Config().BaseManifest; ref == "" && saved != "" {
		const name = "manifest.json"
		dir, err := j.Place(ctx, "base", func(dir string) error {
			if err := copyFile(saved, filepath.Join(dir, name)); err != nil {
				return fault.New(fault.Unavailable, "The file that base_manifest names can't be read.").Because(err)
			}
			return nil
		})
		return &Base{Name: "the saved manifest", Manifest: path.Join(dir, name)}, err
	}

	current, err := j.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	past, commit, err := gitbase.Capture(ctx, j.project.source, current, ref)
	if err != nil {
		return nil, baseFault(ctx, err)
	}
	defer past.Release()
	base := &Base{Name: fmt.Sprintf("%s (%.12s)", cmp.Or(ref, "HEAD"), commit)}
	if past.Hash == current.Hash {
		return base, nil
	}
	changes := snapshot.Diff(current.Files, past.Files)
	base.Changed = slices.Concat(changes.Added, changes.Modified, changes.Removed)
	base.Partial = worker.CanParsePartly(current.Project, changes)
	base.Dir, err = j.Place(ctx, "base", func(dir string) error { return past.Sync(dir, nil) })
	return base, err
}

func baseFault(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, gitbase.ErrNoRepository), errors.Is(err, gitbase.ErrNoCommits):
		return fault.Wrap(fault.InvalidParams, err).WithHint("Name the models instead, with no base; or the operator can set base_manifest.")
	case errors.Is(err, gitbase.ErrUnknownRef), errors.Is(err, gitbase.ErrNoProject):
		return fault.Wrap(fault.InvalidParams, err)
	}
	return snapshotFault(err)
}

// copyFile makes a copy that the container's user can read.
func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(0o644), out.Close())
}
