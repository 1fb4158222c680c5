package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

var publicDir = flag.String("public", "", "the folder that test/review/fetch.sh filled, for BenchmarkReview")

// A reviewed is a project with a staging model whose edit changes the data of its descendants.
type reviewed struct {
	subject
	place, change string // the nth edit puts change, formatted with n, after place
	inputs        string // what a slim build must select besides
	layOut        func(*checkout)
}

// BenchmarkReview measures a review of one edited staging model beside what it replaces: building
// the base and the branch with plain dbt, and comparing their tables. Production is built and dev
// is empty. Each sample is a new edit, and each review must find the tables that really differ.
func BenchmarkReview(b *testing.B) {
	b.Run("example", func(b *testing.B) { reviewedExample.measure(b, *slowSamples) })
	b.Run("public", func(b *testing.B) { reviewedAds.measure(b, 1) })
}

func (r reviewed) measure(b *testing.B, wholeBuilds int) {
	c := r.checkOut(b)
	original := c.Read(r.file)
	edit := func() {
		c.edits++
		c.Write(r.file, strings.Replace(original, r.place, r.place+fmt.Sprintf(r.change, c.edits), 1))
	}
	// Each side has its own target folder, where dbt keeps its parse.
	onBothSides := func(args ...string) {
		c.Write(r.file, original)
		c.plainDbt(append(args, "--target", "base", "--target-path", c.Path("../base"))...)
		edit()
		c.plainDbt(append(args, "--target", "branch", "--target-path", c.Path("../branch"))...)
	}
	var differing []string
	buildAndCompare := func(args ...string) func(int) time.Duration {
		return func(int) time.Duration {
			return timed(func() {
				onBothSides(append([]string{"build", "--full-refresh"}, args...)...)
				differing = strings.Fields(c.python(harness.InRepository("test/bench/testdata/compare_tables.py"),
					"../warehouse.duckdb", "../base/run_results.json", "../branch/run_results.json"))
			})
		}
	}
	onBothSides("parse")
	whole := repeat(wholeBuilds, 0, buildAndCompare())
	slim := repeat(wholeBuilds, 0, buildAndCompare("--select", r.inputs+" "+r.model+"+", "--defer", "--favor-state", "--state", c.Path("../prod")))
	if len(differing) < 3 {
		b.Fatalf("the edit should change descendants, and changes only %v", differing)
	}

	c.Env = append(c.Env, "DBTBOX_DEFER_TARGET=prod")
	server := c.dbtbox()
	call := func(int) time.Duration {
		edit()
		reply, err := server.Call(b.Context(), "dbt_review", args{"base": "main"}, nil)
		c.Must(err)
		c.wantDiffs(reply.JSON, differing)
		return reply.Took
	}
	first := call(0)
	warm := repeat(*samples/2, 2**gap, call)
	server.close()
	command := repeat(*slowSamples, 0, func(int) time.Duration {
		edit()
		var result string
		took := timed(func() { result = c.MustRun(c.Command("review", "--base", "main", "--format", "json")) })
		c.wantDiffs([]byte(result), differing)
		return took
	})

	name := fmt.Sprintf("%s, %d models built", r.name, strings.Count(c.Read("../prod/run_results.json"), `"unique_id": "model.`))
	g := figures.group("DuckDB, a review, " + name)
	g.compare("review, warm server", "two builds", warm, whole)
	g.compare("review, one command", "two builds", command, whole)
	g.compare("review, warm server", "two slim builds", warm, slim)
	g.compare("review, one command", "two slim builds", command, slim)
	figures.note("First review, empty caches, "+name, "%s", short(first))
}

// wantDiffs ends the benchmark unless a review was whole and found each of these models to differ.
func (c *checkout) wantDiffs(result []byte, models []string) {
	c.b.Helper()
	type node struct {
		UniqueID string `json:"unique_id"`
	}
	var review struct {
		Verdict          string
		Diffs, Unchecked []node
	}
	c.Must(json.Unmarshal(result, &review))
	missed := slices.ContainsFunc(models, func(id string) bool { return !slices.Contains(review.Diffs, node{id}) })
	if review.Verdict != "changes_data" || len(review.Unchecked) > 0 || missed {
		c.b.Fatalf("want changes_data, nothing unchecked, and diffs of %v in:\n%.4000s", models, result)
	}
}

// python runs a script with the packages of plain dbt, and returns its output.
func (c *checkout) python(args ...string) string {
	c.b.Helper()
	return c.MustRun(c.Program(harness.InRepository(".tools/peers/dbt/bin/python"), args...))
}

func (c *checkout) plainDbt(args ...string) {
	c.b.Helper()
	c.python(append([]string{c.peer("dbt").Path}, args...)...)
}
