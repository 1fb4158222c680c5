package profile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config/internal/jinja"
	released "github.com/dbtbox/dbtbox/config/jinja"
)

const (
	secretPrefix = "DBT_ENV_SECRET" // how dbt marks a variable as secret
	maxTexts     = 1000             // in a target
	maxTemplates = 100              // among those, since each may be costly
)

// render renders each of a target's keys by itself.
func (p *Profile) render(raw map[string]any) *entry {
	e := &entry{raw: raw, values: map[string]any{}, failed: map[string]error{}, secret: map[string]bool{}, editable: map[string]bool{}}
	texts, templates := 0, 0
	eachText("", raw, func(_, text string) {
		if texts++; strings.Contains(text, "{{") || strings.Contains(text, "{%") {
			templates++
		}
	})
	if texts > maxTexts || templates > maxTemplates {
		e.failf("it has more than the limit of %d values or %d templates", maxTexts, maxTemplates)
		return e
	}
	for key, value := range raw {
		v, err := mapText(key, value, func(nearest, text string) (any, error) {
			r := rendering{profile: p, entry: e, key: key, text: text}
			return r.run(nearest)
		})
		if unset, ok := errors.AsType[*jinja.UnsetError](err); ok && !p.trusted() {
			err = untrusted(fmt.Sprintf("it reads the variable %q, which jobs are not given (see --env)", unset.Name))
		} else if ok {
			err = (*released.UnsetError)(unset)
		}
		if err != nil {
			e.failed[key] = fmt.Errorf("%s: %w", quoteKey(key), err)
		}
		e.values[key] = v
	}
	return e
}

// A rendering is that of one text, at or below a key of an entry. It notes there what the text read.
type rendering struct {
	profile   *Profile
	entry     *entry
	key, text string

	secrets   []string // a stand-in and its value, in turn
	agentsVar bool     // the text has read one
	steered   bool     // and then asked for a variable that it does not name
}

func (r *rendering) run(nearestKey string) (any, error) {
	v, err := jinja.Render(r.text, jinja.Context{Env: r.env, Var: r.variable})
	schema, _ := v.(string)
	switch {
	case r.steered:
		return nil, errors.New("an agent's vars would choose which of the host's variables is read, which is refused for safety")
	case err == nil && r.agentsVar && !plainSchema.MatchString(schema):
		return nil, errors.New("for safety, an agent's vars may give only a plain name, of letters, digits and underscores")
	case err == nil:
		return mapText("", v, r.reveal)
	case strings.Contains(r.text, "var("):
		return nil, err
	case nearestKey == "password" && errors.Is(err, jinja.ErrSyntax):
		return r.text, nil // as in dbt: a password may merely look like Jinja
	}
	// This may be a literal secret, so no piece of it is named.
	return nil, errors.New("it holds {{, {% or {#, but is not a template that dbtbox can evaluate")
}

// env gives a template, as dbt does, a stand-in for each secret, so that no filter sees the value.
func (r *rendering) env(name string) (string, bool) {
	p, e := r.profile, r.entry
	if r.agentsVar {
		named, _ := jinja.Variables(r.text) // it has parsed
		r.steered = r.steered || !slices.Contains(named, name)
	}
	if p.env == nil || r.steered {
		return "", false
	}
	v, ok := p.env(name)
	e.editable[r.key] = e.editable[r.key] || ok && p.editable != nil && p.editable(name)
	if !ok || !strings.HasPrefix(name, secretPrefix) {
		return v, ok
	}
	standIn := "$$$DBT_SECRET_START$$$" + name + "$$$DBT_SECRET_END$$$"
	e.secret[r.key], e.secretValues, r.secrets = true, append(e.secretValues, v), append(r.secrets, standIn, v)
	return standIn, true
}

// reveal puts the secrets in place of their stand-ins.
func (r *rendering) reveal(_, text string) (any, error) {
	rest := text
	for pair := range slices.Chunk(r.secrets, 2) {
		rest = strings.ReplaceAll(rest, pair[0], "")
	}
	if strings.Contains(rest, secretPrefix) || r.secrets != nil && strings.Contains(strings.ToUpper(rest), "$$$DBT") {
		return nil, fmt.Errorf("dbt can't render this either: it changes a %s variable, or holds that word; use the variable as it is", secretPrefix)
	}
	return strings.NewReplacer(r.secrets...).Replace(text), nil
}
