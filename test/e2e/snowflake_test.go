//go:build adapters

package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const fakesnowVersion = "0.12.1"

// A snowflake is fakesnow behind a front that notes who logs in. fakesnow itself has no users or grants.
type snowflake struct {
	*httptest.Server
	unlisted string // where the front sends a query that says "elsewhere"

	mu      sync.Mutex
	logins  []string // user and method
	queries []snowflakeRequest
	// intercept, if set, may answer a request in fakesnow's place.
	intercept func(w http.ResponseWriter, r *http.Request, request snowflakeRequest) bool
}

type snowflakeRequest struct {
	SQLText          string
	DescribeOnly     bool
	Parameters, Data map[string]any
}

func startSnowflake(t *testing.T) *snowflake {
	s := &snowflake{unlisted: serveUnlisted(t)}
	back := startFakesnow(t)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request snowflakeRequest
		if plain, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			_ = json.NewDecoder(plain).Decode(&request) // fakesnow answers what is not JSON
		}
		s.mu.Lock()
		if user, ok := request.Data["LOGIN_NAME"]; ok {
			s.logins = append(s.logins, fmt.Sprint(user, " ", request.Data["AUTHENTICATOR"], " ", request.Data["PASSWORD"]))
		} else if r.URL.Path == "/queries/v1/query-request" {
			s.queries = append(s.queries, request)
		}
		intercept := s.intercept
		s.mu.Unlock()
		if intercept != nil && intercept(w, r, request) {
			return
		}
		if strings.Contains(request.SQLText, "elsewhere") {
			http.Redirect(w, r, "http://"+s.unlisted, http.StatusTemporaryRedirect)
			return
		}
		back.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// startFakesnow returns the way to a new emulator.
func startFakesnow(t *testing.T) http.Handler {
	// fakesnow imports a module that version 5 of the connector lacks.
	venv := installed(t, "fakesnow-"+fakesnowVersion, "fakesnow[server]=="+fakesnowVersion, "snowflake-connector-python<5")
	back := proxyTo(isolated(t, "Uvicorn running", func(socket string) []string {
		return []string{venv + "/bin/python", "-m", "uvicorn", "fakesnow.server:app", "--uds=" + socket, "--no-access-log"}
	}))
	back.ModifyResponse = typeUnions
	return back
}

// typeUnions fills a gap in fakesnow, which gives a union no type of statement. It makes that SELECT.
func typeUnions(r *http.Response) error {
	body, err := io.ReadAll(r.Body)
	body = bytes.Replace(body, []byte(`"statementTypeId":0`), []byte(`"statementTypeId":4096`), 1)
	r.Header.Del("Content-Length")
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return err
}

func (s *snowflake) target(name, fields string) string {
	return fmt.Sprintf("%s: {type: snowflake, account: a, database: shop, schema: s, protocol: http, host: 127.0.0.1, port: %s, connect_retries: 0, %s}",
		name, s.URL[strings.LastIndex(s.URL, ":")+1:], fields)
}

// mustHaveSeen checks who has logged in since the last check.
func (s *snowflake) mustHaveSeen(t *testing.T, logins ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := slices.Compact(s.logins); !slices.Equal(got, logins) {
		t.Errorf("the logins were %q, want %q", got, logins)
	}
	s.logins = nil
}

