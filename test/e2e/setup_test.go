package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	dockerimage "github.com/docker/docker/api/types/image"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/clients"
	"github.com/dbtbox/dbtbox/cmd/dbtbox/doctor"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/sandbox"
	dockerengine "github.com/dbtbox/dbtbox/sandbox/docker"
	"github.com/dbtbox/dbtbox/sandbox/probe"
	"github.com/dbtbox/dbtbox/test/internal/harness"
)

func TestWhatRegisterPrintsGivesAnAgentItsFirstAnswer(t *testing.T) {
	t.Parallel()
	p := tiny(t, `{{ env_var("DB", ":memory:") }}`, "select 7 as n")
	odd := filepath.Join(p.Root, `it's a "café"`)
	p.Must(os.Rename(p.Dir, odd))
	p.Dir, p.Env = odd, []string{"DB=:memory:", "DBTBOX_POOL_SIZE=0"}

	out := p.CLI("register", "claude-desktop")
	var file struct{ MCPServers map[string]clients.Server }
	if err := json.Unmarshal([]byte(out.Stdout), &file); err != nil || !strings.Contains(out.Stderr, "uses DB from this shell") {
		t.Fatalf("%v: %+v", err, out)
	}

	// A desktop client starts it in another folder, with next to no environment.
	server := file.MCPServers["dbtbox"]
	cmd := exec.Command(server.Command, server.Args...)
	cmd.Dir, cmd.Env = "/", []string{"HOME=" + p.Home}
	for name, value := range server.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	reply, err := harness.Serve(t, cmd).Call(t.Context(), "dbt_show", args{"models": "m"}, nil)
	p.Must(err)
	if !strings.Contains(string(reply.JSON), `"rows":[[7]]`) {
		t.Errorf("got %s", reply.JSON)
	}
}

func TestRegisterRefusesWhatCouldNotWorkSafely(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.Write("dbtbox", p.Read(p.Binary))
	p.Must(os.Chmod(p.Path("dbtbox"), 0o755))
	var said []byte
	// A process that another test is starting may still hold the copy open for writing.
	harness.Eventually(t, "the copy can be run", func() bool {
		cmd := p.Program(p.Path("dbtbox"), "register")
		said, _ = cmd.CombinedOutput()
		return cmd.ProcessState != nil
	})
	if !strings.Contains(string(said), "an agent could replace it") {
		t.Errorf("a binary in the project: %s", said)
	}
	for want, flags := range map[string][]string{
		"choose from claude-code": {"emacs"},
		"dbt_project.yml":         {"--project-dir", p.Home},
		"no usable target":        {"--target", "absent"},
	} {
		if out := p.CLI(append([]string{"register"}, flags...)...); out.Exit != 2 || out.Stdout != "" || !strings.Contains(out.Stderr, want) {
			t.Errorf("%v: got %+v, want %q", flags, out, want)
		}
	}
}

func TestImageBuildTakesTheProfilesAdapterAndSaysWhatToSave(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	if out := p.CLI("image", "build"); out.Stdout != harness.Image(t)+"\n" || strings.Contains(out.Stderr, "Save this") {
		t.Errorf("with no flags: %+v", out)
	}

	// A real build takes minutes, so the engine is given the default image under the expected tag.
	// `make test-matrix` and `make test-adapters` build real ones.
	want := images.Recipe{Adapters: []string{"redshift"}, DBTVersion: "1.11", Packages: []string{"stand-in-" + rand.Text()}}
	p.Must(p.Engine.ImageTag(t.Context(), harness.Image(t), want.Tag()))
	t.Cleanup(func() { _, _ = p.Engine.ImageRemove(context.Background(), want.Tag(), dockerimage.RemoveOptions{}) })
	p.Write(filepath.Join(p.Home, ".dbt/profiles.yml"), "tiny: {outputs: {default: {type: redshift, dbname: d, schema: s}}}")

	var made struct {
		Images []string
		Save   string
	}
	out := p.CLI("image", "build", "--dbt-version", want.DBTVersion, "--package", want.Packages[0], "--format", "json")
	file := filepath.Join(p.Home, ".config/dbtbox/config.yaml")
	if err := json.Unmarshal([]byte(out.Stdout), &made); err != nil || made.Images[0] != want.Tag() || !strings.Contains(out.Stderr, file) {
		t.Fatalf("with flags: %v: %+v", err, out)
	}
	p.Env = []string{"DBTBOX_IMAGE_DBT_VERSION="} // the suite's own would beat the file
	p.Write(file, made.Save)
	p.serve("--log-level", "debug").AwaitLog("container started", 1)
	if got := p.Containers()[0].Image; !strings.HasSuffix(got, made.Images[0]) {
		t.Errorf("jobs run in %s, not in %s", got, made.Images[0])
	}
}

func TestDoctorPassesAWorkingProject(t *testing.T) {
	t.Parallel()
	out := tiny(t, ":memory:", "select 1").CLI("doctor", "--format", "json")
	var report struct {
		OK     bool
		Checks []doctor.Check
	}
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil || !report.OK || out.Exit != 0 {
		t.Fatalf("%v: %+v", err, out)
	}
	var names []string
	for _, check := range report.Checks {
		if names = append(names, check.Name); check.Status != doctor.OK {
			t.Errorf("%+v", check)
		}
	}
	if want := strings.Fields("settings engine project profile packages image sandbox parse connection"); !slices.Equal(names, want) {
		t.Errorf("got the checks %v, want %v", names, want)
	}
}

func TestDoctorFailsWithAFix(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	for variable, want := range map[string]string{
		"DBTBOX_ENGINE_HOST=unix://" + p.Root + "/absent.sock": "Fix: Start Docker",
		"DBTBOX_LIMITS_JOBS=0":                                 "failed   settings   limits.jobs",
	} {
		p.Env = []string{variable}
		if out := p.CLI("doctor"); out.Exit != 2 || !strings.Contains(out.Stdout, want) {
			t.Errorf("%s: got %+v, want %q", variable, out, want)
		}
	}
}

// A lax engine accepts limits and read-only mounts, and drops them.
type lax struct{ sandbox.Engine }

func (e lax) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Box, error) {
	spec.Limits = sandbox.Limits{Memory: 1 << 30, Scratch: 64 << 20, CPUs: 1, Processes: 1024}
	spec.Mounts[0].Writable = true
	return e.Engine.Start(ctx, spec)
}

func TestTheProbeSeesWhatAnEngineDrops(t *testing.T) {
	t.Parallel()
	e, err := dockerengine.Connect(os.Getenv("DBTBOX_ENGINE_HOST"))
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	found, err := probe.Run(t.Context(), lax{e}, sandbox.Spec{Image: harness.Image(t), Runtime: os.Getenv("DBTBOX_ENGINE_RUNTIME")}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, wall := range []probe.Wall{probe.ReadOnly, probe.CPUs, probe.Scratch, probe.Processes, probe.Memory} {
		if holds := found[wall]; holds != nil && *holds {
			t.Errorf("%s is said to hold", wall)
		}
	}
}
