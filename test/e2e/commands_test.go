//go:build plain

package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// batches has a microbatch model, an incremental one, and a test that reads two models.
func batches(t *testing.T) *project {
	p := tiny(t, "db.duckdb", `{{ config(materialized='table', event_time='day') }}
		select (date '2024-01-01' + n::int)::timestamp as day, n from range(10) t(n)`)
	p.Write("models/batched.sql", `{{ config(materialized='incremental', incremental_strategy='microbatch',
		event_time='day', batch_size='day', begin='2024-01-01') }} select * from {{ ref('m') }}`)
	p.Write("models/grown.sql", `{{ config(materialized='incremental') }} select * from {{ ref('m') }} {% if is_incremental() %} where false {% endif %}`)
	p.Write("tests/both.sql", `{{ config(severity='warn') }} select 1 as a from {{ ref('m') }}, {{ ref('grown') }} limit 1`)
	return p
}

func TestPlainListAndCompilePrintWhatDBTDoes(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	var commands [][]string
	for _, line := range []string{
		"ls -q --output selector", "ls -q --output name -m +rides", "ls -q --output path --exclude-resource-types test source",
		"ls -q --output json --output-keys name config.materialized -s rides --indirect-selection cautious",
		"--quiet --no-partial-parse run-operation say",
	} {
		commands = append(commands, strings.Fields(line))
	}
	p.Write("macros/say.sql", `{% macro say() %}{{ log("no", info=true) }}{{ print("  yes\n" ~ "x" * 9000) }}{% endmacro %}`)
	var ours []string
	for _, command := range commands {
		ours = append(ours, p.MustRun(p.Command(command...)))
	}
	for i, want := range p.mustStock(commands...) {
		if diff := cmp.Diff(strings.TrimSpace(want), strings.TrimSpace(ours[i])); diff != "" || want == "" {
			t.Errorf("%s (-dbt +dbtbox):\n%s", commands[i], diff)
		}
	}
	for command, want := range map[string]string{"show": `{"show":[{"b":1,"a":"x"}]}`, "compile": `{"compiled":"select 1 b, 'x' a"}`} {
		if got := p.CLI(command, "--inline", "select 1 b, 'x' a", "--output", "json"); strings.TrimSpace(got.Stdout) != want {
			t.Errorf("%s: %+v", command, got)
		}
	}
}

func TestPlainFlagsNarrowABuildAsInDBT(t *testing.T) {
	t.Parallel()
	p := batches(t)
	p.job("build", "--exclude-resource-type", "test", "--event-time-start", "2024-01-03", "--event-time-end", "2024-01-05").mustSucceed()
	p.job("run", "-f", "-s", "grown", "--sample", "{start: '2024-01-01', end: '2024-01-04'}").mustSucceed()
	if rows := p.job("show", "--inline", "select (select list(n order by n) from batched), (select count(*) from grown)").field("rows"); rows != "[[[2,3],3]]" {
		t.Errorf("rows = %s", rows)
	}
	p.job("test", "-s", "m").mustSucceed()
	p.job("--warn-error", "test", "-s", "m").mustFail("tests_failed")
	p.job("test", "-s", "m", "--indirect-selection", "cautious").mustFail("no_match")
	p.job("run", "--sample", "soon").mustFail("invalid_params", "SAMPLE_WINDOW")
	compiled := p.job("compile", "-s", "grown", "--full-refresh", "--empty").mustSucceed().raw
	if strings.Count(compiled, "where false") != 1 || !strings.Contains(compiled, "limit 0") {
		t.Errorf("want only --empty's filter: %s", compiled)
	}
	p.job("compile", "--no-introspect", "--inline", "{{ run_query('select 1') }}").mustFail("dbt_error")
	stored := p.job("build", "--resource-type", "test", "--store-failures", "--debug").mustSucceed()
	wantPhrases(t, stored.raw+stored.text, `"counts":{"warn":1}`, "main_dbt_test__audit")
}

