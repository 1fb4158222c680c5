package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func TestAServerOutlivesItsStateFolder(t *testing.T) {
	rig := relaying(t, nil, sandboxtest.Answer(`{}`))
	for range 3 {
		result := rig.AsAgent("dbt_relay", `{}`)
		if result.Error != nil || rig.Record(result.JobID).Status != "succeeded" {
			t.Fatalf("got %s, %v", result.Status, result.Error)
		}
		// A rename stands for the deletion, since it can't race with the job's clean-up.
		if err := os.Rename(rig.Config.StateDir, filepath.Join(t.TempDir(), "gone")); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDamagedRecordsAreMovedAsideAndNamed(t *testing.T) {
	cfg := runnertest.Config(t)
	damage := strings.Repeat("not a database ", 100)
	runnertest.Write(t, cfg.StateDir, "jobs.db", damage)
	rig := relaying(t, cfg, sandboxtest.Answer(`{}`))
	if result := rig.AsAgent("dbt_relay", `{}`); result.Error != nil || rig.Record(result.JobID).Status != "succeeded" {
		t.Fatalf("got %s, %v", result.Status, result.Error)
	}
	kept, _ := filepath.Glob(filepath.Join(cfg.StateDir, "jobs.db.damaged-*[0-9]"))
	if len(kept) != 1 || !strings.Contains(rig.Logged(), kept[0]) || !strings.Contains(rig.Logged(), ".recover") {
		t.Fatalf("kept are %q, and the log says %s", kept, rig.Logged())
	}
	if content, _ := os.ReadFile(kept[0]); string(content) != damage {
		t.Error("the damaged file was changed")
	}
}

func TestAProjectThatBecomesALinkIsRefused(t *testing.T) {
	cfg, other := runnertest.Config(t), runnertest.Project(t, "payroll")
	if err := os.RemoveAll(cfg.ProjectDirs[0]); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(other, cfg.ProjectDirs[0]); err != nil {
		t.Fatal(err)
	}
	rig := relaying(t, cfg, sandboxtest.Answer(`{}`))
	if result := rig.AsAgent("dbt_relay", `{}`); result.Error == nil || len(rig.Fake.Boxes()) > 0 {
		t.Errorf("got %s, %v", result.Status, result.Error)
	}
}
