package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkAsIfBuilt measures previews of what a build would give. Each sample is a new edit, and
// each answer must be the one that the edit gives.
func BenchmarkAsIfBuilt(b *testing.B) {
	b.Run("public", previewPublicProject)
	b.Run("large", previewLargeTable)
}

// previewPublicProject edits a staging model whose template asks the warehouse for its parent's
// columns, and previews a report below it. Plain dbt has to build what lies between them first.
func previewPublicProject(b *testing.B) {
	const (
		report = "ad_reporting__campaign_report"
		query  = "select sum(clicks)::bigint as n from {{ ref('" + report + "') }}"
	)
	r := reviewedAds
	c := r.setUp(b)
	original := c.Read(r.file)
	edit := func(n int) {
		c.Write(r.file, strings.Replace(original, r.place, r.place+fmt.Sprintf(r.change, n), 1))
	}

	// The nth edit adds n clicks to each row, so two of dbt's answers give those of all edits.
	theirs := []string{"--target", "branch", "--target-path", c.Path("../branch"), "--quiet"}
	c.plainDbt(append([]string{"run", "--select", "+" + report}, theirs...)...)
	var clicks []int64
	buildAndShow := repeat(max(2, *slowSamples), 0, func(i int) time.Duration {
		edit(i)
		return timed(func() {
			c.plainDbt(append([]string{"run", "--select", r.model + "+,+" + report}, theirs...)...)
			clicks = append(clicks, c.showWithDbt(query, theirs))
		})
	})
	want := func(n int) int64 { return clicks[0] + int64(n)*(clicks[1]-clicks[0]) }
	for n, got := range clicks {
		if got != want(n) || want(1) == want(0) {
			b.Fatalf("each edit should add as many clicks as the last, and dbt gives %v", clicks)
		}
	}

	c.Write(r.file, original)
	c.MustRun(c.Command("run", "--select", "+"+report))
	server := c.dbtbox()
	defer server.close()
	preview := func(int) time.Duration {
		c.edits++
		edit(c.edits)
		return server.showAsIfBuilt(query, want(c.edits), "model.google_ads.stg_google_ads__campaign_history")
	}
	first := preview(0)
	figures.group("DuckDB, as if built, "+r.name).
		compare("show after an edit, warm server", "dbt run, then show", repeat(*samples, *gap, preview), buildAndShow)
	figures.note("First preview as if built of a new server, "+r.name, "%s", short(first))
}

// previewLargeTable reads a large table that dbtbox has built, and so has a fingerprint of, in
// turn with a twin that was never built, and so can only be inlined.
func previewLargeTable(b *testing.B) {
	const rows = 31_000_000
	c := example.checkOut(b, nil)
	models := []string{"built", "twin"}
	for _, name := range models {
		c.Write("models/"+name+".sql", fmt.Sprintf(
			"{{ config(materialized='table') }} select range as id, range %% 100 as amount, 'row ' || range as label from range(%d)", rows))
	}
	c.MustRun(c.Command("run", "--select", "built"))
	server := c.dbtbox()
	defer server.close()
	preview := func(who, i int) time.Duration {
		query := fmt.Sprintf("select (sum(amount) + %d)::bigint as n from {{ ref('%s') }}", i, models[who])
		return server.showAsIfBuilt(query, rows/100*4950+int64(i))
	}
	preview(0, *samples)
	built, inlined := inTurn(*samples, *gap/2, preview)
	figures.group("DuckDB, as if built, 31 million rows").compare("show, the table is built", "all inlined", built, inlined)
}

// showAsIfBuilt times a preview of one number. It must leave no gap, and read these from their tables.
func (s *server) showAsIfBuilt(query string, want int64, trusted ...string) time.Duration {
	s.c.b.Helper()
	reply, err := s.Call(s.c.b.Context(), "dbt_show", args{"sql": query, "as_if_built": true}, nil)
	s.c.Must(err)
	var shown struct {
		Rows       [][]int64
		Trusted    []string
		NotInlined []any `json:"not_inlined"`
	}
	s.c.Must(json.Unmarshal(reply.JSON, &shown))
	doubted := slices.ContainsFunc(trusted, func(id string) bool { return !slices.Contains(shown.Trusted, id) })
	if len(shown.Rows) != 1 || shown.Rows[0][0] != want || len(shown.NotInlined) > 0 || doubted {
		s.c.b.Fatalf("want %d, no gap, and trust in %v in:\n%.4000s", want, trusted, reply.JSON)
	}
	return reply.Took
}

// showWithDbt returns plain dbt's answer to a query for one number, n.
func (c *checkout) showWithDbt(query string, flags []string) int64 {
	c.b.Helper()
	output := c.python(append([]string{c.peer("dbt").Path, "show", "--output", "json", "--inline", query}, flags...)...)
	var shown struct{ Show []struct{ N int64 } }
	if err := json.Unmarshal([]byte(output), &shown); err != nil || len(shown.Show) != 1 {
		c.b.Fatalf("want one row from dbt show in:\n%.2000s", output)
	}
	return shown.Show[0].N
}
