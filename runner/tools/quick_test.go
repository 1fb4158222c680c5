package tools_test

import (
	"encoding/json"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/tools"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func TestOnlyAJobThatNeedsAContainerWaitsForASlot(t *testing.T) {
	began, release := make(chan struct{}), make(chan struct{})
	cfg := runnertest.Config(t)
	cfg.Limits.Jobs, cfg.Limits.Queue = 1, 0
	rig := runnertest.New(t, &sandboxtest.Engine{Ops: map[string]sandboxtest.Handler{
		"ls":    sandboxtest.Answer(`{"nodes": [{"unique_id": "model.shop.orders"}]}`),
		"graph": sandboxtest.Answer(`{"nodes": [{"id": "model.shop.orders", "name": "orders", "type": "model", "relation": "orders"}]}`),
		"show": func(*sandboxtest.Call) any {
			close(began)
			<-release
			return sandboxtest.Reply{}
		},
	}}, runner.Options{Config: cfg, Tools: tools.All()})
	rig.AsAgent("dbt_ls", `{}`)
	rig.AsAgent("dbt_search", `{"query": "orders"}`)
	go rig.Agent("agent").Run(t.Context(), runner.Request{Tool: "dbt_show", Args: json.RawMessage(`{"sql": "select 1"}`)}) //nolint:errcheck // it only holds the slot
	<-began
	defer close(release)

	for _, call := range []struct {
		tool, args string
		waits      bool
	}{
		{"dbt_ls", `{}`, false},
		{"dbt_jobs", `{}`, false},
		{"dbt_describe", `{"node": "orders", "offline": true}`, false},
		{"dbt_ls", `{"verbose": true}`, true},
		{"dbt_describe", `{"node": "orders"}`, true}, // and it doesn't make do with the YAML
	} {
		result := rig.AsAgent(call.tool, call.args)
		if call.waits && (result.Error == nil || result.Error.Code != fault.Busy) || !call.waits && result.Status != runner.Succeeded {
			t.Errorf("%s %s: %s, %v", call.tool, call.args, result.Status, result.Error)
		}
		if record := rig.Record(result.JobID); record.StartedAt.IsZero() != call.waits {
			t.Errorf("%s %s: started at %v", call.tool, call.args, record.StartedAt)
		}
	}
}

func TestAReadOnlyRequestOfTheOperatorsRunsNoBuild(t *testing.T) {
	rig := runnertest.New(t, &sandboxtest.Engine{}, runner.Options{Tools: tools.All()})
	result, err := rig.Operator().Run(t.Context(), runner.Request{Tool: "dbt_build", ReadOnly: true})
	if err != nil || result.Status != runner.Denied || len(rig.Fake.Boxes()) > 0 {
		t.Errorf("%+v, %v", result, err)
	}
}
