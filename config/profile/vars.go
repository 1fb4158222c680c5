package profile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

var (
	// schemaKeys are the only ones that an agent's vars may set. An agent can name any schema in a model anyway.
	schemaKeys  = keys("schema dataset")
	plainSchema = regexp.MustCompile(`^\w{1,255}$`)

	errAgentsVar = errors.New("an agent gave it, which is refused for safety: an agent's vars may set only the schema, " +
		"and never the target, the host, the login or the database; leave it out")
)

// vars are those of dbt's --vars.
type vars struct {
	values    func() (map[string]any, error) // read only if the profile asks for one
	operators bool
}

func newVars(l Lookup) vars {
	return vars{operators: l.OperatorVars, values: sync.OnceValues(func() (map[string]any, error) {
		if strings.TrimSpace(l.Vars) == "" {
			return map[string]any{}, nil
		}
		return decoder{exact: true}.document([]byte(l.Vars))
	})}
}

// variable answers var.
func (r *rendering) variable(name string) (any, bool, error) {
	values, err := r.profile.vars.values()
	if err != nil {
		return nil, false, fmt.Errorf("reading --vars: %w", err)
	}
	v, given := values[name]
	if given && !r.profile.vars.operators {
		if !schemaKeys.has(r.key) {
			return nil, false, errAgentsVar
		}
		r.agentsVar, r.entry.agentsSchema = true, true
	}
	return v, given, nil
}
