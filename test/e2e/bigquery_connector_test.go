//go:build adapters

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

const bigQueryToken = "method: oauth-secrets, token: " + warehouseSecret

// amend has the front change bqemulator's reply to the requests that match.
func (b *bigQuery) amend(old, with string, match func(bigQueryRequest) bool) {
	b.answer(func(w http.ResponseWriter, r *http.Request, request bigQueryRequest) bool {
		if !match(request) {
			return false
		}
		reply := httptest.NewRecorder()
		b.emulator.ServeHTTP(reply, r)
		w.WriteHeader(reply.Code)
		_, _ = w.Write(bytes.ReplaceAll(reply.Body.Bytes(), []byte(old), []byte(with)))
		return true
	})
}

// refuse has the front turn down the requests that match.
func (b *bigQuery) refuse(status int, reason, message string, match func(bigQueryRequest) bool) {
	b.answer(func(w http.ResponseWriter, _ *http.Request, r bigQueryRequest) bool {
		if match(r) {
			bigQueryError(w, status, reason, message)
		}
		return match(r)
	})
}

// jobs returns the requests that started a job since the last look, without the dry runs.
func (b *bigQuery) jobs() []bigQueryRequest {
	return slices.DeleteFunc(b.seen(), func(r bigQueryRequest) bool { return r.sql() == "" || r.Configuration.DryRun })
}

// mustOnlyHaveRead checks that each request since the last look was a look-up, a dry run, or a
// query that had one, and that no job was set to do anything more.
func (b *bigQuery) mustOnlyHaveRead(t *testing.T) {
	t.Helper()
	query := regexp.MustCompile(`(?i)^\s*(select|with)\b`)
	settings := []string{"maximumBytesBilled", "priority", "query", "useLegacySql"}
	tried, jobs := map[string]bool{}, 0
	for _, r := range b.seen() {
		switch c := r.Configuration; {
		case r.Method == http.MethodGet:
		case !query.MatchString(r.sql()):
			t.Errorf("this arrived: %+v", r)
		case c.DryRun:
			tried[r.sql()] = true
		default:
			jobs++
			if !tried[r.sql()] || !slices.Equal(slices.Sorted(maps.Keys(c.Query)), settings) ||
				c.Query["maximumBytesBilled"] != "107374182400" || c.JobTimeoutMs != "300000" || !strings.HasPrefix(c.Labels["dbtbox_job"], "20") {
				t.Errorf("this job arrived: %+v", r)
			}
		}
	}
	if jobs == 0 {
		t.Error("no job arrived")
	}
}

func TestAdapterBigQueryServesEveryTool(t *testing.T) {
	b := startBigQuery(t)
	p := newWarehouseProject(t, b.target("dev", "threads: 4, "+bigQueryToken))
	p.buildTables()
	b.seen()
	agent := p.serve("--connect")
	checkEveryTool(t, p, agent, abilities{secondCheck: true, stamps: true, ambiguousAliases: true})
	b.mustOnlyHaveRead(t)
	p.mustKeepFromJobs(agent, warehouseSecret)
}

