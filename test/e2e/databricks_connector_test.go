//go:build adapters

package e2e

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// steer shows the front each Thrift request before the emulator gets it.
func (d *databricks) steer(intercept func(w http.ResponseWriter, r *http.Request, request databricksRequest) (answered bool)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.intercept = intercept
}

func countCalls(requests []databricksRequest, method string) (n int) {
	for _, request := range requests {
		if request.Method == method {
			n++
		}
	}
	return n
}

// mustShow checks a field of the result of a query.
func mustShow(t *testing.T, agent *client, sql, field, want string) {
	t.Helper()
	r := agent.call(t, "dbt_show", args{"sql": sql})
	if strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(r.field(field)) != want {
		t.Errorf("%s: want %s in %s, got %s", sql, want, field, r.raw)
	}
}

func TestAdapterDatabricksThroughTheConnector(t *testing.T) {
	d := startDatabricks(t)
	p := newWarehouseProject(t, d.target("dev", "token: "+warehouseSecret))
	p.buildTables()
	d.seen()
	agent := p.serve("--connect")
	checkEveryTool(t, p, agent, abilities{stamps: true})
	d.mustHaveSeenOnlyReads(t)
	p.mustKeepFromJobs(agent, warehouseSecret)
	p.Must(agent.Close())
	p.MustHaveNothingLeft()
}

func TestAdapterDatabricksKeepsValuesAndStatementsAsTheyAre(t *testing.T) {
	d := startDatabricks(t)
	p := newRemoteProject(t, d.target("dev", "compute: {big: {http_path: /sql/1.0/warehouses/2}}, token: "+warehouseSecret))
	p.Write("seeds/notes.csv", "id,note\n1,${x}\n")
	p.Write("models/mapped.sql", "{{ config(materialized='table') }} select 1 as id, map('a', 1) as m, 'x' as Name, 1 as `a\"b`")
	p.Write("models/heavy.sql", "{{ config(databricks_compute='big') }} select {{ run_query('select 8')[0][0] if execute }} as n")
	p.job("run", "-s", "mapped").mustSucceed()
	d.seen()
	agent := p.serve("--connect")

	const exact = "select '0005' a, 9007199254740993 a, cast(1.1 as decimal(38,2)) d, cast('NaN' as double) f, " +
		"array(9007199254740993, null) l, named_struct('sure', 1) s, date '2024-02-03' t"
	mustShow(t, agent, exact, "rows", `[["0005","9007199254740993","1.10","NaN",["9007199254740993",null],{"sure":1},"2024-02-03"]]`)
	mustShow(t, agent, "select d, l, s from ("+exact+") where false", "columns",
		`[{"name":"d","type":"DECIMAL(38,2)"},{"name":"l","type":"ARRAY<BIGINT>"},{"name":"s","type":"STRUCT<sure: INT>"}]`)

	if r := agent.call(t, "dbt_show", args{"sql": "select * from {{ ref('notes') }}", "as_if_built": true}); r.field("rows") != `[[1,"${x}"]]` {
		t.Errorf("a seed's text is changed: %s", r.raw)
	}
	p.Edit("models/mapped.sql", "1) as m, 'x' as Name", "2) as m, 'x' as name")
	if r := agent.call(t, "dbt_diff", args{"models": "mapped", "key": "id"}); !strings.Contains(r.raw, `"columns_changed":{"m":1}`) || strings.Contains(r.raw, `"Name"`) {
		t.Errorf("the diff of a map is %s", r.raw)
	}
	if r := agent.call(t, "dbt_show", args{"models": "heavy"}); r.field("rows") != "[[8]]" {
		t.Errorf("a model of another compute gives %s", r.raw)
	}

	for sql, want := range map[string]string{
		"select ref${x}lect('java.lang.System', 'exit', 1)":                "dbtbox refused",
		"{% do adapter.add_query('select %s', bindings=['1']) %} select 1": "can't bind",
		"{{ adapter.config.credentials.authenticate().api_client }}":       "REST API",
		"{{ run_query('select * from range(100001)') }}":                   "only 100000 rows fit",
	} {
		if r := agent.call(t, "dbt_show", args{"sql": sql}); !strings.Contains(r.Error.Message, want) {
			t.Errorf("%s: the error lacks %q: %s", sql, want, r.raw)
		}
	}
	d.mustHaveSeenOnlyReads(t)
}

// mustHaveSeenOnlyReads checks that one session with a timeout sent marked queries, and that nothing
// else was asked of the workspace.
func (d *databricks) mustHaveSeenOnlyReads(t *testing.T) {
	t.Helper()
	requests := d.seen()
	reads := regexp.MustCompile(`(?is)^/\* dbtbox 20\S+ \*/\s+(select|with|show|describe)\b[^;]*$`)
	timeouts := 0
	for _, r := range requests {
		switch {
		case r.Statement == "SET STATEMENT_TIMEOUT = 300":
			timeouts++
		case r.Method == "" && r.Path == "/.well-known/databricks-config":
		case r.Path != "/sql/1.0/warehouses/1", r.Method == "ExecuteStatement" && !reads.MatchString(r.Statement):
			t.Errorf("this arrived: %+v", r)
		}
	}
	if sessions := countCalls(requests, "OpenSession"); sessions != 1 || timeouts != 1 {
		t.Errorf("%d sessions were opened, and %d given a timeout", sessions, timeouts)
	}
}

