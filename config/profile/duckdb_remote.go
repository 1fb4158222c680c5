package profile

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// remoteDuckDB describes a target that is of no use without its login: its database is on MotherDuck,
// an object store or a server, or it has no file here.
func (p *Profile) remoteDuckDB(t *Target, s *duckSplit) {
	catalogue := "memory"
	if s.has("database") {
		catalogue = s.text("database")
	} else if written, _ := s.valueOrRaw("path").(string); s.has("path") && written != inMemory {
		written, _, _ = strings.Cut(written, "?") // the query holds MotherDuck's token
		catalogue, _, _ = strings.Cut(path.Base(schemePattern.ReplaceAllString(written, "/")), ".")
		catalogue = strings.Trim(catalogue, "/")
		if strings.Contains(catalogue, "{") {
			s.get("path")
		}
		catalogue = cmp.Or(catalogue, "my_db")
		if s.secret["path"] && !strings.Contains(fmt.Sprint(s.raw["path"]), catalogue) || !plainName.MatchString(catalogue) {
			s.failf("the database's name can't be taken from `path`; set `database` too")
		}
	}
	// The path gives the catalogue its name. It can't be opened, so that a
	// query fails and is not answered from an empty database.
	t.Public["path"] = "/no-warehouse/" + catalogue + ".duckdb"
	t.Remote = &Remote{name: t.Name, profile: p, entry: s.entry, warehouse: s.warehouse(), Local: s.local}
}

func (s *duckSplit) warehouse() warehouse {
	extensions := s.public["extensions"]
	root := s.public["external_root"]
	return warehouse{
		public: duckDBPlain, private: slices.Concat(duckDBChecked, duckDBPrivate),
		login: func(l *login) {
			// The caller adds what is on this host.
			for _, key := range keys("extensions extension_repositories module_paths attach") {
				delete(l.fields, key)
			}
			if extensions != nil {
				l.fields["extensions"] = extensions
			}
			if root != nil {
				l.fields["external_root"] = root
			}
			s.logIn(l)
		},
	}
}

const hostCredentials = "would give the project's code all of the host's own credentials, so it is refused for safety; " +
	"give `secrets` a `key_id` and a `secret`, for example with env_var"

// logIn names the hosts that it can tell. The operator lists any other in egress.warehouse_hosts.
func (s *duckSplit) logIn(l *login) {
	if l.has("use_credential_provider") {
		l.failf("`use_credential_provider` %s", hostCredentials)
	}
	settings := &entry{values: map[string]any{}}
	placeSettings(l.fields, l.entry, func(_, name string, value any) bool {
		settings.values[name] = value
		return true
	})
	hasToken := l.has("motherduck_token") || settings.has("motherduck_token")
	l.duckDBPath(l.entry, hasToken)
	var afar []any
	l.each("attach", func(item *entry) {
		if s.needsLogin(item) {
			afar = append(afar, item.values)
			l.duckDBPath(item, hasToken)
		}
	})
	if afar != nil {
		l.fields["attach"] = afar
	}

	if settings.has("s3_access_key_id") {
		l.s3(settings.text("s3_endpoint"), settings.text("s3_region"), settings.get("s3_use_ssl"))
	}
	l.each("secrets", l.duckDBSecret)
	l.each("filesystems", l.filesystem)
	if remote := l.mapping("remote"); remote != nil {
		server := &entry{values: remote}
		l.host("remote.host", server.text("host"), server.port(0))
		l.fail(server.err)
	}
	eachText("", l.fields, func(_, text string) {
		for _, found := range passwordInText.FindAllStringSubmatch(text, -1) {
			l.secrets = append(l.secrets, found[1], found[2])
		}
	})
	l.fail(settings.err)
}

// passwordInText finds that of a URL or of a connection string.
var passwordInText = regexp.MustCompile(`(?i)://[^/:@]*:([^/@]+)@|(?:password|passwd|pwd)=['"]?([^\s;&'"]+)`)

// filesystem allows the hosts of one of fsspec's.
func (l *login) filesystem(e *entry) {
	client := &entry{values: e.mapping("client_kwargs")}
	switch endpoint, kind := cmp.Or(e.text("endpoint_url"), client.text("endpoint_url")), e.text("fs"); {
	case endpoint != "":
		l.url("endpoint_url", endpoint)
	case kind == "s3" || kind == "s3a":
		l.s3("", client.text("region_name"), true)
	}
	e.fail(client.err)
}

func (l *login) duckDBPath(e *entry, hasToken bool) {
	written := e.text("path")
	// For an object store, the matching secret gives the hosts.
	if keys("md: motherduck:").has(strings.ToLower(schemePattern.FindString(strings.TrimPrefix(written, "ducklake:")))) {
		_, query, _ := strings.Cut(written, "?")
		values, _ := url.ParseQuery(query) // what it can't read holds no token
		token := cmp.Or(values.Get("motherduck_token"), values.Get("token"))
		if token == "" && !hasToken {
			l.failf("without a token MotherDuck opens a browser, which a job can't do; " +
				"set `motherduck_token`, for example to \"{{ env_var('motherduck_token') }}\"")
		}
		l.secrets = append(l.secrets, token)
		l.hosts = append(l.hosts, "*.motherduck.com:443")
	}
}

func (l *login) duckDBSecret(e *entry) {
	if provider := e.text("provider"); keys("credential_chain managed_identity").has(strings.ToLower(provider)) {
		e.failf("`provider` %s", hostCredentials)
	}
	switch kind := strings.ToLower(e.text("type")); {
	case kind == "s3" || e.has("endpoint") && (kind == "gcs" || kind == "r2"):
		l.s3(e.text("endpoint"), e.text("region"), e.get("use_ssl"))
	case kind == "gcs":
		l.s3("storage.googleapis.com", "", true)
	case kind == "r2":
		l.s3(e.text("account_id")+".r2.cloudflarestorage.com", "", true)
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
