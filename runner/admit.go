package runner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/config"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/internal/project"
	"github.com/dbtbox/dbtbox/runner/internal/untrusted"
	"github.com/dbtbox/dbtbox/runner/text"
)

// An admission is the decision on a request. Its fields are filled in as far as the request could
// be read, so that the record of a refusal has them too.
type admission struct {
	class   Class
	input   any
	scope   DBTScope
	project *project.Project
	refusal error // nil if the job may run
}

// admit decides, from the tool and its arguments together, whether the caller may have this job.
// It reads and starts nothing.
func (c *Caller) admit(tool *Tool, args json.RawMessage, onlyReading bool) (a admission) {
	var inputErr, projectErr error
	a.input, a.class, inputErr = tool.decode(args, c.runner.Config.Limits.SQLBytes)
	if s, ok := a.input.(scoped); ok {
		a.scope = s.scope()
	}
	a.project, projectErr = c.findProject(a.scope.ProjectDir)
	if !c.ceiling.permits(a.class) || onlyReading && a.class != ReadOnly {
		a.refusal = fault.New(fault.Denied, "This call of %s is an EXECUTION job, and agents may run only READ_ONLY jobs.", tool.Name).
			WithHint("Ask a person to run it with `dbtbox %s` and the same options.", tool.Command())
		return a
	}
	a.refusal = cmp.Or(inputErr, c.checkOperatorParams(tool, a.input), projectErr, a.scope.Vars.Check("vars"))
	// An input's own rules are checked here too, so that a bad call never waits in the queue.
	if v, ok := a.input.(interface{ Validate() error }); ok && a.refusal == nil {
		a.refusal = v.Validate()
	}
	return a
}

// checkOperatorParams keeps from an agent the parameters that name the host's files, and their like.
func (c *Caller) checkOperatorParams(tool *Tool, input any) error {
	if input == nil || c.audience() == untrusted.Operator {
		return nil
	}
	for _, p := range tool.Params() {
		if p.Operator && !reflect.ValueOf(input).Elem().FieldByIndex(p.index).IsZero() {
			return fault.New(fault.Denied, "%s is for the command line alone.", p.Name).
				WithHint("Leave it out: state: selectors work without it, and the operator's settings say where production is.")
		}
	}
	return nil
}

// decode checks a call's arguments, and returns the tool's input and the class of the job.
func (t *Tool) decode(args json.RawMessage, maxSize config.Size) (any, Class, error) {
	var given map[string]json.RawMessage
	if len(bytes.TrimSpace(args)) > 0 && json.Unmarshal(args, &given) != nil {
		return nil, t.class, fault.New(fault.InvalidParams, "The arguments must be a JSON object.")
	}
	in, class := reflect.New(t.in), t.class
	for _, p := range t.Params() {
		field := in.Elem().FieldByIndex(p.index)
		if err := p.decode(given[p.Name], field, maxSize); err != nil {
			return nil, class, err
		}
		if p.Execution && !field.IsZero() {
			class = Execution
		}
		delete(given, p.Name)
	}
	if len(given) > 0 {
		unknown := slices.Min(slices.Collect(maps.Keys(given)))
		return nil, class, fault.New(fault.InvalidParams, "%s has no parameter %q.", t.Name, text.Cut(unknown, 100)).
			WithHint("Its parameters are: %s.", strings.Join(t.InputSchema().PropertyOrder, ", "))
	}
	return in.Interface(), class, nil
}

// privateValues returns the values in an input's mappings, such as vars.
func (t *Tool) privateValues(input any) (all []string) {
	for _, p := range t.Params() {
		if p.Kind == KindYAML && input != nil {
			// An invalid mapping never reaches dbt, so no text has its values.
			own, _ := YAML(reflect.ValueOf(input).Elem().FieldByIndex(p.index).String()).values()
			all = append(all, own...)
		}
	}
	return all
}
