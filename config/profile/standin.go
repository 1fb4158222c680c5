package profile

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// standIn returns a target that can't be opened, but with which dbt can parse: it has the refused
// target's names, or placeholders and a warning where those can't be had.
func (p *Profile) standIn(refused *Target, raw map[string]any, cause error) *Target {
	t := &Target{Name: refused.Name, Type: refused.Type, Public: map[string]any{}}
	t.Refusal = fmt.Errorf("target %q: %w", t.Name, cause)
	t.Warnings = []string{fmt.Sprintf("only tools that need no warehouse work with the %v", t.Refusal)}

	e := p.render(raw) // afresh, since reading changes an entry
	var w warehouse
	switch t.Type {
	case "duckdb":
	case "postgres":
		w = postgres
	default:
		w = warehouseFor(t.Type, e)
	}
	e.rename(w.aliases)
	for _, key := range keys("database schema") {
		if _, ok := e.shown(key); !ok && (e.has(key) || w.required.has(key)) {
			e.values[key], e.failed[key], e.secret[key] = placeholder, nil, false
			t.warnOfPlaceholder(key)
		}
	}
	t.publish(e, w.public)
	t.fill(w.placeholders)
	if t.Type == "duckdb" {
		t.Public["path"] = "/no-warehouse/" + t.catalogue(e) + ".duckdb"
		delete(t.Public, "database") // the path gives it
	}
	e.err = nil
	if t.publishCommon(e); e.err != nil {
		delete(t.Public, "threads")
	}
	return t
}

func (t *Target) warnOfPlaceholder(key string) {
	t.Warnings = append(t.Warnings, fmt.Sprintf("the target's `%s` is not known, so names in this answer have %q in its place", key, placeholder))
}

// shown returns the text at key, if a job may see it.
func (e *entry) shown(key string) (string, bool) {
	text, ok := e.values[key].(string)
	return text, ok && e.failed[key] == nil && !e.secret[key]
}

// catalogue returns the name that dbt-duckdb gives a target's database.
func (t *Target) catalogue(e *entry) string {
	name, named := e.shown("database")
	written, ok := e.shown("path")
	switch {
	case named:
	case !e.has("path") || written == inMemory:
		name = "memory"
	case ok:
		written, _, _ = strings.Cut(written, "?")
		name, _, _ = strings.Cut(strings.TrimLeft(path.Base(schemePattern.ReplaceAllString(written, "/")), "./"), ".")
		name = cmp.Or(name, "my_db")
	}
	if !plainName.MatchString(name) {
		t.warnOfPlaceholder("database")
		return placeholder
	}
	return name
}
