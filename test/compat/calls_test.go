package compat

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

type arguments = map[string]any

// A call is accepted if it fails for anything but its arguments: no container can start here.
func TestReleasedCallsAreAcceptedInTheirClass(t *testing.T) {
	engine := &sandboxtest.Engine{StartErr: func() error { return errors.New("no engine") }}
	p := unplug(newShop(t))
	for _, git := range []string{"init", "add .", "-c user.name=Ann -c user.email=ann@shop.invalid commit -m Start"} {
		p.MustRun(p.Program("git", strings.Fields(git)...)) // for the parameter base
	}
	cfg := runnertest.Config(t)
	cfg.ProjectDirs = []string{p.Dir}
	rig := runnertest.New(t, engine, runner.Options{Config: cfg, Tools: tools.All()})
	server := harness.Serve(t, p.Command("--log-level", "error"))
	store := rig.Records()

	for _, call := range lines(fixture(t, "calls.txt", func() string { return recordCalls(t, rig) })) {
		class, rest, _ := strings.Cut(call, " ")
		tool, args, _ := strings.Cut(rest, " ")
		result := rig.AsOperator(tool, args)
		if refused(result) {
			t.Errorf("%s: %v", call, result.Error)
			continue
		}
		record, err := store.Get(t.Context(), result.JobID)
		p.Must(err)
		if record.Class != class {
			t.Errorf("%s is now %s", call, record.Class)
		}
		if class != runner.ReadOnly.String() {
			continue
		}
		reply, err := server.Call(t.Context(), tool, fromJSON[arguments](t, args), nil)
		if err != nil || fromJSON[harness.Envelope](t, string(reply.JSON)).Error.Code == string(fault.InvalidParams) {
			t.Errorf("%s, over MCP: %s (%v)", call, reply.Text, err)
		}
	}
}

func refused(r *runner.Result) bool { return r.Error != nil && r.Error.Code == fault.InvalidParams }

// recordCalls finds, for each form of each parameter, a call with it and as little else as the tool accepts.
func recordCalls(t *testing.T, rig *runnertest.Rig) string {
	var calls []string
	for _, tool := range tools.All() {
		forms := []arguments{{}}
		for _, p := range tool.Params() {
			for _, value := range samples(t, tool, p) {
				forms = append(forms, arguments{p.Name: value})
			}
		}
		companions := slices.Clone(forms)
		for _, a := range forms {
			for _, b := range forms {
				companions = append(companions, merged(a, b))
			}
		}
		for _, form := range forms {
			found := slices.ContainsFunc(companions, func(others arguments) bool {
				args := toJSON(t, merged(others, form))
				result := rig.AsOperator(tool.Name, args)
				if !refused(result) {
					calls = append(calls, fmt.Sprintf("%s %s %s\n", rig.Record(result.JobID).Class, tool.Name, args))
				}
				return !refused(result)
			})
			if !found {
				t.Errorf("%s accepts no call with %v: give samples a value that it takes", tool.Name, form)
			}
		}
	}
	slices.Sort(calls)
	return strings.Join(slices.Compact(calls), "")
}

func merged(a, b arguments) arguments {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}

// samples returns a value of each form that a parameter takes.
func samples(t *testing.T, tool *runner.Tool, p runner.Param) []any {
	words := p.Choices
	if len(words) == 0 {
		words = []string{"orders"}
	}
	switch p.Name {
	case "project_dir", "profiles_dir":
		words = []string{"."}
	case "state":
		words = []string{"testdata/artifacts"}
	case "base":
		words = []string{"HEAD"}
	case "resource_type": // its choices are in no schema
		words = strings.Fields("model source seed snapshot test unit_test analysis exposure metric semantic_model saved_query function " +
			map[string]string{"dbt_ls": "default all", "dbt_search": "macro"}[tool.Name])
	case "target":
		words = []string{"dev"}
	}
	var values []any
	for _, word := range words {
		switch p.Kind {
		case runner.KindString:
			values = append(values, word)
		case runner.KindList:
			values = append(values, word, []string{word})
		case runner.KindBool:
			values = append(values, true, false)
		case runner.KindInteger:
			values = append(values, 1)
		case runner.KindYAML:
			values = append(values, arguments{"a": 1}, "{a: 1}")
		default:
			t.Fatalf("there is no sample of the kind %q", p.Kind)
		}
	}
	return values
}
