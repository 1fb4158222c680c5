// Package gitbase reads a project as it was at a git ref. It owns finding the
// repository and reading its objects, and trusts neither: it never runs git,
// obeys no setting, and reads nothing outside the repository's own folder.
//
// Which files are kept is for package snapshot to say.
package gitbase

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/dbtbox/dbtbox/runner/snapshot"
)

// Errors from Capture match these, or those of package snapshot.
var (
	ErrNoRepository = errors.New("the project is not in a git repository")
	ErrNoCommits    = errors.New("the current git branch has no commits")
	ErrUnknownRef   = errors.New("unknown git ref")
	ErrNoProject    = errors.New("the project did not exist")
	// ErrUnreadable means a repository that is damaged, in a format that can't
	// be read, or not provably the project's own.
	ErrUnreadable = errors.New("the git repository can't be read")
)

// Capture returns src's project as it was at ref, and the commit's full hash.
// Packages that the commit doesn't hold and untracked data files come from
// current. The caller releases the snapshot.
//
// A ref is HEAD (also when empty), a branch, a tag or a full or short hash,
// followed by any number of ~n and ^n. A...B is the merge base of two refs,
// either of which may be left out.
func Capture(ctx context.Context, src *snapshot.Source, current *snapshot.Snapshot, ref string) (snap *snapshot.Snapshot, commit string, err error) {
	defer func() {
		// go-git is given bytes that the agent wrote; they must not end the server.
		if recover() != nil {
			snap, commit, err = nil, "", fmt.Errorf("%w: it is damaged; check it with `git fsck`", ErrUnreadable)
		}
	}()
	if ref == "" {
		ref = "HEAD"
	}
	repo, err := find(src.Root())
	if err != nil {
		return nil, "", err
	}
	defer repo.close()

	c, err := repo.resolveBase(ctx, ref)
	if err != nil {
		return nil, "", err
	}
	commit = c.Hash.String()
	version := snapshot.Version{ID: commit, Dir: repo.worktree, Tree: &tree{repo: repo, hash: c.TreeHash}}
	snap, err = src.CaptureVersion(ctx, version, current)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", fmt.Errorf("%w at %q: commit %.12s has no dbt_project.yml in the project's folder; commit it, or choose a later ref", ErrNoProject, ref, commit)
	}
	if err != nil {
		return nil, "", fmt.Errorf("at %q: %w", ref, err)
	}
	return snap, commit, nil
}
