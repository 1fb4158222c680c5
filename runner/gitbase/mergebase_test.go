package gitbase

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

// imported makes a repository whose branch cN is a commit with parents[N], made at times[N].
func imported(t *testing.T, parents [][]int, times []int) string {
	t.Helper()
	var stream strings.Builder
	for i, from := range parents {
		fmt.Fprintf(&stream, "commit refs/heads/c%d\nmark :%d\ncommitter t <t@example.invalid> %d +0000\ndata 4\n%04d\n", i, i+1, 1_000_000_000+times[i], i)
		for n, parent := range from {
			fmt.Fprintf(&stream, "%s :%d\n", []string{"from", "merge"}[min(n, 1)], parent+1)
		}
		stream.WriteString("M 644 inline dbt_project.yml\ndata 10\nname: shop\n")
	}
	dir := newRepo(t)
	gitWithInput(t, dir, stream.String(), "fast-import", "--quiet")
	git(t, dir, "checkout", fmt.Sprint("c", len(parents)-1))
	return dir
}

func opened(t *testing.T, dir string) *repository {
	t.Helper()
	repo, err := find(dir)
	must(t, err)
	t.Cleanup(repo.close)
	return repo
}

func TestMergeBaseIsGits(t *testing.T) {
	const commits = 40
	for name, clock := range map[string]func(*rand.Rand) []int{
		"right clocks": func(r *rand.Rand) []int { return slices.Sorted(slices.Values(r.Perm(commits))) },
		"wrong clocks": func(r *rand.Rand) []int { return r.Perm(commits) },
		"one second":   func(*rand.Rand) []int { return make([]int, commits) },
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			parents := make([][]int, commits)
			for i := 1; i < commits; i++ {
				for _, back := range random.Perm(min(i, 8))[:min(i, 1+random.IntN(2))] {
					parents[i] = append(parents[i], i-1-back)
				}
			}
			dir := imported(t, parents, clock(random))
			repo := opened(t, dir)
			for range 80 {
				a, b := fmt.Sprint("c", random.IntN(commits)), fmt.Sprint("c", random.IntN(commits))
				got, err := repo.resolveBase(t.Context(), a+"..."+b)
				must(t, err)
				if want := git(t, dir, "merge-base", a, b); got.Hash.String() != want {
					t.Errorf("%s...%s is %s, want %s", a, b, got.Hash, want)
				}
			}
		})
	}
}

// forked has c2 as the merge base of c4 and c6, which is HEAD. c4 has merged c0.
func forked(t *testing.T) string {
	t.Helper()
	return imported(t, [][]int{{}, {0}, {1}, {2}, {3, 0}, {2}, {5}}, []int{0, 1, 2, 3, 4, 5, 6})
}

func wantCommit(t *testing.T, dir, ref, want string) {
	t.Helper()
	if _, got, err := at(t, dir, ref); err != nil || got != want {
		t.Errorf("%s is %s (%v), want %s", ref, got, err, want)
	}
}

func wantAdvice(t *testing.T, dir, ref, want string) {
	t.Helper()
	if _, _, err := at(t, dir, ref); !errors.Is(err, ErrUnknownRef) || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", ref, err, want)
	}
}

func TestThreeDots(t *testing.T) {
	dir := forked(t)
	git(t, dir, "tag", "-a", "v1.0", "-m", "v1", "c4")
	for _, ref := range []string{"c4...", "...c4", "c4...c5", "v1.0...@", "c4~1...HEAD^", "c2..."} {
		wantCommit(t, dir, ref, git(t, dir, "rev-parse", "c2"))
	}
	for _, ref := range []string{"c4..", "c4....", "c4......", "c4...c5...c6", "nope...", "...nope"} {
		wantError(t, dir, ref, ErrUnknownRef)
	}
	wantAdvice(t, imported(t, [][]int{{}, {}}, []int{0, 1}), "c0...", "no commit in common")
}

func TestThreeDotsInAShallowClone(t *testing.T) {
	clone := func(origin string, options ...string) string {
		dir := t.TempDir()
		git(t, dir, append(append([]string{"clone"}, options...), "file://"+origin, ".")...)
		return dir
	}
	origin := forked(t)
	dir := clone(origin, "--depth=1")
	wantCommit(t, dir, "HEAD...", git(t, dir, "rev-parse", "HEAD"))
	wantAdvice(t, dir, "origin/c4...", "fetch-depth: 0")

	git(t, dir, "fetch", "--depth=1", "origin", "c4:refs/remotes/origin/c4")
	wantAdvice(t, dir, "origin/c4...", "git fetch --unshallow")
	wantAdvice(t, dir, "c4...", `"origin/c4"`)

	git(t, dir, "fetch", "--depth=3", "origin", "c4", "c6")
	wantCommit(t, dir, "origin/c4...", git(t, origin, "rev-parse", "c2"))

	// c0 is all that the two seem to share, since c2 is cut off from the base, c1.
	dir = clone(imported(t, [][]int{{}, {0}, {1}, {2, 0}, {1}, {4, 0}}, []int{0, 1, 2, 3, 4, 5}), "--depth=2")
	git(t, dir, "fetch", "--depth=2", "origin", "c3:c3")
	wantAdvice(t, dir, "c3...", "too shallow")
}

func TestTheSearchForAMergeBaseEnds(t *testing.T) {
	dir := forked(t)
	repo := opened(t, dir)
	a, b := plumbing.NewHash(git(t, dir, "rev-parse", "c4")), plumbing.NewHash(git(t, dir, "rev-parse", "c6"))
	if _, err := newHistory(repo, 5).mergeBase(t.Context(), a, b); !errors.Is(err, errTooFar) {
		t.Errorf("with few steps: got %v", err)
	}
	if got, err := newHistory(repo, 0).mergeBase(t.Context(), a, a); got != a {
		t.Errorf("a commit's base with itself needs no step: got %v, %v", got, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := newHistory(repo, maxSteps).mergeBase(ctx, a, b); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
}
