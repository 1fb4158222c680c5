package profile

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Remote is a warehouse that has no gateway, so a job can reach it only by
// holding its credentials.
type Remote struct {
	// Local is what a DuckDB target has on this host besides.
	Local *DuckDB

	name      string
	profile   *Profile
	entry     *entry
	warehouse warehouse
}

// Login is all that a job needs to connect to a Remote.
type Login struct {
	// Fields is the container's profile entry, credentials included.
	Fields map[string]any `json:"-"`
	// Files are the key files that Fields names, by base name.
	Files map[string][]byte `json:"-"`
	// Hosts are the "host:port" and "*.suffix:port" that the job must reach.
	Hosts []string
	// Secrets are the values to scrub from output, longest first.
	Secrets []string `json:"-"`

	// FromHost is set if the host can exchange the credentials for short-lived
	// ones. It must, if they are a person's or its own.
	FromHost bool `json:"-"`
	// WarehouseHosts are those of Hosts that a job needs once the host has.
	WarehouseHosts []string `json:"-"`
	// FilesInProject is set if an agent can edit one of Files.
	FilesInProject bool `json:"-"`
}

// String leaves out the credentials.
func (r Remote) String() string { return fmt.Sprintf("target %q of %v", r.name, r.profile) }

// GoString leaves out the credentials.
func (r Remote) GoString() string { return r.String() }

// String leaves out the credentials.
func (Login) String() string { return "warehouse login" }

// GoString leaves out the credentials.
func (l Login) GoString() string { return l.String() }

// A warehouse describes one adapter's credentials class.
type warehouse struct {
	aliases      map[string]string
	required     keySet // even without a connection
	public       keySet // any job may see them
	private      keySet // only a login has them
	files        keySet // as private, but paths of key files
	placeholders map[string]any
	// login refuses the methods that a job can't use, and names the hosts.
	login func(*login)
}

func (p *Profile) remote(t *Target, e *entry, w warehouse) {
	e.rename(w.aliases)
	e.require(w.required...)
	t.publish(e, w.public)
	t.fill(w.placeholders)
	t.Remote = &Remote{name: t.Name, profile: p, entry: e, warehouse: w}
}

// login is a Login in the making.
type login struct {
	*entry
	fields  map[string]any
	files   map[string][]byte
	hosts   []string
	secrets []string

	fromHost, filesInProject bool
	tokenHosts               []string // of no use to a job if fromHost
}

// Login reads the target's credentials and key files. The paths in Fields name
// those files under dir, a folder in the container. It refuses the methods that
// neither a job nor the host can use.
func (r *Remote) Login(dir string) (*Login, error) {
	e, w := *r.entry, r.warehouse // a copy, for an error of its own
	l := &login{entry: &e, files: map[string][]byte{}, secrets: slices.Clone(e.secretValues)}
	e.allow(commonKeys, w.public, w.private, w.files)
	l.fields = e.pick(sortedKeys(e.values))
	if e.has("threads") {
		l.fields["threads"] = e.integer("threads", 1)
	}
	w.login(l)
	l.refuseSteering()
	if e.agentsSchema {
		e.failf("an agent's vars set `schema`, which is refused for safety, since jobs share this login; leave that var out")
	}
	for key, v := range l.fields {
		l.noteSecrets(key, v)
	}
	for _, key := range w.files {
		if !e.has(key) || e.err != nil {
			continue
		}
		if file := r.profile.hostFile(&e, key); e.err == nil {
			data, err := readRegular(file)
			if err != nil { // which names the host's path
				e.failf("the file that `%s` names can't be read, or is too large for a key", key)
			}
			// Named for the key, since the host's name for it is not the job's business.
			l.files[key], l.fields[key] = data, path.Join(dir, key)
			l.noteKeyFile(data)
			l.filesInProject = l.filesInProject || r.profile.disk.served.Hold(file)
		}
	}
	if e.err != nil {
		return nil, fmt.Errorf("logging in with %v: %w", r, e.err)
	}
	secrets := slices.DeleteFunc(sortedSet(l.secrets), func(s string) bool { return s == "" })
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return &Login{
		Fields: l.fields, Files: l.files, Hosts: sortedSet(slices.Concat(l.hosts, l.tokenHosts)), Secrets: secrets,
		FromHost: l.fromHost, WarehouseHosts: sortedSet(l.hosts), FilesInProject: l.filesInProject,
	}, nil
}

