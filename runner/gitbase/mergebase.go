package gitbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	// maxSteps bounds the links between commits that one search reads or follows.
	maxSteps = 1_000_000

	deepen = "run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`"
)

var (
	errUnrelated = errors.New("the two have no commit in common; choose a base from this branch's own history")
	errShallow   = errors.New("this clone is too shallow to show where the two parted; " + deepen)
	errTooFar    = errors.New("the two parted too many commits ago; give the hash that `git merge-base` prints")
)

// resolveBase is resolve, but for A...B finds the merge base. An empty side is HEAD.
func (r *repository) resolveBase(ctx context.Context, ref string) (*object.Commit, error) {
	left, right, ok := strings.Cut(ref, "...")
	if !ok {
		return r.resolve(ctx, ref)
	}
	a, err := r.resolve(ctx, cmp.Or(left, "HEAD"))
	if err != nil {
		return nil, err
	}
	b, err := r.resolve(ctx, cmp.Or(right, "HEAD"))
	if err != nil {
		return nil, err
	}
	hash, err := newHistory(r, maxSteps).mergeBase(ctx, a.Hash, b.Hash)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errUnrelated), errors.Is(err, errShallow), errors.Is(err, errTooFar):
		return nil, fmt.Errorf("%w %q: %w", ErrUnknownRef, ref, err)
	case err != nil:
		return nil, unreadable(err)
	}
	return r.resolve(ctx, hash.String())
}

// A history searches the graph of commits. go-git's own MergeBase reads all of
// one side's ancestors, can't be cancelled, and fails in any shallow clone.
type history struct {
	repo    *repository
	shallow bool
	steps   int // that are left
	nodes   map[plumbing.Hash]*node
}

// A node is as much of a commit as a search needs.
type node struct {
	hash    plumbing.Hash
	time    int64
	parents []plumbing.Hash
}

// A mark says what a commit is an ancestor of.
type mark uint8

const (
	ofLeft mark = 1 << iota
	ofRight
	ofCommon // of a common ancestor, which is a better one
)

// A search is what a walk down from two commits found.
type search struct {
	marks  map[*node]mark
	common []*node
	cut    []*node // their parents are not in this clone
}

func newHistory(r *repository, steps int) *history {
	return &history{repo: r, shallow: r.isShallow(), steps: steps, nodes: map[plumbing.Hash]*node{}}
}

// mergeBase returns, as git does, the newest common ancestor that is no ancestor of another.
func (h *history) mergeBase(ctx context.Context, a, b plumbing.Hash) (plumbing.Hash, error) {
	if a == b {
		return a, nil
	}
	found, err := h.walk(ctx, a, b)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	best, err := h.best(ctx, found.common)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	if best != nil && (best.hash == a || best.hash == b) {
		return best.hash, nil
	}
	// git would answer from what it has, though a better base may lie behind a cut.
	if slices.ContainsFunc(found.cut, func(n *node) bool {
		return best == nil || n != best && found.marks[n]&ofCommon == 0 && n.time >= best.time
	}) {
		return plumbing.ZeroHash, errShallow
	}
	if best == nil {
		return plumbing.ZeroHash, errUnrelated
	}
	return best.hash, nil
}

// best chooses among common ancestors. Where clocks were wrong, one may be another's ancestor.
func (h *history) best(ctx context.Context, common []*node) (*node, error) {
	slices.SortStableFunc(common, func(a, b *node) int { return cmp.Compare(b.time, a.time) })
candidates:
	for _, candidate := range common {
		for _, other := range common {
			if other == candidate {
				continue
			}
			found, err := h.walk(ctx, candidate.hash, other.hash)
			if err != nil {
				return nil, err
			}
			if found.marks[candidate]&ofRight != 0 {
				continue candidates
			}
		}
		return candidate, nil
	}
	return nil, nil
}

// walk marks the ancestors of two commits, newest first, until all that are
// left lie behind a common one.
func (h *history) walk(ctx context.Context, left, right plumbing.Hash) (*search, error) {
	s := &search{marks: map[*node]mark{}}
	var queue []*node // the newest is last
	reach := func(hash plumbing.Hash, m mark) error {
		n, err := h.step(ctx, hash)
		if err == nil && s.marks[n]&m != m {
			s.marks[n] |= m
			i, _ := slices.BinarySearchFunc(queue, n, func(a, b *node) int { return cmp.Compare(a.time, b.time) })
			queue = slices.Insert(queue, i, n)
		}
		return err
	}
	if err := cmp.Or(reach(left, ofLeft), reach(right, ofRight)); err != nil {
		return nil, err
	}
	for slices.ContainsFunc(queue, func(n *node) bool { return s.marks[n]&ofCommon == 0 }) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		n := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		m := s.marks[n]
		if m == ofLeft|ofRight {
			if !slices.Contains(s.common, n) {
				s.common = append(s.common, n)
			}
			m |= ofCommon
		}
		for _, parent := range n.parents {
			if err := reach(parent, m); h.shallow && errors.Is(err, plumbing.ErrObjectNotFound) {
				s.cut = append(s.cut, n)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// step returns a commit, which it reads only once.
func (h *history) step(ctx context.Context, hash plumbing.Hash) (*node, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if h.steps--; h.steps < 0 {
		return nil, errTooFar
	}
	if n, ok := h.nodes[hash]; ok {
		return n, nil
	}
	c, err := h.repo.commit(hash)
	if err != nil {
		return nil, err
	}
	h.steps -= len(c.ParentHashes)
	h.nodes[hash] = &node{hash: hash, time: c.Committer.When.Unix(), parents: c.ParentHashes}
	return h.nodes[hash], nil
}
