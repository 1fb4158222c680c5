package profile

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

var (
	duckDBRemote   = keys("remote secrets filesystems use_credential_provider motherduck_token is_ducklake")
	secretSettings = keys(`motherduck_token s3_access_key_id s3_secret_access_key s3_session_token
		azure_storage_connection_string`)
)

// remoteDuckDBKey returns the key that makes a DuckDB target need a network or
// a secret, or "".
func remoteDuckDBKey(e *entry) string {
	for _, key := range duckDBRemote {
		if e.has(key) && e.values[key] != false {
			return key
		}
	}
	for _, key := range keys("path external_root attach settings config_options") {
		found := false
		// The unrendered value serves where a credential's variable is not set.
		eachText(key, e.valueOrRaw(key), func(name, text string) {
			switch name = strings.ToLower(name); name {
			case "path", "external_root":
				found = found || schemePattern.MatchString(text)
			case "type":
				found = found || !keys("duckdb sqlite").has(strings.ToLower(text))
			default:
				found = found || secretSettings.has(name)
			}
		})
		if found {
			return key
		}
	}
	return ""
}

// remoteDuckDB describes DuckDB on MotherDuck, an object store or a server.
func remoteDuckDB(e *entry) warehouse {
	catalogue := "memory"
	if e.has("database") {
		catalogue = e.text("database")
	} else if written, _ := e.valueOrRaw("path").(string); e.has("path") && written != inMemory {
		written, _, _ = strings.Cut(written, "?") // the query holds MotherDuck's token
		catalogue, _, _ = strings.Cut(path.Base(schemePattern.ReplaceAllString(written, "/")), ".")
		catalogue = strings.Trim(catalogue, "/")
		if strings.Contains(catalogue, "{") {
			e.get("path")
		}
		catalogue = cmp.Or(catalogue, "my_db")
		if e.secret["path"] && !strings.Contains(fmt.Sprint(e.raw["path"]), catalogue) || !plainName.MatchString(catalogue) {
			e.failf("the database's name can't be taken from `path`; set `database` too")
		}
	}
	return warehouse{
		public:  duckDBPlain,
		private: slices.Concat(duckDBChecked, duckDBRemote),
		// The path gives the catalogue its name. It can't be opened, so that a
		// query fails and is not answered from an empty database.
		placeholders: map[string]any{"path": "/no-warehouse/" + catalogue + ".duckdb"},
		login:        duckDBLogin,
	}
}

func duckDBLogin(l *login) {
	for _, key := range keys("filesystems use_credential_provider") {
		if l.has(key) {
			l.failf("`%s` takes credentials from the host, which a job can't reach; use `secrets` with a key", key)
		}
	}
	placeSettings(l.fields, l.entry, secretSettings)
	settings := &entry{values: map[string]any{}}
	for _, key := range keys("config_options settings") {
		for name, v := range l.mapping(key) {
			settings.values[strings.ToLower(name)] = v
		}
	}
	hasToken := l.has("motherduck_token") || settings.has("motherduck_token")
	l.duckDBPath(l.entry, hasToken)
	l.each("attach", func(item *entry) { l.duckDBPath(item, hasToken) })

	if settings.has("s3_access_key_id") {
		l.s3(settings.text("s3_endpoint"), settings.text("s3_region"), settings.get("s3_use_ssl"))
	}
	l.each("secrets", l.duckDBSecret)
	if remote := l.mapping("remote"); remote != nil {
		server := &entry{values: remote}
		l.host("remote.host", server.text("host"), server.port(0))
		l.fail(server.err)
	}
	l.fail(settings.err)
	if len(l.hosts) == 0 {
		l.failf("dbtbox can't tell which hosts this target needs; describe its object store under `secrets`")
	}
}

func (l *login) duckDBPath(e *entry, hasToken bool) {
	written := e.text("path")
	switch scheme := strings.ToLower(schemePattern.FindString(written)); scheme {
	case "md:", "motherduck:":
		_, query, _ := strings.Cut(written, "?")
		values, _ := url.ParseQuery(query) // what it can't read holds no token
		token := cmp.Or(values.Get("motherduck_token"), values.Get("token"))
		if token == "" && !hasToken {
			l.failf("without a token MotherDuck opens a browser, which a job can't do; " +
				"set `motherduck_token`, for example to \"{{ env_var('motherduck_token') }}\"")
		}
		l.secrets = append(l.secrets, token)
		l.hosts = append(l.hosts, "*.motherduck.com:443")
	case "s3:", "gs:", "gcs:", "r2:": // The matching secret gives the hosts.
	default:
		if written != "" && written != inMemory && !l.has("remote") {
			e.failf("beside remote storage or secrets, `path` can only be :memory:, MotherDuck, S3, GCS or R2; " +
				"give a local database a target without them")
		}
	}
}

func (l *login) duckDBSecret(e *entry) {
	if provider := e.text("provider"); provider != "" && !strings.EqualFold(provider, "config") {
		e.failf("`provider` takes credentials from the host, which a job can't reach; give `key_id` and `secret`")
	}
	switch kind := strings.ToLower(e.text("type")); {
	case kind == "s3" || e.has("endpoint") && (kind == "gcs" || kind == "r2"):
		l.s3(e.text("endpoint"), e.text("region"), e.get("use_ssl"))
	case kind == "gcs":
		l.s3("storage.googleapis.com", "", true)
	case kind == "r2":
		l.s3(e.text("account_id")+".r2.cloudflarestorage.com", "", true)
	default:
		e.failf("dbtbox knows the hosts only for secrets of `type` s3, gcs and r2")
	}
}

// s3 allows an S3 endpoint, with buckets in the path or in the host name.
func (l *login) s3(endpoint, region string, useSSL any) {
	scheme := "https://"
	if strings.EqualFold(fmt.Sprint(useSSL), "false") {
		scheme = "http://"
	}
	endpoints := []string{endpoint}
	if endpoint == "" {
		endpoints = []string{"s3.amazonaws.com", "s3." + cmp.Or(region, "us-east-1") + ".amazonaws.com"}
	}
	for _, endpoint := range endpoints {
		if host := l.url("endpoint", scheme+endpoint); isDomain(host) {
			l.hosts = append(l.hosts, "*."+host)
		}
	}
}
