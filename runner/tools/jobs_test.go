package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/records"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/runner/text"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func TestAnAgentSeesItsOwnJobsAndAPersonsOnThatProject(t *testing.T) {
	cfg := runnertest.Config(t)
	cfg.ProjectDirs = append(cfg.ProjectDirs, runnertest.Project(t, "finance"))
	rig := runnertest.New(t, &sandboxtest.Engine{}, runner.Options{Config: cfg, Tools: All()})
	ann, bob := rig.Agent("ann"), rig.Agent("bob")
	const shop, finance = `{"project_dir": "shop"}`, `{"project_dir": "finance"}`

	persons := rig.AsOperator("dbt_build", `{"project_dir": "shop", "state": "/srv/private/artifacts"}`).JobID
	own := rig.Call(ann, "dbt_test", shop).JobID
	hidden := []string{rig.Call(bob, "dbt_test", shop).JobID, rig.AsOperator("dbt_build", finance).JobID, "nonesuch"}
	rig.Call(ann, "dbt_jobs", shop)

	result := rig.Call(ann, "dbt_jobs", shop)
	var listed []string
	for _, job := range result.Output.(*JobList).Jobs {
		listed = append(listed, job.JobID)
	}
	if want := []string{own, persons}; !slices.Equal(listed, want) {
		t.Errorf("listed %v, want %v", listed, want)
	}
	lookup := func(id string) *runner.Result {
		return rig.Call(ann, "dbt_jobs", fmt.Sprintf(`{"project_dir": "shop", "job_id": %q}`, id))
	}
	for _, r := range []*runner.Result{result, lookup(persons)} {
		if data, _ := r.MarshalJSON(); !strings.Contains(string(data), "has no manifest") ||
			strings.Contains(string(data), cfg.ProjectDirs[0]) || strings.Contains(string(data), "/srv") {
			t.Errorf("want the person's error, and no host path: %s", data)
		}
	}
	for _, id := range hidden {
		if r := lookup(id); r.Error == nil || r.Error.Code != fault.NoMatch || r.Output != nil {
			t.Errorf("%s: %+v", id, r)
		}
	}
	if r := rig.Call(ann, "dbt_jobs", `{"project_dir": "shop", "limit": -1}`); r.Error == nil || r.Error.Code != fault.InvalidParams {
		t.Errorf("a negative limit: %+v", r)
	}
}

func TestALargeRecordIsCutToItsWorstNodes(t *testing.T) {
	rig := newRig(t, nil)
	nodes := []records.Node{{UniqueID: "model.shop.broken", Status: "error", Message: "Binder Error"}}
	for i := range 3000 {
		nodes = append(nodes, records.Node{UniqueID: fmt.Sprint("model.shop.m", i), Status: "success"})
	}
	record := records.Record{JobID: "big", Caller: runner.OperatorName, Project: rig.Config.ProjectDirs[0], Status: records.StatusFailed, Nodes: nodes}
	if err := rig.Records().Save(t.Context(), record); err != nil {
		t.Fatal(err)
	}
	result := rig.AsAgent("dbt_jobs", `{"job_id": "big"}`)
	if result.Error != nil {
		t.Fatal(result.Error)
	}
	var w text.Writer
	result.RenderOutput(&w)
	if job := result.Output.(*JobList).Jobs[0]; job.NodesOmitted == 0 || len(job.Nodes)+job.NodesOmitted != len(nodes) ||
		!strings.Contains(w.String(), "model.shop.broken: Binder Error") {
		t.Errorf("%d nodes and %d omitted:\n%.500s", len(job.Nodes), job.NodesOmitted, w.String())
	}
}

func TestNoRowOrPrivateValueIsStored(t *testing.T) {
	t.Setenv("ALLOWED", "marker_env")
	const message = "Runtime Error in model orders (models/orders.sql)\n" +
		"Conversion Error: Could not convert string 'marker_row' to INT32\n" +
		"Catalog Error: Table with name MARKER_VAR does not exist!\n" +
		"Catalog Error: Table with name marker_env does not exist!\n" +
		`Binder Error: Referenced column "qq" not found`
	failure := map[string]any{"code": "limit_exceeded", "message": message}
	answer := func(call *sandboxtest.Call) any {
		call.Log(message)
		call.Log("marker_row")
		call.Box.Send(map[string]any{"type": "log", "text": "'marker_printed' is undefined", "printed": true})
		return sandboxtest.Reply{Result: map[string]any{"results": []any{map[string]any{
			"unique_id": "test.shop.accepted_marker_var", "status": "error", "message": message, "error": failure,
			"sample": []any{map[string]any{"email": "marker_row"}},
		}}}}
	}
	cfg := runnertest.Config(t)
	cfg.Env.Allow = []string{"ALLOWED"}
	engine := &sandboxtest.Engine{Ops: map[string]sandboxtest.Handler{"test": answer, "execute": answer}}
	rig := runnertest.New(t, engine, runner.Options{Config: cfg, Tools: All()})
	const private = `{"table": ["Marker_Var"], "column": "qq"}`

	for _, result := range []*runner.Result{
		rig.AsAgent("dbt_test", `{"vars": `+private+`}`),
		rig.AsOperator("dbt_run_operation", `{"macro": "m", "args": `+private+`}`),
	} {
		if !strings.Contains(result.Error.Message, "marker_row") {
			t.Errorf("the caller was not told all: %s", result.Error.Message)
		}
		record := rig.Record(result.JobID)
		lines, err := rig.Records().Log(t.Context(), result.JobID, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, kept := range []string{record.ErrorMessage, record.Nodes[0].Message, lines[len(lines)-1].Text} {
			if !strings.Contains(kept, "(models/orders.sql)\nConversion Error") || strings.Contains(kept, "qq") {
				t.Errorf("stored %q", kept)
			}
		}
	}
	stored := rig.Logged()
	for _, name := range []string{"jobs.db", "jobs.db-wal"} {
		data, err := os.ReadFile(filepath.Join(cfg.StateDir, name))
		if err != nil {
			t.Fatal(err)
		}
		stored += string(data)
	}
	if _, after, found := strings.Cut(strings.ToLower(stored), "marker_"); found {
		t.Errorf("marker_%.8s was stored or logged", after)
	}
}

func TestAJobThatCannotBeRecordedDoesNotRunAndALaterOneDoes(t *testing.T) {
	cfg := runnertest.Config(t)
	runnertest.Write(t, cfg.StateDir, "jobs.db/in the way", "")
	engine := &sandboxtest.Engine{Ops: map[string]sandboxtest.Handler{"test": sandboxtest.Answer(`{}`)}}
	rig := runnertest.New(t, engine, runner.Options{Config: cfg, Tools: All()})
	if r := rig.AsAgent("dbt_test", `{}`); r.Error == nil || r.Error.Code != fault.Unavailable || len(engine.Boxes()) > 0 {
		t.Errorf("%+v, with %d containers", r, len(engine.Boxes()))
	}
	if err := os.RemoveAll(filepath.Join(cfg.StateDir, "jobs.db")); err != nil {
		t.Fatal(err)
	}
	if r := rig.AsAgent("dbt_test", `{}`); rig.Record(r.JobID).Status != records.StatusSucceeded {
		t.Errorf("%+v", r)
	}
}

func TestADenialIsRecordedAsOneThoughItsCallerHasLeft(t *testing.T) {
	rig := newRig(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	result, err := rig.Agent("ann").Run(ctx, runner.Request{Tool: "dbt_build", Args: json.RawMessage(`{}`)})
	if err != nil || rig.Record(result.JobID).Decision != "denied" {
		t.Errorf("%+v, %v", result, err)
	}
}
