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
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/cmd/dbtbox/clients"
	"github.com/dbtbox/dbtbox/cmd/dbtbox/doctor"
	"github.com/dbtbox/dbtbox/images"
	"github.com/dbtbox/dbtbox/sandbox"
	dockerengine "github.com/dbtbox/dbtbox/sandbox/docker"
	"github.com/dbtbox/dbtbox/sandbox/probe"
)

func TestWhatRegisterPrintsGivesAnAgentItsFirstAnswer(t *testing.T) {
	t.Parallel()
	p := tiny(t, `{{ env_var("DB", ":memory:") }}`, "select 7 as n")
	odd := filepath.Join(p.root, `it's a "café"`)
	p.must(os.Rename(p.dir, odd))
	p.dir, p.env = odd, []string{"DB=:memory:", "DBTBOX_POOL_SIZE=0"}

	out := p.cli("register", "claude-desktop")
	var file struct{ MCPServers map[string]clients.Server }
	if err := json.Unmarshal([]byte(out.stdout), &file); err != nil || !strings.Contains(out.stderr, "uses DB from this shell") {
		t.Fatalf("%v: %+v", err, out)
	}

	// A desktop client starts it in another folder, with next to no environment.
	server := file.MCPServers["dbtbox"]
	cmd := exec.Command(server.Command, server.Args...)
	cmd.Dir, cmd.Env = "/", []string{"HOME=" + p.home}
	for name, value := range server.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "e2e"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	p.must(err)
	defer session.Close()
	res, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "dbt_show", Arguments: args{"models": "m"}})
	p.must(err)
	if data, _ := json.Marshal(res.StructuredContent); !strings.Contains(string(data), `"rows":[[7]]`) {
		t.Errorf("got %s", data)
	}
}

func TestRegisterRefusesWhatCouldNotWorkSafely(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.write("dbtbox", p.read(binary))
	p.must(os.Chmod(p.path("dbtbox"), 0o755))
	inside := p.command("register")
	inside.Path = p.path("dbtbox")
	var said []byte
	// A process that another test is starting may still hold the copy open for writing.
	eventually(t, "the copy can be run", func() bool {
		cmd := exec.Cmd{Path: inside.Path, Args: inside.Args, Dir: inside.Dir, Env: inside.Env}
		said, _ = cmd.CombinedOutput()
		return cmd.ProcessState != nil
	})
	if !strings.Contains(string(said), "an agent could replace it") {
		t.Errorf("a binary in the project: %s", said)
	}
	for want, flags := range map[string][]string{
		"choose from claude-code": {"emacs"},
		"dbt_project.yml":         {"--project-dir", p.home},
		"no usable target":        {"--target", "absent"},
	} {
		if out := p.cli(append([]string{"register"}, flags...)...); out.exit != 2 || out.stdout != "" || !strings.Contains(out.stderr, want) {
			t.Errorf("%v: got %+v, want %q", flags, out, want)
		}
	}
}

func TestImageBuildTakesTheProfilesAdapterAndSaysWhatToSave(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	if out := p.cli("image", "build"); out.stdout != image+"\n" || strings.Contains(out.stderr, "Save this") {
		t.Errorf("with no flags: %+v", out)
	}

	// A real build takes minutes, so the engine is given the default image under the expected tag.
	// `make test-matrix` and `make test-adapters` build real ones.
	want := images.Recipe{Adapters: []string{"redshift"}, DBTVersion: "1.11", Packages: []string{"stand-in-" + rand.Text()}}
	p.must(engine(t).ImageTag(t.Context(), image, want.Tag()))
	t.Cleanup(func() { _, _ = engine(t).ImageRemove(context.Background(), want.Tag(), dockerimage.RemoveOptions{}) })
	p.write(filepath.Join(p.home, ".dbt/profiles.yml"), "tiny: {outputs: {default: {type: redshift, dbname: d, schema: s}}}")

	var made struct {
		Images []string
		Save   string
	}
	out := p.cli("image", "build", "--dbt-version", want.DBTVersion, "--package", want.Packages[0], "--format", "json")
	file := filepath.Join(p.home, ".config/dbtbox/config.yaml")
	if err := json.Unmarshal([]byte(out.stdout), &made); err != nil || made.Images[0] != want.Tag() || !strings.Contains(out.stderr, file) {
		t.Fatalf("with flags: %v: %+v", err, out)
	}
	p.env = []string{"DBTBOX_IMAGE_DBT_VERSION="} // the suite's own would beat the file
	p.write(file, made.Save)
	p.serve("--log-level", "debug").awaitLog(t, "container started", 1)
	if got := p.containers()[0].Image; !strings.HasSuffix(got, made.Images[0]) {
		t.Errorf("jobs run in %s, not in %s", got, made.Images[0])
	}
}

func TestDoctorPassesAWorkingProject(t *testing.T) {
	t.Parallel()
	out := tiny(t, ":memory:", "select 1").cli("doctor", "--format", "json")
	var report struct {
		OK     bool
		Checks []doctor.Check
	}
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil || !report.OK || out.exit != 0 {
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
		"DBTBOX_ENGINE_HOST=unix://" + p.root + "/absent.sock": "Fix: Start Docker",
		"DBTBOX_LIMITS_JOBS=0":                                 "failed   settings   limits.jobs",
	} {
		p.env = []string{variable}
		if out := p.cli("doctor"); out.exit != 2 || !strings.Contains(out.stdout, want) {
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
	found, err := probe.Run(t.Context(), lax{e}, sandbox.Spec{Image: image, Runtime: os.Getenv("DBTBOX_ENGINE_RUNTIME")}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, wall := range []probe.Wall{probe.ReadOnly, probe.CPUs, probe.Scratch, probe.Processes, probe.Memory} {
		if holds := found[wall]; holds != nil && *holds {
			t.Errorf("%s is said to hold", wall)
		}
	}
}
