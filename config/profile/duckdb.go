package profile

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config/jinja"
)

const inMemory = ":memory:"

// DuckDB is a database on this host.
type DuckDB struct {
	Path     string // absolute, links resolved, maybe not there yet; "" for :memory:
	FileName string // the base name as the profile wrote it, which names the catalogue
	Attach   []Attachment
	// ModulePaths are the folders of Python modules: absolute, links resolved, maybe not there.
	ModulePaths []string
	// Remote is set if the target also has a part that needs a secret or a network, which Public lacks.
	Remote *Remote
	// Withheld is the warning for a job that goes without Remote, or "".
	Withheld string
}

// The keys of dbt-duckdb's DuckDBCredentials.
var (
	duckDBPlain   = keys("disable_transactions keep_open retries capabilities is_ducklake")
	duckDBChecked = keys("path attach settings config_options extensions extension_repositories external_root plugins module_paths filesystems")
	duckDBPrivate = keys("remote secrets use_credential_provider motherduck_token flights")

	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+_]+:`)
	// ownRepositories are those that DuckDB knows without being told.
	ownRepositories = keys("core core_nightly community")
)

// A duckSplit parts a DuckDB target into what any job may have, and what only a login may.
type duckSplit struct {
	*entry
	trusted bool
	public  map[string]any
	local   *DuckDB
	// private names the parts that public lacks. reaching are those of them that need a network.
	private, reaching []string
}

func (s *duckSplit) withhold(name string, reaches bool) {
	s.private = append(s.private, quoteKey(name))
	if reaches {
		s.reaching = append(s.reaching, quoteKey(name))
	}
}

// lacksVariable reports whether a key reads one that is not set. That may be a credential, whose lack stops only a login.
func (s *duckSplit) lacksVariable(key string) bool {
	_, unset := errors.AsType[*jinja.UnsetError](s.failed[key])
	return unset && s.trusted
}

// unrendered withholds a key that lacks a variable, and reports whether it did.
func (s *duckSplit) unrendered(key string) bool {
	if !s.lacksVariable(key) {
		return false
	}
	s.withhold(key, false)
	return true
}

func (p *Profile) duckDB(t *Target, e *entry) {
	e.allow(commonKeys, duckDBPlain, duckDBChecked, duckDBPrivate)
	e.visible(slices.Concat(duckDBPlain, keys("extensions external_root module_paths"))...)
	s := &duckSplit{entry: e, trusted: p.trusted(), public: e.pick(duckDBPlain), local: &DuckDB{}}
	for _, key := range duckDBPrivate {
		if e.has(key) && !isEmpty(e.valueOrRaw(key)) {
			s.withhold(key, true)
		}
	}
	written, _ := e.valueOrRaw("path").(string)
	afar := e.has("remote") || schemePattern.MatchString(written)
	if afar {
		s.withhold("path", true)
	} else if e.visible("path"); e.err == nil {
		s.local.Path, s.local.FileName = p.database(e, "duckdb")
	}
	s.splitSettings()
	s.splitPlugins()
	s.splitFilesystems()
	s.publishExtensions()
	p.publishExternalRoot(s)
	p.findModules(s)
	lacksOwn := p.splitAttachments(s)
	if parts := slices.Concat(s.reaching, s.private); len(parts) > 0 && !s.trusted {
		e.fail(untrusted(fmt.Sprintf("its %s reaches beyond the project, or may hold a secret", parts[0])))
	}
	if e.err != nil {
		return
	}

	t.Public = s.public
	t.publish(e, nil)
	hasFile := s.local.Path != "" || slices.ContainsFunc(s.local.Attach, func(a Attachment) bool { return a.Path+a.Address != "" })
	if afar || lacksOwn || len(s.reaching) > 0 && !hasFile {
		p.remoteDuckDB(t, s)
		return
	}
	t.DuckDB = s.local
	if len(s.private) > 0 || s.trusted && s.loadsHTTP() {
		s.local.Remote = &Remote{name: t.Name, profile: p, entry: e, warehouse: s.warehouse()}
	}
	if len(s.private) > 0 {
		s.local.Withheld = fmt.Sprintf("For safety, a READ_ONLY job goes without this target's %s, which may hold a secret or need a network. "+
			"What depends on that may fail or differ. The operator can name a read_target.", strings.Join(sortedSet(s.private), ", "))
	}
}

func isEmpty(v any) bool {
	list, isList := v.([]any)
	return v == nil || v == false || v == "" || isList && len(list) == 0
}

// publishExtensions keeps names only. The image has the extensions, and an address can hold a token.
func (s *duckSplit) publishExtensions() {
	var names []any
	for _, item := range s.list("extensions") {
		name, _ := item.(string)
		fields, _ := item.(map[string]any)
		if fields != nil {
			name, _ = fields["name"].(string)
		}
		name, _, _ = strings.Cut(name, "?")
		name, _, _ = strings.Cut(path.Base(name), ".duckdb_extension")
		if !plainName.MatchString(name) {
			s.failf("each of `extensions` must be a name, a mapping with `name` and `repo`, or the path of a .duckdb_extension file")
		}
		if repo, _ := fields["repo"].(string); ownRepositories.has(strings.ToLower(repo)) {
			names = append(names, map[string]any{"name": name, "repo": repo})
		} else {
			names = append(names, name)
		}
	}
	if names != nil {
		s.public["extensions"] = names
	}
}

// loadsHTTP reports whether the target asks for the extension that reads URLs, which need no secret.
func (s *duckSplit) loadsHTTP() (found bool) {
	eachText("", s.public["extensions"], func(_, name string) {
		found = found || keys("httpfs http https s3").has(strings.ToLower(name))
	})
	return found
}

// publishExternalRoot grants nothing: output_dirs decides where a job can write.
func (p *Profile) publishExternalRoot(s *duckSplit) {
	root := s.text("external_root")
	if schemePattern.MatchString(root) {
		s.reaching = append(s.reaching, "`external_root`")
	}
	switch {
	case s.mayHoldSecret(root):
		s.withhold("external_root", false)
	case root != "" && s.trusted:
		s.public["external_root"] = p.disk.expandHome(root)
	case root != "":
		s.public["external_root"] = root
	}
}
