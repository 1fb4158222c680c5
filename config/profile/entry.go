package profile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxItems = 100 // in a list of attachments or secrets

// An entry is one rendered target. A key that failed to render is an error only
// for whoever reads it, so that a missing credential stops a login and nothing
// else. The first error sticks, so that readers need no check after each key.
type entry struct {
	raw          map[string]any
	values       map[string]any
	failed       map[string]error
	secret       map[string]bool // made from a DBT_ENV_SECRET variable
	secretValues []string        // of those variables
	editable     map[string]bool // made from a variable that an agent can edit
	agentsSchema bool            // an agent's var set the schema
	err          error
}

// mapText copies v, passing each string and its nearest key through f.
func mapText(key string, v any, f func(key, text string) (any, error)) (_ any, err error) {
	switch v := v.(type) {
	case string:
		return f(key, v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			if list[i], err = mapText(key, item, f); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		m := make(map[string]any, len(v))
		for _, k := range sortedKeys(v) {
			if m[k], err = mapText(k, v[k], f); err != nil {
				return nil, err
			}
		}
		return m, nil
	}
	return v, nil
}

// eachText calls f with each string in v and its nearest key.
func eachText(key string, v any, f func(key, text string)) {
	_, _ = mapText(key, v, func(key, text string) (any, error) { // never fails
		f(key, text)
		return text, nil
	})
}

func sortedKeys(m map[string]any) []string { return slices.Sorted(maps.Keys(m)) }

var plainName = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,63}$`)

// quoteKey hides an odd key: a typo such as {password:x} makes one of a secret.
func quoteKey(key string) string {
	if !plainName.MatchString(key) {
		return "a key that is not a plain name"
	}
	return "`" + key + "`"
}

// keySet is a set of keys, written as words.
type keySet []string

func keys(words string) keySet { return strings.Fields(words) }

func (s keySet) has(key string) bool { return slices.Contains(s, key) }

func (e *entry) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *entry) failf(format string, args ...any) { e.fail(fmt.Errorf(format, args...)) }

func (e *entry) refuse(key string) {
	e.failf("dbtbox can't carry %s safely into a job; check its spelling, remove it, or use a target without it", quoteKey(key))
}

// allow refuses every key that is in none of the sets.
func (e *entry) allow(sets ...keySet) {
	for _, key := range sortedKeys(e.values) {
		if !slices.ContainsFunc(sets, func(s keySet) bool { return s.has(key) }) {
			e.refuse(key)
		}
	}
}

// rename gives aliased keys their adapter's own names.
func (e *entry) rename(aliases map[string]string) {
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		name := aliases[alias]
		v, ok := e.values[alias]
		if !ok {
			continue
		}
		if _, both := e.values[name]; both {
			e.failf("`%s` and `%s` mean the same; keep one", alias, name)
		}
		e.values[name], e.failed[name], e.secret[name] = v, e.failed[alias], e.secret[alias]
		e.editable[name] = e.editable[alias]
		delete(e.values, alias)
	}
}

func (e *entry) has(key string) bool { return e.values[key] != nil || e.failed[key] != nil }

func (e *entry) require(names ...string) {
	for _, key := range names {
		if v := e.get(key); v == nil || v == "" {
			e.failf("`%s` is missing or empty", key)
		}
	}
}

// visible refuses a secret in keys whose true value a job has to see.
func (e *entry) visible(names ...string) {
	for _, key := range names {
		if e.secret[key] {
			e.failf("%s comes from a %s variable, but jobs have to see it, so it is refused for safety; use an ordinary variable", quoteKey(key), secretPrefix)
		}
	}
}

func (e *entry) get(key string) any {
	e.fail(e.failed[key])
	return e.values[key]
}

func (e *entry) valueOrRaw(key string) any {
	if e.failed[key] != nil {
		return e.raw[key]
	}
	return e.values[key]
}

func (e *entry) text(key string) string {
	v := e.get(key)
	s, ok := v.(string)
	if !ok && v != nil {
		e.failf("%s must be text; put quotes around it", quoteKey(key))
	}
	return s
}

func (e *entry) integer(key string, fallback int) int {
	v := e.get(key)
	if v == nil {
		return fallback
	}
	n, err := strconv.ParseInt(fmt.Sprint(v), 10, 32)
	if err != nil || n < 0 {
		e.failf("%s must be a whole number", quoteKey(key))
	}
	return int(n)
}

func (e *entry) boolean(key string) bool {
	v := e.get(key)
	b, ok := v.(bool)
	if !ok && v != nil {
		e.failf("%s must be true or false", quoteKey(key))
	}
	return b
}

func (e *entry) port(fallback int) int {
	port := e.integer("port", fallback)
	if port < 1 || port > 65535 {
		e.failf("`port` must be between 1 and 65535")
	}
	return port
}

func (e *entry) mapping(key string) map[string]any {
	v := e.get(key)
	m, ok := v.(map[string]any)
	if !ok && v != nil {
		e.failf("%s must be a mapping", quoteKey(key))
	}
	return m
}

func (e *entry) list(key string) []any {
	v := e.get(key)
	list, ok := v.([]any)
	if !ok && v != nil {
		e.failf("%s must be a list", quoteKey(key))
	}
	return list
}

// each calls f for every mapping in the list at key.
func (e *entry) each(key string, f func(item *entry)) {
	list := e.list(key)
	if len(list) > maxItems {
		e.failf("`%s` has more than the limit of %d items", key, maxItems)
		return
	}
	for _, v := range list {
		m, ok := v.(map[string]any)
		if !ok {
			e.failf("each item of `%s` must be a mapping", key)
			return
		}
		item := &entry{values: m}
		if f(item); item.err != nil {
			e.failf("in `%s`: %w", key, item.err)
			return
		}
	}
}

// pick copies the keys of s that are set.
func (e *entry) pick(s keySet) map[string]any {
	m := map[string]any{}
	for _, key := range s {
		if v := e.get(key); v != nil {
			m[key] = v
		}
	}
	return m
}