func TestAdapterBigQueryKeepsItsOwnTypesAndNames(t *testing.T) {
	b := startBigQuery(t)
	p := newRemoteProject(t, b.target("dev", bigQueryToken), b.target("reader", "method: oauth-secrets, token: of-the-reader"))
	const table = "{{ config(materialized='table') }} "
	p.Write("seeds/words.csv", "word\nplain\n")
	p.Write("models/said.sql", "select word from {{ ref('words') }}")
	p.Write("models/nested.sql", table+"select 1 as id, 1.5 as ratio, [struct(1 as n, ['x'] as tags)] as items, struct('a' as city) as place "+
		"union all select 1, 2.5, [struct(2 as n, ['y'] as tags)], struct('b' as city)")
	p.Write("models/cities.sql", "select place.city, place from {{ ref('nested') }}")
	p.Write("models/by_hand.sql", table+"-- depends_on: {{ ref('orders') }}\nselect sum(orders.amount) as total from `my-shop.s.orders`")
	p.Write("models/more.yml", `
sources: [{name: raw, schema: s, tables: [{name: orders, config: {freshness: {warn_after: {count: 1, period: day}}}}]}]
unit_tests:
  - name: takes_the_city
    model: cities
    given: [{input: "ref('nested')", rows: [{place: 'struct("c" as city)'}]}]
    expect: {rows: [{city: c, place: 'struct("c" as city)'}]}
`)
	p.buildTables()
	b.seen()
	p.Env = []string{"DBTBOX_READ_TARGET=reader"}
	p.job("show", "-s", "totals").mustSucceed()
	if jobs := b.jobs(); len(jobs) != 1 || jobs[0].Token != "of-the-reader" || jobs[0].Configuration.Labels["dbtbox_job"] == "" {
		t.Errorf("a read target sent %+v", jobs)
	}
	p.Env = nil
	agent := p.serve("--connect")
	want := func(tool string, arguments args, field string, phrases ...string) {
		t.Helper()
		r := agent.call(t, tool, arguments)
		for _, phrase := range phrases {
			if got := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(r.field(field)); !strings.Contains(got, phrase) {
				t.Errorf("%s %v: %s lacks %s: %s", tool, arguments, field, phrase, r.raw)
			}
		}
	}
	const items = "ARRAY<STRUCT<`n` INT64, `tags` ARRAY<STRING>>>"
	want("dbt_show", args{"sql": "select '0005' a, 9007199254740993 b, bignumeric '1.123456789012345678901' c, b'ab' d, timestamp '2024-02-03 04:05:06.000007' e, " +
		`interval 3 day f, json '{"a": null}' g, [struct(1 as n)] h`},
		"rows", `[["0005","9007199254740993","1.123456789012345678901","\\x6162","2024-02-03T04:05:06.000007+00:00","0-0 3 0:0:0","{\"a\":null}",[{"n":1}]]]`)
	want("dbt_show", args{"sql": "select items, numeric '1' as n from {{ ref('nested') }}"}, "columns", items, `"NUMERIC"`)
	want("dbt_describe", args{"node": "nested"}, "node", items)
	want("dbt_test", args{"models": "cities"}, "counts", `{"pass":1}`)
	want("dbt_freshness", nil, "results", `"status":"pass"`)

	// Macros get what Google's client would give them. bqemulator lists a missing dataset as empty.
	b.refuse(http.StatusNotFound, "notFound", "Not found: Dataset", func(r bigQueryRequest) bool { return strings.Contains(r.Path, "/datasets/none/") })
	template, texts := "{% set orders = ref('orders') %}", []string{}
	for expression, text := range map[string]string{
		"run_query('select [struct(1 as n)] as a, 2 as b').rows[0].values() | join(' ')":                   `[{\"n\": 1}] 2`,
		"adapter.get_columns_in_select_sql('select items from `my-shop.s.nested`')[0].fields[1].mode":      "REPEATED",
		"adapter.list_schemas('my-shop') | join ~ adapter.check_schema_exists('my-shop', 'none')":          "sFalse",
		"adapter.get_relation('my-shop', 's', 'said').type ~ adapter.get_relation('my-shop', 's', 'none')": "viewNone",
		"adapter.get_dataset_location(orders)":                                                             "US",
		"adapter.get_partitions_metadata(orders).column_names | join":                                      "partition_id",
	} {
		template, texts = template+"<{{ ("+expression+") if execute }}>", append(texts, "<"+text+">")
	}
	want("dbt_compile", args{"sql": template}, "nodes", texts...)

	// What was built is current, until its table changes or can change unseen.
	asIfBuilt := args{"sql": "select 1 from {{ ref('orders') }}, {{ ref('said') }}", "as_if_built": true}
	want("dbt_show", asIfBuilt, "trusted", "model.shop.orders", "model.shop.said")
	for old, with := range map[string]string{
		`"lastModifiedTime":"1`: `"lastModifiedTime":"2`,
		`"type":"TABLE"`:        `"type":"EXTERNAL"`,
		`"numBytes"`:            `"streamingBuffer":{"estimatedRows":"1"},"numBytes"`,
	} {
		b.amend(old, with, func(r bigQueryRequest) bool { return strings.HasSuffix(r.Path, "/tables/orders") })
		want("dbt_show", asIfBuilt, "inlined", "model.shop.orders")
	}
	b.answer(nil)

	want("dbt_diff", args{"models": "nested"}, "diffs", `"added":0`, `"removed":0`)
	p.Edit("models/nested.sql", "['y']", "['z']")
	p.Edit("models/nested.sql", "1.5", "3.5")
	want("dbt_diff", args{"models": "nested", "key": "id"}, "diffs", `"columns_changed":{"items":1,"ratio":1}`, `[\"z\"]`)
	want("dbt_show", args{"sql": "{% do ref('nested') %}select '{{ adapter.get_columns_in_relation(ref('nested'))[3].fields[0].name if execute }}' as a", "as_if_built": true}, "rows", "city")
	p.Edit("models/orders.sql", "10 as amount", "100 as amount")
	want("dbt_show", args{"models": "by_hand", "as_if_built": true}, "rows", "[[105]]")
	p.Write("seeds/words.csv", "\ufeffword\r\nnull\r\n\"'''\"\"\\\"\r\n")
	want("dbt_show", args{"models": "said", "as_if_built": true}, "rows", `[["null"],["'''\"\\"]]`)
	b.mustOnlyHaveRead(t)
}