func TestPlainRetryGoesOnFromTheLastBuild(t *testing.T) {
	t.Parallel()
	p := tiny(t, "db.duckdb", "select 1 as a")
	p.Write("models/broken.sql", "select nothing, {{ var('n') }} as n from {{ ref('m') }}")
	p.Write("models/last.sql", "select * from {{ ref('broken') }}")
	p.job("build", "--vars", "n: 7").mustFail("dbt_error")
	p.Edit("models/broken.sql", "nothing", "a")
	retried := p.job("retry").mustSucceed()
	if ids := strings.Join(retried.ids("results"), " "); ids != "model.tiny.broken model.tiny.last" {
		t.Errorf("retried %s", ids)
	}
	var folders struct{ Latest string }
	retried.decode(&folders)
	wantPhrases(t, p.Read(filepath.Join(folders.Latest, "compiled/tiny/models/broken.sql")), "7 as n")

	// Plain dbt's run, which deferred to a manifest of ours.
	state := filepath.Join(p.Root, "state")
	p.job("parse", "--target-path", state).mustSucceed()
	p.Edit(filepath.Join(p.Home, ".dbt/profiles.yml"), "type: duckdb", "type: duckdb, schema: ci")
	p.Edit("models/last.sql", "*", "nothing")
	wantPhrases(t, p.stock([]string{"run", "-s", "last", "--defer", "--state", state, "--vars", "n: 7"})[0].Stdout, "ERROR=1")
	if jobs := p.Records("--status", "failed", "--tool", "run"); len(jobs) != 1 || jobs[0].JobID != "dbt" {
		t.Errorf("the failed runs are %+v", jobs)
	}
	p.Edit("models/last.sql", "nothing", "n")
	p.job("retry", "--state", "target", "--defer-state", state).mustSucceed()
	if rows := p.job("show", "--inline", "select * from ci.last").field("rows"); rows != "[[7]]" {
		t.Errorf("rows = %s", rows)
	}
	wantPhrases(t, p.job("clean").mustSucceed().raw, `"removed":["target"]`)
}

func TestPlainAFlagThatKeepsArtifactsMakesAnExecutionJob(t *testing.T) {
	t.Parallel()
	p := newBuiltExample(t)
	for command, file := range map[string]string{
		"compile -s rides": "compiled/bikeshare/models/marts/rides.sql", "test -s rides": "run_results.json", "source freshness": "sources.json",
	} {
		out := filepath.Join(p.Root, "out")
		r := p.job(append(strings.Fields(command), "--target-path", out)...)
		if _, err := os.Stat(filepath.Join(out, file)); err != nil || p.Records()[0].Class != "EXECUTION" {
			t.Errorf("%s: %v, with %s", command, err, r.raw)
		}
		p.Must(os.RemoveAll(out))
	}
}

func TestPlainDocsAreGeneratedAndServed(t *testing.T) {
	t.Parallel()
	p := tiny(t, "target/db.duckdb", "select 1 as a") // in a folder that dbt would make
	p.Write("dbt_project.yml", p.Read("dbt_project.yml")+"asset-paths: [docs/assets]\n")
	p.Write("docs/assets/logo.svg", "<svg/>")
	wantPhrases(t, p.CLI("docs", "serve").Stderr, "dbtbox docs generate")
	var folders struct{ Latest string }
	p.job("docs", "generate", "--static").mustSucceed().decode(&folders)
	wantPhrases(t, p.Read(filepath.Join(folders.Latest, "static_index.html")), "model.tiny.m")

	server := harness.Start(t, p.Command("docs", "serve", "--no-browser", "--port", "0"))
	server.AwaitLog("Ctrl-C", 1)
	url := regexp.MustCompile(`http://\S+`).FindString(server.Log())
	for name, want := range map[string]string{"": "<html", "manifest.json": "model.tiny.m", "docs/assets/logo.svg": "<svg/>"} {
		response, err := http.Get(url + name)
		p.Must(err)
		body, err := io.ReadAll(response.Body)
		p.Must(err)
		response.Body.Close()
		if !strings.Contains(string(body), want) {
			t.Errorf("/%s: %.200s", name, body)
		}
	}
	server.Signal(syscall.SIGINT)
	p.Must(server.Wait())
}