func TestAdapterDatabricksKnowsWhatIsCurrent(t *testing.T) {
	d := startDatabricks(t)
	p := newRemoteProject(t, d.target("dev", "token: "+warehouseSecret))
	p.Write("models/viewed.sql", "select id from {{ ref('orders') }}")
	p.Write("macros/send.sql", "{% macro send(sql) %}{% do run_query(sql) %}{% endmacro %}")
	p.job("run").mustSucceed()
	agent := p.serve("--connect")
	for _, tt := range []struct{ behindItsBack, trusted string }{
		{"optimize shop.s.orders", `["model.shop.orders","model.shop.viewed"]`},
		{"create or replace view shop.s.viewed as select 3 as id", `["model.shop.orders"]`},
		{"insert into shop.s.orders values (3, 1)", ""},
	} {
		p.job("run-operation", "send", "--args", `{"sql": "`+tt.behindItsBack+`"}`).mustSucceed()
		r := agent.call(t, "dbt_show", args{"sql": "select count(*) from {{ ref('viewed') }} join {{ ref('orders') }} using (id)", "as_if_built": true})
		if r.field("rows") != "[[2]]" || strings.Trim(r.field("trusted"), "[]") != strings.Trim(tt.trusted, "[]") {
			t.Errorf("after %q: %s", tt.behindItsBack, r.raw)
		}
	}
}

func TestAdapterDatabricksOnAClusterWithHive(t *testing.T) {
	d := startDatabricks(t)
	p := newRemoteProject(t, d.targetAt("/sql/protocolv1/o/1/c", "dev", "token: "+warehouseSecret))
	p.Write("models/old.sql", "{{ config(catalog='hive_metastore') }} select 1 as id")
	p.job("run", "-s", "old").mustSucceed()
	d.seen()
	p.Env = []string{"DBTBOX_READ_TARGET=dev"}
	agent := p.serve()
	agent.call(t, "dbt_compile", args{"models": "orders"}).mustSucceed()
	if requests := d.seen(); len(requests) > 0 {
		t.Errorf("a plain compile would start the cluster: %+v", requests)
	}
	mustShow(t, agent, "select {{ adapter.compare_dbr_version(15, 4) }}, {{ adapter.has_dbr_capability('iceberg') }}, "+
		"{{ adapter.has_dbr_capability('replace_on') }}, '{{ adapter.get_relation('hive_metastore', 's', 'old').type }}'", "rows", `[[0,true,false,"view"]]`)
	for _, r := range d.seen() {
		if strings.HasPrefix(r.Statement, "/* dbtbox") && r.QueryTimeout != 300 {
			t.Errorf("this had no timeout: %+v", r)
		}
	}
}

func TestAdapterDatabricksFailsFastAndWaitsForAStart(t *testing.T) {
	d := startDatabricks(t)
	p := newRemoteProject(t, d.target("dev", "token: "+warehouseSecret))
	show := func() result { return p.job("show", "--connect", "--inline", "select 1") }

	d.accept(warehouseSecret, false)
	show().mustFail("unavailable", "Invalid access token: Bearer *****")
	if n := countCalls(d.seen(), "OpenSession"); n != 1 {
		t.Errorf("a wrong token was tried %d times", n)
	}
	d.accept(warehouseSecret, true)

	d.steer(func(w http.ResponseWriter, _ *http.Request, _ databricksRequest) bool {
		w.Header().Set("X-Databricks-Reason-Phrase", "out of order")
		w.WriteHeader(http.StatusInternalServerError)
		return true
	})
	show().mustFail("unavailable", "out of order")

	// These refusals outlast the wait for a login.
	var tries atomic.Int32
	d.steer(func(w http.ResponseWriter, _ *http.Request, _ databricksRequest) bool {
		starting := tries.Add(1) <= 8
		if starting {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return starting
	})
	agent := p.serve("--connect")
	mustShow(t, agent, "select 1", "rows", "[[1]]")

	d.seen()
	var expired atomic.Bool
	d.steer(func(_ http.ResponseWriter, r *http.Request, request databricksRequest) bool {
		if expired.CompareAndSwap(false, request.Method == "OpenSession"); !expired.Load() {
			r.Header.Set("X-Fail", "Invalid SessionHandle")
		}
		return false
	})
	mustShow(t, agent, "select 2", "rows", "[[2]]")
	if n := countCalls(d.seen(), "OpenSession"); n != 1 {
		t.Errorf("an expired session was replaced by %d", n)
	}

	d.Close()
	agent.call(t, "dbt_show", args{"sql": "select 3"}).mustFail("unavailable", d.Listener.Addr().String(), "connection refused")
	show().mustFail("unavailable", d.Listener.Addr().String(), "connection refused")
}

func TestAdapterDatabricksHearsOfACancellation(t *testing.T) {
	d := startDatabricks(t)
	p := newRemoteProject(t, d.target("dev", "token: "+warehouseSecret))
	// The front keeps one call waiting, as a warehouse does while a statement runs.
	for held, want := range map[string]string{"ExecuteStatement": "CloseSession", "GetOperationStatus": "CancelOperation"} {
		var arrived atomic.Bool
		told := make(chan struct{})
		tell := sync.OnceFunc(func() { close(told) })
		d.steer(func(_ http.ResponseWriter, r *http.Request, request databricksRequest) bool {
			slow := strings.Contains(request.Statement, "slow")
			if slow {
				r.Header.Set("X-State", "RUNNING")
			}
			if request.Method == want {
				tell()
			} else if request.Method == held && (slow || request.Statement == "") {
				arrived.Store(true)
				select {
				case <-told:
				case <-r.Context().Done():
				}
			}
			return false
		})
		job := harness.Start(t, p.Command("show", "--connect", "--inline", "select 'slow'"))
		harness.Eventually(t, "the statement arrives", arrived.Load)
		job.Signal(os.Interrupt)
		_ = job.Wait() // it was cancelled
		if !slices.ContainsFunc(d.seen(), func(r databricksRequest) bool { return r.Method == want }) {
			t.Errorf("during %s, the warehouse got no %s", held, want)
		}
	}
}