func isMarked(r bigQueryRequest) bool { return strings.Contains(r.sql(), "marked") }

// fails is mustFail for a test that goes on to its other guards.
func fails(r result, code string, phrases ...string) {
	r.t.Helper()
	if r.Error.Code != code {
		r.t.Errorf("want the error %s %q, got %s", code, phrases, r.raw)
		return
	}
	r.mustFail(code, phrases...)
}

func TestAdapterBigQueryTriesEachQueryFirst(t *testing.T) {
	b := startBigQuery(t)
	p := newRemoteProject(t, b.target("dev", bigQueryToken),
		b.target("own", bigQueryToken+", maximum_bytes_billed: 500000000000, job_execution_timeout_seconds: 7, "+
			"location: EU, priority: batch, reservation: none, execution_project: payer"))
	p.job("build", "-s", "orders").mustSucceed()
	agent := p.serve("--connect")
	show := func(sql string) result { return agent.call(t, "dbt_show", args{"sql": sql}) }
	mustHaveRunNothing := func(what string) {
		t.Helper()
		if jobs := b.jobs(); len(jobs) > 0 {
			t.Errorf("%s: these arrived: %+v", what, jobs)
		}
	}
	b.seen()

	b.amend(`"statementType":"SELECT"`, `"statementType":"DELETE"`, isMarked)
	fails(show("select 'marked'"), "dbt_error", "does not take it for a SELECT")
	mustHaveRunNothing("a dry run found a DELETE")

	b.amend(`"totalBytesProcessed":"0"`, `"totalBytesProcessed":"214748364800"`, isMarked)
	for _, sql := range []string{"select 'marked'", "select count(*) as marked from {{ ref('orders') }} where 1 = 0", "select 'marked' -- limit 0"} {
		fails(show(sql), "dbt_error", "200.0 GiB", "100.0 GiB", "maximum_bytes_billed")
	}
	p.Edit("models/totals.sql", "as total", "as marked")
	for _, r := range []result{
		show("select * from (select 1 as marked) where 1 = 0"),
		agent.call(t, "dbt_compile", args{"sql": "{{ get_columns_in_query('select 1 as mar' ~ 'ked') if execute }}"}),
		agent.call(t, "dbt_codegen", args{"kind": "model_yaml", "node": "totals"}),
	} {
		if !strings.Contains(r.raw, "marked") || r.Status != "succeeded" {
			t.Errorf("the columns are missing: %s", r.raw)
		}
	}
	mustHaveRunNothing("only dry runs were needed")

	p.job("show", "--connect", "-t", "own", "--inline", "select 'marked'").mustSucceed()
	var got string
	for _, job := range b.jobs() {
		c := job.Configuration
		got += fmt.Sprintln(job.Path, job.JobReference.Location, c.Query["priority"], c.Reservation, c.Query["maximumBytesBilled"], c.JobTimeoutMs)
	}
	if want := "/projects/payer/jobs EU BATCH none 500000000000 7000\n"; got != want {
		t.Errorf("the job had %q, want %q", got, want)
	}
}

func TestAdapterBigQueryLooksUpOnlyNames(t *testing.T) {
	b := startBigQuery(t)
	p := newRemoteProject(t, b.target("dev", bigQueryToken))
	p.Write("dbt_project.yml", p.Read("dbt_project.yml")+"flags: {bigquery_use_standard_sql_for_partitions: false}\n")
	agent := p.serve("--connect")
	show := func(sql string) result { return agent.call(t, "dbt_show", args{"sql": sql}) }

	for _, call := range []string{
		"get_relation('my-shop', 's', '../../../jobs')", "get_relation('my-shop', '..', 'marked')",
		"list_schemas('my-shop/jobs#')", "drop_relation(ref('orders'))",
		"get_partitions_metadata(ref('orders').incorporate(path={'identifier': 'orders], [marked'}))",
	} {
		fails(show("{% do ref('orders') %}{% do adapter."+call+" if execute %} select 1"), "dbt_error", "dbtbox refused")
	}
	for _, r := range b.seen() {
		if r.sql() != "select 1" { // which tries the login
			t.Errorf("this arrived: %+v", r)
		}
	}

	// bqemulator has no summary of partitions, so the front asks it for a constant.
	b.answer(func(w http.ResponseWriter, r *http.Request, request bigQueryRequest) bool {
		const summary = "SELECT * FROM [my-shop:s.orders$__PARTITIONS_SUMMARY__]"
		if request.sql() != summary || request.Configuration.Query["useLegacySql"] != true {
			return false
		}
		body := fmt.Sprintf(`{"jobReference": {"jobId": %q}, "configuration": {"dryRun": %t, "query": {"query": "select 20240203 as partition_id"}}}`,
			request.JobReference.JobID, request.Configuration.DryRun)
		r = httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.Path, strings.NewReader(body))
		b.emulator.ServeHTTP(w, r)
		return true
	})
	if r := show("{% do ref('orders') %}select {{ adapter.get_partitions_metadata(ref('orders')).rows[0].partition_id if execute }}"); r.field("rows") != "[[20240203]]" {
		t.Errorf("the partitions are %s", r.raw)
	}
}

