package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/dbtbox/dbtbox/runner/records"
)

// inherited begin the variables that aim a suite at an engine and an image, or that an image's build needs.
var inherited = []string{"PATH=", "DOCKER_", "KUBECONFIG=", "DBTBOX_ENGINE_", "DBTBOX_IMAGE_", "PIP_", "SSL_CERT_FILE=", "REQUESTS_CA_BUNDLE="}

// Program returns any program, to be run in the project as its operator.
func (p *Project) Program(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = p.Dir
	for _, variable := range os.Environ() {
		if slices.ContainsFunc(inherited, func(prefix string) bool { return strings.HasPrefix(variable, prefix) }) {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "HOME="+p.Home, "DBTBOX_STATE_DIR="+p.State, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Env = append(cmd.Env, p.Env...)
	return cmd
}

// Command returns dbtbox, to be run in the project as its operator.
func (p *Project) Command(args ...string) *exec.Cmd { return p.Program(p.Binary, args...) }

// An Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Exit           int
}

// Run runs a command to its end.
func (p *Project) Run(cmd *exec.Cmd) Outcome {
	p.tb.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		p.tb.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// MustRun runs a command that has to succeed, and returns its standard output.
func (p *Project) MustRun(cmd *exec.Cmd) string {
	p.tb.Helper()
	out := p.Run(cmd)
	if out.Exit != 0 {
		p.tb.Fatalf("%s exited with status %d:\n%s\n%s", cmd, out.Exit, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// CLI runs dbtbox to its end.
func (p *Project) CLI(args ...string) Outcome {
	p.tb.Helper()
	return p.Run(p.Command(args...))
}

// Records runs a subcommand of `dbtbox jobs`.
func (p *Project) Records(args ...string) []records.Record {
	p.tb.Helper()
	out := p.MustRun(p.Command(append([]string{"jobs", "--format", "json"}, args...)...))
	var list struct{ Jobs []records.Record }
	p.Must(json.Unmarshal([]byte(out), &list))
	return list.Jobs
}

// An Envelope is what every job's result has, from either the command line or MCP.
type Envelope struct {
	JobID    string   `json:"job_id"`
	Status   string   `json:"status"`
	Cached   bool     `json:"cached"`
	Warnings []string `json:"warnings"`
	Error    struct {
		Code, Message, Hint, File string
		Line                      int
	} `json:"error"`
}

// MetricFlow returns a command of the environment that has dbt-metricflow: mf or dbt. It has
// no network, and takes the profile from the project's folder.
func (p *Project) MetricFlow(program string, args ...string) *exec.Cmd {
	cmd := p.Program("unshare", append([]string{"--map-current-user", "--net", InRepository(".tools/peers/mf/bin/" + program)}, args...)...)
	cmd.Env = append(cmd.Env, "DBT_PROFILES_DIR="+p.Dir, "DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false")
	return cmd
}
