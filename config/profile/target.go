package profile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// placeholder stands in for a value that a job must not see, or that is not set.
const placeholder = "placeholder"

var adapterName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)

// commonKeys are those of every adapter.
var commonKeys = keys("type threads database schema")

// strictFlags are those of dbt's flags that make a command do less, or fail sooner.
var strictFlags = keys("fail_fast warn_error warn_error_options indirect_selection")

// Target is one rendered target. Exactly one of DuckDB, Postgres, Remote and Refusal is set.
type Target struct {
	Name, Type string
	// Public is the container's profile entry, with no secret and no host path.
	// The caller adds the way to a DuckDB or Postgres database. For a Remote
	// it is complete, with placeholders that let dbt parse and compile.
	Public map[string]any
	// Warnings name the keys whose value in Public is not the profile's, where
	// a template could notice, and the file's flags that jobs go without.
	Warnings []string
	// Refusal is why no job may open the target. Public then has placeholders that let dbt parse.
	// BuildRefusal is why none may write it. Only a Lenient lookup gives either.
	Refusal, BuildRefusal error

	DuckDB   *DuckDB
	Postgres *Postgres
	Remote   *Remote
}

// Target renders the named target, or the default one for "". It reads only
// the variables of that target.
func (p *Profile) Target(name string) (*Target, error) {
	if name == "" {
		if p.defaultErr != nil {
			return nil, fmt.Errorf("%v: %w", p, p.defaultErr)
		}
		name = p.DefaultTarget
	}
	raw, ok := p.outputs[name].(map[string]any)
	if !ok {
		return nil, fmt.Errorf("%v has no usable target %q; it lists %q", p, name, p.Targets())
	}
	e := p.render(raw)
	e.require("type")
	e.visible("type")
	t := &Target{Name: name, Type: e.text("type"), Public: map[string]any{}}
	if !adapterName.MatchString(t.Type) {
		e.failf("`type` must be an adapter's name in lower case, such as duckdb")
	}
	if e.err != nil {
		return nil, p.targetError(name, e.err)
	}
	ignored, restriction := dropIgnored(t.Type, e)
	p.read(t, e)
	if err := cmp.Or(e.err, restriction); err != nil && (!p.lenient || errors.Is(err, ErrUntrusted)) {
		return nil, p.targetError(name, err)
	}
	if e.err != nil {
		t = p.standIn(t, raw, e.err)
	}
	if restriction != nil {
		t.BuildRefusal = fmt.Errorf("target %q: %w", name, restriction)
	}
	t.Warnings = slices.Concat(t.Warnings, ignored, p.flagWarnings())
	return t, nil
}

func (p *Profile) targetError(name string, err error) error {
	return fmt.Errorf("target %q of %v: %w", name, p, err)
}

// read fills in a target of a known type.
func (p *Profile) read(t *Target, e *entry) {
	switch {
	case t.Type == "duckdb":
		p.duckDB(t, e)
	case !p.trusted():
		e.fail(untrusted("it is for a warehouse other than DuckDB"))
	case t.Type == "postgres":
		p.postgres(t, e)
	default:
		p.remote(t, e, warehouseFor(t.Type, e))
	}
	t.publishCommon(e)
}

func (t *Target) publishCommon(e *entry) {
	t.Public["type"] = t.Type
	if e.has("threads") {
		e.visible("threads")
		t.Public["threads"] = e.integer("threads", 1)
	}
}

func (p *Profile) flagWarnings() (warnings []string) {
	for _, key := range sortedKeys(p.flags) {
		if strictFlags.has(key) && p.flags[key] != false {
			warnings = append(warnings, fmt.Sprintf(
				"jobs do not follow `config.%s` in %s: move it under `flags` in dbt_project.yml", key, fileName))
		}
	}
	return warnings
}

// publish copies keys into Public. The names of the database and schema shape
// every answer, so they must be true; any other key that is secret or does not
// render is withheld, with a warning.
func (t *Target) publish(e *entry, s keySet) {
	e.visible("database", "schema")
	for _, key := range []string{"database", "schema"} {
		if e.has(key) {
			t.Public[key] = e.text(key)
		}
	}
	for _, key := range s {
		switch {
		case e.failed[key] != nil:
			t.Warnings = append(t.Warnings, fmt.Sprintf("jobs do not see the target's %v", e.failed[key]))
		case e.secret[key]:
			t.Warnings = append(t.Warnings, fmt.Sprintf(
				"jobs do not see the target's `%s`: it comes from a %s variable", key, secretPrefix))
		case e.has(key):
			t.Public[key] = e.get(key)
		}
	}
}

// fill gives Public a value for each key that it lacks.
func (t *Target) fill(values map[string]any) {
	for key, v := range values {
		if _, ok := t.Public[key]; !ok {
			t.Public[key] = v
		}
	}
}

// hostFile resolves the path of the key or certificate file at key, if any.
// Its errors leave the value out, since people paste the key itself there.
func (p *Profile) hostFile(e *entry, key string) string {
	written := e.text(key)
	if written == "" {
		return ""
	}
	path, info, err := p.disk.resolve(written)
	switch {
	case errors.Is(err, errLinkLeaves):
		e.failf("`%s`: %w; write the file's real path", key, err)
	case err != nil || info == nil || !info.Mode().IsRegular():
		e.failf("`%s` is not the path of a regular file that dbtbox can reach", key)
	}
	return path
}
