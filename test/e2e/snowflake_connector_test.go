//go:build adapters

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// answerWith has the front give its own reply to the requests that match.
func (s *snowflake) answerWith(reply string, match func(*http.Request, snowflakeRequest) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = func(w http.ResponseWriter, r *http.Request, request snowflakeRequest) bool {
		if !match(r, request) {
			return false
		}
		fmt.Fprint(w, reply)
		return true
	}
}

// seen returns the queries and the number of logins since the last call.
func (s *snowflake) seen() (queries []snowflakeRequest, logins int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queries, logins = s.queries, len(s.logins)
	s.queries, s.logins = nil, nil
	return queries, logins
}

func TestAdapterSnowflakeThroughTheConnector(t *testing.T) {
	s := startSnowflake(t)
	// fakesnow refuses a second statement in a session that is running one.
	p := newWarehouseProject(t, s.target("dev", "threads: 1, user: person, password: "+warehouseSecret))
	p.buildTables()
	p.job("show", "-s", "totals").mustFail("unavailable", "--connect")
	s.seen()
	agent := p.serve("--connect")
	show := func(sql string) result { return agent.call(t, "dbt_show", args{"sql": sql}) }

	checkEveryTool(t, p, agent, abilities{secondCheck: true, stamps: true})
	p.mustKeepFromJobs(agent, warehouseSecret)
	wantPhrases(t, show("select '0005' a, 9007199254740993 a, 1.10::number(38,2), null, '2024-02-03'::date; -- exact").raw,
		`[["0005","9007199254740993","1.10",null,"2024-02-03"]]`, `"NUMBER(38,2)"`)
	show("{{ run_query('select * from table(generator(rowcount => 100001))') }}").mustFail("dbt_error", "only 100000 rows fit")
	queries, logins := s.seen()
	if logins != 1 || len(queries) == 0 {
		t.Errorf("%d logins for %d queries", logins, len(queries))
	}
	reads := regexp.MustCompile(`(?i)^\s*(select|with|show|describe)\b[^;]*$`)
	for _, q := range queries {
		if tag := fmt.Sprint(q.Parameters["QUERY_TAG"]); !reads.MatchString(q.SQLText) && !q.DescribeOnly || !strings.HasPrefix(tag, "dbtbox 20") ||
			q.Parameters["MULTI_STATEMENT_COUNT"] != 1.0 || q.Parameters["STATEMENT_TIMEOUT_IN_SECONDS"] != 300.0 {
			t.Errorf("this arrived: %+v", q)
		}
	}

	// Snowflake's own word stops what the parser lets by, and its errors carry no secret.
	marked := func(_ *http.Request, q snowflakeRequest) bool { return strings.Contains(q.SQLText, "marked") }
	s.answerWith(`{"success": true, "data": {"statementTypeId": 12544}}`, marked)
	show("select 'marked'").mustFail("dbt_error", "does not take it for a SELECT")
	if queries, _ := s.seen(); slices.ContainsFunc(queries, func(q snowflakeRequest) bool { return !q.DescribeOnly }) {
		t.Errorf("these arrived: %+v", queries)
	}
	s.answerWith(`{"success": false, "code": "1", "message": "saw `+warehouseSecret+` at https://a/b?sig=c"}`, marked)
	show("select 'marked'").mustFail("dbt_error", "saw ***** at https://a/b?*****")

	// An expired session is renewed, and a connector that dies is replaced.
	var expired atomic.Bool
	s.answerWith(`{"success": false, "code": "390111", "message": "Session no longer exists."}`,
		func(r *http.Request, q snowflakeRequest) bool { return marked(r, q) && !expired.Swap(true) })
	show("select 'marked'").mustSucceed()
	p.KillContainers()
	harness.Eventually(t, "a new connector answers", func() bool { return show("select 1").Status == "succeeded" })
	if _, logins := s.seen(); logins != 2 {
		t.Errorf("%d logins, want one for the session and one for the connector", logins)
	}
	p.Must(agent.Close())

	// A job's end reaches the warehouse, even if the process ends with it.
	arrived, aborted := make(chan struct{}), make(chan struct{})
	var once atomic.Bool
	s.answerWith(`{"success": false, "code": "604", "message": "SQL execution canceled"}`, func(r *http.Request, q snowflakeRequest) bool {
		if strings.HasSuffix(r.URL.Path, "/abort-request") && !once.Swap(true) {
			close(aborted)
		} else if marked(r, q) && !q.DescribeOnly && !once.Load() {
			close(arrived)
			select {
			case <-aborted:
			case <-r.Context().Done():
			}
		}
		return marked(r, q) && !q.DescribeOnly
	})
	slow := harness.Start(t, p.Command("show", "--connect", "--inline", "select 'marked'"))
	<-arrived
	slow.Signal(os.Interrupt)
	_ = slow.Wait() // it was cancelled
	if !once.Load() {
		t.Error("the warehouse was not told to stop")
	}

	// A wrong password is named, masked, and not tried again and again.
	s.answerWith(`{"success": false, "code": "390100", "data": {}, "message": "Incorrect password `+warehouseSecret+`"}`,
		func(_ *http.Request, q snowflakeRequest) bool { return q.Data["LOGIN_NAME"] != nil })
	s.seen()
	agent = p.serve("--connect")
	for range 2 {
		show("select 1").mustFail("unavailable", "Incorrect password *****")
	}
	if _, logins := s.seen(); logins != 1 {
		t.Errorf("a wrong password was tried %d times", logins)
	}
	p.Must(agent.Close())

	p.MustHaveNothingLeft()
	if filesHold(p.State, warehouseSecret) {
		t.Error("the state folder holds the password")
	}
}
