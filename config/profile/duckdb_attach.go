package profile

import (
	"cmp"
	"maps"
	"regexp"
	"strings"
)

// Attachment is one item of a DuckDB target's attach list.
type Attachment struct {
	Path, FileName string // as in DuckDB
	// Address stands in for Path where DuckDB finds the files by itself, as for a DuckLake.
	Address  string
	ReadOnly bool
	Fields   map[string]any // alias, type and the like, without path and read_only
}

var (
	attachPlain = keys("alias type capabilities is_ducklake")
	// harmlessOptions are those of ATTACH that take text and hold no secret.
	harmlessOptions = keys("type storage_version recovery_mode journal_mode compress data_path metadata_schema metadata_catalog snapshot_time")
	localLake       = regexp.MustCompile(`(?i)^ducklake:((duckdb|sqlite):)?[^:?=]+$`)
)

// splitAttachments gives s those that any job may have. It reports whether the target builds in another.
func (p *Profile) splitAttachments(s *duckSplit) (lacksOwn bool) {
	if s.unrendered("attach") {
		return s.has("database")
	}
	s.each("attach", func(item *entry) {
		if item.require("path"); item.err != nil {
			return
		}
		if s.needsLogin(item) {
			s.withhold("attach", true)
			lacksOwn = lacksOwn || s.has("database") && (!item.has("alias") || item.text("alias") == s.text("database"))
			return
		}
		s.local.Attach = append(s.local.Attach, p.attachment(item))
	})
	return lacksOwn
}

// attachOptions returns an attachment's options by their names in lower case, as DuckDB takes them.
func attachOptions(item *entry) *entry {
	options := &entry{values: map[string]any{}}
	for name, v := range item.mapping("options") {
		if options.has(strings.ToLower(name)) {
			item.failf("`options` sets %s twice; keep one", quoteKey(strings.ToLower(name)))
		}
		options.values[strings.ToLower(name)] = v
	}
	return options
}

func attachType(item *entry) string {
	kind, _ := attachOptions(item).values["type"].(string)
	return strings.ToLower(cmp.Or(item.text("type"), kind))
}

// needsLogin reports whether an attachment needs a network, or may hold a secret.
func (s *duckSplit) needsLogin(item *entry) bool {
	written, kind := item.text("path"), attachType(item)
	if kind == "ducklake" && !strings.HasPrefix(strings.ToLower(written), "ducklake:") {
		written = "ducklake:" + written
	}
	found := item.has("secret") || s.mayHoldSecret(written) || !keys("duckdb sqlite ducklake").has(cmp.Or(kind, "duckdb")) ||
		schemePattern.MatchString(written) && !localLake.MatchString(written)
	eachText("", attachOptions(item).values, func(name, text string) {
		found = found || !harmlessOptions.has(name) && !plainValue.MatchString(text) || secretName.MatchString(name) ||
			schemePattern.MatchString(text) || s.mayHoldSecret(text)
	})
	return found || attachOptions(item).has("encryption_key")
}

func (p *Profile) attachment(e *entry) Attachment {
	e.allow(attachPlain, keys("path read_only options"))
	options, kind := attachOptions(e), attachType(e)
	a := Attachment{ReadOnly: e.boolean("read_only") || options.boolean("read_only") || options.boolean("readonly"), Fields: e.pick(attachPlain)}
	e.fail(options.err)
	if kind != "" {
		a.Fields["type"] = kind
	}
	// No option may undo the read_only that the caller sets.
	maps.DeleteFunc(options.values, func(name string, _ any) bool {
		return keys("type read_only readonly read_write readwrite").has(name)
	})
	if len(options.values) > 0 {
		a.Fields["options"] = options.values
	}
	if written := e.text("path"); kind == "ducklake" || localLake.MatchString(written) {
		a.Address = written
		return a
	}
	a.Path, a.FileName = p.database(e, kind)
	if a.ReadOnly && a.Path == "" {
		e.failf("DuckDB can't attach a database in memory as `read_only`")
	}
	return a
}