func TestAdapterSnowflakeEndToEnd(t *testing.T) {
	s := startSnowflake(t)
	p := newRemoteProject(t,
		s.target("dev", "user: writer, password: "+warehouseSecret),
		s.target("reader", "user: reader, private_key_path: ~/key.p8"),
		s.target("token", "user: person, authenticator: programmatic_access_token, token: "+warehouseSecret),
		s.target("mfa", "user: person, authenticator: username_password_mfa"))
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	p.Must(err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	p.Must(err)
	p.Write(p.Home+"/key.p8", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	p.Env = []string{"DBTBOX_READ_TARGET=reader"}
	before := p.fingerprint()

	p.job("build", "-s", "+totals").mustSucceed()
	s.mustHaveSeen(t, "writer <nil> "+warehouseSecret)

	agent := p.serve()
	agent.call(t, "dbt_ls", nil).mustSucceed()
	peek := agent.call(t, "dbt_compile", args{"sql": "{{ target.user }} " + byDBT("{{ adapter.config.credentials.password }}", "{{ target.password or 'placeholder' }}")}).mustSucceed()
	if !strings.Contains(peek.raw, "reader placeholder") {
		t.Errorf("before it connects, a job sees %s", peek.raw)
	}
	s.mustHaveSeen(t)

	for _, tt := range []struct {
		tool        string
		args        args
		field, want string
	}{
		{"dbt_show", args{"models": "totals"}, "rows", "[[15]]"},
		{"dbt_show", args{"sql": "select id from {{ ref('orders') }} order by id desc; -- newest", "limit": 1}, "rows", "[[2]]"},
		{"dbt_show", args{"sql": "select '0005' a, 9007199254740993 a, 1.10::number(38,2), null, '2024-02-03'::date limit 1"}, "rows", `[["0005","9007199254740993","1.10",null,"2024-02-03"]]`},
		{"dbt_show", args{"sql": "select 'x' as a where false"}, "columns", `[{"name":"A","type":"TEXT"}]`},
		{"dbt_compile", args{"models": "asks"}, "nodes", "select 7 as n"},
		{"dbt_test", nil, "results", `"status":"pass"`},
		{"dbt_describe", args{"node": "orders"}, "node", `{"name":"AMOUNT","type":"INTEGER"}`},
		{"dbt_debug", nil, "enforcement", `grants of the target \"reader\"`},
	} {
		if got := agent.call(t, tt.tool, tt.args).mustSucceed().field(tt.field); !strings.Contains(got, tt.want) {
			t.Errorf("%s %v: %s is %s, want %s", tt.tool, tt.args, tt.field, got, tt.want)
		}
	}
	p.mustBeUnchanged(before)

	p.Edit("models/orders.sql", "10", "100")
	if rows := agent.call(t, "dbt_show", args{"models": "totals", "as_if_built": true}).mustSucceed().field("rows"); rows != "[[105]]" {
		t.Errorf("as if built, the rows are %s", rows)
	}
	// The driver tries a refused host again and again.
	refused := p.job("show", "--inline", "select 'elsewhere'", "--timeout", "2m").mustFail("unavailable", s.unlisted)
	if !strings.Contains(refused.Error.Hint, "egress.warehouse_hosts") {
		t.Errorf("the refusal is not explained: %s", refused.raw)
	}
	s.mustHaveSeen(t, "reader SNOWFLAKE_JWT <nil>")

	p.Must(agent.Close())

	// The connector takes a key pair and a token too.
	p.job("show", "--connect", "-s", "totals").mustSucceed()
	s.mustHaveSeen(t, "reader SNOWFLAKE_JWT <nil>")
	p.Env = []string{"DBTBOX_CONNECT=true", "DBTBOX_TARGET=token"}
	p.job("show", "-s", "totals").mustSucceed()
	s.mustHaveSeen(t, "person PROGRAMMATIC_ACCESS_TOKEN <nil>")
	p.job("show", "-s", "totals", "-t", "mfa").mustFail("unavailable", "`authenticator`")

	keyLine := strings.Split(p.Read(p.Home+"/key.p8"), "\n")[5]
	p.Must(filepath.WalkDir(p.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && (strings.Contains(p.Read(path), warehouseSecret) || strings.Contains(p.Read(path), keyLine)) {
			t.Errorf("%s holds a credential", path)
		}
		return err
	}))

	p.Env = []string{"DBTBOX_READ_TARGET=mfa"}
	p.job("show", "-s", "orders").mustFail("unavailable", "`authenticator`", "key pair")
	p.job("run", "--target", "mfa").mustFail("unavailable", "`authenticator`")
	p.job("compile", "-s", "totals").mustSucceed()
	s.mustHaveSeen(t)
}