var (
	// steeringKeys choose where the host sends a credential, or whose it gets.
	steeringKeys = keys("account host port protocol authenticator token_uri api_endpoint oauth_redirect_url " +
		"region iam_profile impersonate_service_account")
	lastingKeys = keys("token refresh_token client_secret oauth_client_secret secret_access_key keyfile keyfile_json")
)

// refuseSteering keeps an agent from aiming a login of the host's, unless the credentials are all
// the agent's to read anyway.
func (l *login) refuseSteering() {
	held := slices.DeleteFunc(slices.Clone(lastingKeys), func(key string) bool { return !l.has(key) })
	known := len(held) > 0 && !slices.ContainsFunc(held, func(key string) bool { return !l.editable[key] || key == "keyfile" })
	if i := slices.IndexFunc(steeringKeys, func(key string) bool { return l.editable[key] }); l.fromHost && !known && i >= 0 {
		l.failf("`%s` comes from an env_file inside a project, where an agent could point your login elsewhere: "+
			"move that file outside, or write the value in %s", steeringKeys[i], fileName)
	}
}

func sortedSet(s []string) []string { return slices.Compact(slices.Sorted(slices.Values(s))) }

var (
	secretKey  = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|credential|authorization|connection_string|request_data`)
	addressKey = regexp.MustCompile(`(?i)(_uri|_url|_path|file)$`)
)

// noteSecrets records the strings in v that are credentials. Noting the others
// too would scrub a project's or a region's name from every answer.
func (l *login) noteSecrets(key string, v any) {
	eachText(key, v, func(key, text string) {
		if secretKey.MatchString(key) && !addressKey.MatchString(key) {
			l.secrets = append(l.secrets, text)
		}
	})
	if text, ok := v.(string); ok && key == "keyfile_json" {
		if data, err := base64.StdEncoding.DecodeString(text); err == nil {
			l.noteKeyFile(data)
		}
	}
}

func (l *login) noteKeyFile(data []byte) {
	l.secrets = append(l.secrets, strings.TrimSpace(string(data)))
	var fields map[string]any
	if json.Unmarshal(data, &fields) == nil {
		l.noteSecrets("", fields)
	}
}

// set changes keys of the mapping at key, leaving the entry as it was.
func (l *login) set(key string, changes map[string]any) {
	m := map[string]any{}
	maps.Copy(m, l.mapping(key))
	maps.Copy(m, changes)
	l.fields[key] = m
}

// leaveToHost has the host get the job's credential, from the hosts named so far.
func (l *login) leaveToHost() {
	l.fromHost, l.tokenHosts, l.hosts = true, l.hosts, nil
}

func (l *login) interactive(method, instead string) {
	l.failf("%s needs a person or the host's own identity in a way that dbtbox can't serve; use %s", method, instead)
}

var hostPattern = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?$`)

// host allows one host, which the profile's key named. No wildcard gets through.
func (l *login) host(key, name string, port int) string {
	name = strings.ToLower(name)
	if !hostPattern.MatchString(name) && net.ParseIP(name) == nil {
		l.failf("`%s` does not give a host name", key)
		return ""
	}
	address := net.JoinHostPort(name, strconv.Itoa(port))
	l.hosts = append(l.hosts, address)
	return address
}

// url allows the host of an HTTP URL, whose scheme may be left out.
func (l *login) url(key, text string) string {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		l.failf("`%s` does not give an HTTP address", key)
		return ""
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		port = defaultPort(u.Scheme)
	}
	return l.host(key, u.Hostname(), port)
}

func defaultPort(scheme string) int {
	if scheme == "http" {
		return 80
	}
	return 443
}

func isDomain(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return strings.Contains(host, ".") && net.ParseIP(host) == nil
}

// tokenEndpoint allows the identity provider that dbt asks for a token.
func (l *login) tokenEndpoint() {
	address, _ := l.mapping("token_endpoint")["request_url"].(string)
	l.url("token_endpoint.request_url", address)
}