func TestAdapterBigQueryFailsPromptlyAndStopsItsJobs(t *testing.T) {
	b := startBigQuery(t)
	p := newRemoteProject(t, b.target("dev", bigQueryToken), b.target("brief", bigQueryToken+", job_execution_timeout_seconds: 1"),
		b.target("renewed", "method: oauth-secrets, client_id: c, client_secret: of-the-client, refresh_token: "+warehouseSecret+", token_uri: '"+b.URL+"/token'"))
	agent := p.serve("--connect")
	show := func(sql string) result { return agent.call(t, "dbt_show", args{"sql": sql}) }

	b.refuse(http.StatusBadRequest, "bytesBilledLimitExceeded", "Query exceeded limit for bytes billed.", isMarked)
	fails(show("select 'marked'"), "dbt_error", "exceeded limit", "maximum_bytes_billed")
	b.refuse(http.StatusServiceUnavailable, "backendError", "down for now", isMarked)
	fails(show("select 'marked'"), "dbt_error", "not answering", "down for now")
	p.Must(agent.Close())

	// bqemulator ends each job before it replies, so the front plays one that runs until it is cancelled.
	var running atomic.Pointer[string]
	var cancelled atomic.Bool
	b.answer(func(w http.ResponseWriter, r *http.Request, request bigQueryRequest) bool {
		if isMarked(request) && !request.Configuration.DryRun {
			running.Store(&request.JobReference.JobID)
		} else if id := running.Load(); id == nil || !strings.Contains(request.Path, *id) {
			return false
		}
		job := fmt.Sprintf(`"jobReference": {"projectId": "my-shop", "jobId": %q}, "configuration": {"query": {}}`, *running.Load())
		switch {
		case strings.HasSuffix(request.Path, "/cancel") && r.URL.Query().Get("location") == "US":
			cancelled.Store(true)
			fmt.Fprintf(w, `{"job": {%s}}`, job)
		case cancelled.Load():
			bigQueryError(w, 499, "stopped", "Job execution was cancelled")
		default:
			fmt.Fprintf(w, `{%s, "status": {"state": "RUNNING"}, "jobComplete": false}`, job)
		}
		return true
	})
	slow := harness.Start(t, p.Command("show", "--connect", "--inline", "select 'marked'"))
	harness.Eventually(t, "the job has started", func() bool { return running.Load() != nil })
	slow.Signal(os.Interrupt)
	_ = slow.Wait() // it was cancelled
	if !cancelled.Load() {
		t.Error("BigQuery was not told to stop")
	}
	running.Store(nil)
	cancelled.Store(false)
	fails(p.job("show", "--connect", "-t", "brief", "--inline", "select 'marked'"), "dbt_error", "ran out of time")
	if !cancelled.Load() {
		t.Error("a query that ran out of time was left running")
	}

	// The host has never seen a token that the connector was given later.
	b.answer(func(w http.ResponseWriter, _ *http.Request, r bigQueryRequest) bool {
		if r.Path == "/token" {
			fmt.Fprint(w, `{"access_token": "minted-later", "expires_in": 3600}`)
		} else if isMarked(r) {
			bigQueryError(w, http.StatusBadRequest, "invalid", "saw "+r.Token)
		}
		return r.Path == "/token" || isMarked(r)
	})
	fails(p.job("show", "--connect", "-t", "renewed", "--inline", "select 'marked'"), "dbt_error", "saw *****")

	// A refused token is found at the login, by one request.
	b.refuse(http.StatusUnauthorized, "authError", "Invalid Credentials", func(bigQueryRequest) bool { return true })
	b.seen()
	fails(p.job("show", "--connect", "--inline", "select 2"), "unavailable", "access token was refused")
	if requests := b.seen(); len(requests) != 1 || !requests[0].Configuration.DryRun {
		t.Errorf("these arrived: %+v", requests)
	}

	p.MustHaveNothingLeft()
	p.Must(filepath.WalkDir(p.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(p.Read(path), warehouseSecret) {
			t.Errorf("%s holds the token", path)
		}
		return err
	}))
}
