package tools

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/runner/runnertest"
	"github.com/dbtbox/dbtbox/sandbox/sandboxtest"
)

func TestDepsKeepsNothingFromAJobThatFails(t *testing.T) {
	emptyArchive, lock := make([]byte, 1024), map[string][]byte{"lock": []byte("packages: []")}
	for name, tt := range map[string]struct {
		archive []byte
		reply   sandboxtest.Reply
		want    fault.Code
	}{
		"success":              {emptyArchive, sandboxtest.Reply{Result: lock}, ""},
		"an error at the end":  {emptyArchive, sandboxtest.Reply{Result: lock, Error: map[string]string{"code": "dbt_error"}}, fault.DBTError},
		"no packages":          {nil, sandboxtest.Reply{Result: lock}, fault.Unavailable},
		"another kind of text": {emptyArchive, sandboxtest.Reply{Result: map[string][]byte{"lock": []byte("echo")}}, fault.Denied},
	} {
		t.Run(name, func(t *testing.T) {
			rig := newRig(t, map[string]sandboxtest.Handler{"deps": func(call *sandboxtest.Call) any {
				if tt.archive != nil {
					call.Exchange("packages", tt.archive)
				}
				return tt.reply
			}})
			rig.Config.DataDirs = []string{t.TempDir()}
			var got fault.Code
			if result := rig.AsOperator("dbt_deps", `{}`); result.Error != nil {
				got = result.Error.Code
			}
			if got != tt.want {
				t.Errorf("the error is %q, want %q", got, tt.want)
			}
			for _, name := range []string{"dbt_packages", "package-lock.yml"} {
				if _, err := os.Stat(filepath.Join(rig.Config.ProjectDirs[0], name)); (err == nil) != (tt.want == "") {
					t.Errorf("%s: %v", name, err)
				}
			}
			if mounts := rig.Fake.Boxes()[0].Spec.Mounts; len(mounts) != 1 || mounts[0].Writable {
				t.Errorf("a container with a network has the mounts %v", mounts)
			}
		})
	}
}

func TestDepsRefusesABadInstallPathBeforeItStarts(t *testing.T) {
	for _, path := range []string{"models", "../out", ".venv/packages"} {
		rig := newRig(t, nil)
		runnertest.Write(t, rig.Config.ProjectDirs[0], "dbt_project.yml", "name: shop\npackages-install-path: "+path)
		if result := rig.AsOperator("dbt_deps", `{}`); result.Error == nil || len(rig.Fake.Boxes()) > 0 {
			t.Errorf("%s: %v, with %d containers", path, result.Error, len(rig.Fake.Boxes()))
		}
	}
}
