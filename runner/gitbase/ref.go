package gitbase

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

const (
	maxRefLength = 512
	maxTagDepth  = 16
)

var (
	revision  = regexp.MustCompile(`^([^~^]+)((?:[~^]\d{0,4})*)$`)
	step      = regexp.MustCompile(`([~^])(\d*)`)
	shortHash = regexp.MustCompile(`^[0-9a-fA-F]{4,40}$`)
	fullName  = regexp.MustCompile(`^(refs/.+|([A-Z]+_)*HEAD)$`)
)

// resolve finds the commit that git would. go-git's own ResolveRevision answers
// HEAD for HEAD@{1}, and prefers a hash that starts with "db" to the branch db.
func (r *repository) resolve(ctx context.Context, ref string) (*object.Commit, error) {
	m := revision.FindStringSubmatch(ref)
	if m != nil && m[1] == "@" {
		m[1] = "HEAD"
	}
	if m == nil || len(ref) > maxRefLength || plumbing.NewTagReferenceName(m[1]).Validate() != nil {
		return nil, fmt.Errorf("%w %.80q: give a branch, a tag or a commit hash, with ~n or ^n if needed, or A...B for a merge base", ErrUnknownRef, ref)
	}
	hash, err := r.lookup(m[1])
	if err != nil {
		return nil, err
	}
	commit, err := r.commit(hash)
	if errors.Is(err, object.ErrUnsupportedObject) {
		return nil, fmt.Errorf("%w %q: it is not a commit", ErrUnknownRef, ref)
	}
	if err != nil {
		return nil, unreadable(err)
	}

	for _, s := range step.FindAllStringSubmatch(m[2], -1) {
		n, err := strconv.Atoi(s[2])
		if err != nil {
			n = 1 // a bare ~ or ^
		}
		generations, parent := n, 0
		if s[1] == "^" {
			generations, parent = min(n, 1), n-1
		}
		for range generations {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if parent >= len(commit.ParentHashes) {
				return nil, fmt.Errorf("%w %q: commit %.12s has no such parent", ErrUnknownRef, ref, commit.Hash)
			}
			if commit, err = r.commit(commit.ParentHashes[parent]); err != nil {
				return nil, unreadable(err)
			}
		}
	}
	return commit, nil
}

// lookup tries name as a ref, in git's order, and then as the start of a hash.
func (r *repository) lookup(name string) (plumbing.Hash, error) {
	for _, rule := range plumbing.RefRevParseRules {
		candidate := fmt.Sprintf(rule, name)
		if !fullName.MatchString(candidate) {
			continue // "config" is a file in .git, but not a ref
		}
		ref, err := storer.ResolveReference(r.storage, plumbing.ReferenceName(candidate))
		if err == nil {
			return ref.Hash(), nil
		}
		if !errors.Is(err, plumbing.ErrReferenceNotFound) {
			return plumbing.ZeroHash, unreadable(err)
		}
	}
	if name == "HEAD" {
		if _, err := r.storage.Reference(plumbing.HEAD); err != nil {
			return plumbing.ZeroHash, fmt.Errorf("%w: `.git` has no HEAD", ErrUnreadable)
		}
		return plumbing.ZeroHash, fmt.Errorf("%w: commit the project first", ErrNoCommits)
	}

	matches, err := r.commitsStartingWith(name)
	switch {
	case err != nil:
		return plumbing.ZeroHash, unreadable(err)
	case len(matches) == 0:
		return plumbing.ZeroHash, fmt.Errorf("%w %q: no branch, tag or commit has that name; %s", ErrUnknownRef, name, r.adviceOn(name))
	case len(matches) > 1:
		return plumbing.ZeroHash, fmt.Errorf("%w %q: several commits start that way; give more of the hash", ErrUnknownRef, name)
	}
	return matches[0], nil
}

// adviceOn says what to do about an unknown name. A CI job's clone often lacks the base branch.
func (r *repository) adviceOn(name string) string {
	if _, err := r.storage.Reference(plumbing.NewRemoteReferenceName("origin", name)); err == nil {
		return fmt.Sprintf("the remote's branch is %q", "origin/"+name)
	}
	if r.isShallow() {
		return "this clone is shallow, so fetch that branch and " + deepen
	}
	return "check the spelling, or fetch it"
}

func (r *repository) commitsStartingWith(digits string) ([]plumbing.Hash, error) {
	if !shortHash.MatchString(digits) {
		return nil, nil
	}
	prefix, err := hex.DecodeString(digits[:len(digits)&^1])
	if err != nil {
		return nil, err
	}
	hashes, err := r.storage.HashesWithPrefix(prefix)
	plumbing.HashesSort(hashes)
	return slices.DeleteFunc(slices.Compact(hashes), func(h plumbing.Hash) bool {
		if !strings.HasPrefix(h.String(), strings.ToLower(digits)) {
			return true
		}
		_, err := r.commit(h)
		return err != nil
	}), err
}

// commit reads a commit, through any annotated tags.
func (r *repository) commit(hash plumbing.Hash) (*object.Commit, error) {
	for range maxTagDepth {
		obj, err := r.metadata(hash)
		if err != nil {
			return nil, err
		}
		if obj.Type() != plumbing.TagObject {
			return object.DecodeCommit(r.storage, obj)
		}
		tag, err := object.DecodeTag(r.storage, obj)
		if err != nil {
			return nil, err
		}
		hash = tag.Target
	}
	return nil, object.ErrUnsupportedObject
}
