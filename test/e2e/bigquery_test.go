//go:build adapters

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

const bqemulatorVersion = "1.4.0"

// A bigQuery is bqemulator behind a front that notes every request. bqemulator itself takes any token.
type bigQuery struct {
	*httptest.Server
	emulator http.Handler

	mu        sync.Mutex
	requests  []bigQueryRequest
	intercept func(http.ResponseWriter, *http.Request, bigQueryRequest) bool
}

type bigQueryRequest struct {
	Method, Path, Token string

	// These are the body of a request that starts a job.
	JobReference  struct{ ProjectID, JobID, Location string }
	Configuration struct {
		DryRun                    bool
		JobTimeoutMs, Reservation string
		Labels                    map[string]string
		Query                     map[string]any
	}
}

// sql returns the query that the request starts, if it does.
func (r bigQueryRequest) sql() string {
	sql, _ := r.Configuration.Query["query"].(string)
	return sql
}

func startBigQuery(t *testing.T) *bigQuery {
	// These have only pre-releases, among which pip finds no pair by itself.
	venv := installed(t, "bqemulator-"+bqemulatorVersion, "bqemulator=="+bqemulatorVersion, "numpy",
		"opentelemetry-instrumentation-fastapi==0.67b1", "opentelemetry-instrumentation-grpc==0.67b1")
	emulator := proxyTo(isolated(t, "rest.listen", func(socket string) []string {
		return []string{venv + "/bin/python", "-u", harness.InRepository("test/e2e/testdata/run_bqemulator.py"), socket}
	}))
	emulator.ModifyResponse = typeDryUnions
	b := &bigQuery{emulator: emulator}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request bigQueryRequest
		_ = json.Unmarshal(body, &request) // most requests have no body
		request.Method, request.Path = r.Method, strings.TrimPrefix(r.URL.Path, "/bigquery/v2")
		request.Token = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		b.mu.Lock()
		b.requests = append(b.requests, request)
		intercept := b.intercept
		b.mu.Unlock()
		if intercept == nil || !intercept(w, r, request) {
			b.emulator.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(b.Close)
	return b
}

// typeDryUnions fills a gap in bqemulator, whose dry run gives a union no type of statement. It makes that SELECT.
func typeDryUnions(r *http.Response) error {
	body, err := io.ReadAll(r.Body)
	if bytes.Contains(body, []byte(`"dryRun":true`)) && !bytes.Contains(body, []byte(`"statementType"`)) {
		body = bytes.Replace(body, []byte(`"cacheHit"`), []byte(`"statementType":"SELECT","cacheHit"`), 1)
	}
	r.Header.Del("Content-Length")
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return err
}

// target returns a target of a profile. The fields give its login.
func (b *bigQuery) target(name, fields string) string {
	return fmt.Sprintf("%s: {type: bigquery, project: my-shop, dataset: s, api_endpoint: %q, %s}", name, b.URL, fields)
}

// answer lets intercept answer in bqemulator's place. It reports whether it has.
func (b *bigQuery) answer(intercept func(http.ResponseWriter, *http.Request, bigQueryRequest) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.intercept = intercept
}

// seen returns the requests since the last call.
func (b *bigQuery) seen() (requests []bigQueryRequest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests, b.requests = b.requests, nil
	return requests
}

// bigQueryError answers as BigQuery does when it turns a request down.
func bigQueryError(w http.ResponseWriter, status int, reason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error": {"code": %d, "message": %[3]q, "errors": [{"reason": %[2]q, "message": %[3]q}]}}`, status, reason, message)
}
