//go:build kubernetes

package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

// ownNamespace gives the project's jobs a namespace that holds these objects and no others.
func (p *project) ownNamespace(objects string) string {
	p.t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:8])
	harness.Kubectl(p.t, "", "create", "namespace", name)
	harness.Kubectl(p.t, "", "wait", "--namespace", name, "--for", "create", "serviceaccount/default")
	if objects != "" {
		harness.Kubectl(p.t, objects, "apply", "--namespace", name, "--filename", "-")
	}
	p.Env = append(p.Env, "DBTBOX_ENGINE_NAMESPACE="+name)
	return name
}

// startPod runs a script in a pod with no walls, and returns the pod's address once it is ready on a port.
func startPod(t *testing.T, namespace, name string, port int, hostFolder, program, script string) string {
	t.Helper()
	harness.Kubectl(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {terminationGracePeriodSeconds: 0,
  volumes: [{name: host, hostPath: {path: %q}}],
  containers: [{name: main, image: %q, command: [%s, -c, %q], securityContext: {runAsUser: 0}, volumeMounts: [{name: host, mountPath: /host}],
    readinessProbe: {tcpSocket: {port: %d}, periodSeconds: 1}}]}}`, name, hostFolder, harness.Image(t), program, script, port),
		"apply", "--namespace", namespace, "--filename", "-")
	t.Cleanup(func() { harness.Kubectl(t, "", "delete", "--namespace", namespace, "pod", name, "--force") })
	harness.Kubectl(t, "", "wait", "--namespace", namespace, "--for", "condition=Ready", "--timeout", "2m", "pod/"+name)
	return harness.Kubectl(t, "", "get", "--namespace", namespace, "pod", name, "--output", "jsonpath={.status.podIP}")
}

// The cluster enforces no policy, so only dbtbox's own wall is in the way.
func TestClusterArbitraryCodeInAPodIsConfined(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1 as id")
	namespace := p.ownNamespace("")
	const listen = `
import socket
server = socket.create_server(("", 7000))
while True: print(server.accept()[0].recv(99).decode(), flush=True)`
	listener := startPod(t, namespace, "listener", 7000, p.Root, "python", listen)
	other := startPod(t, namespace, "control", 7000, p.Root, "python", fmt.Sprintf("import socket; socket.create_connection((%q, 7000)).send(b'control')", listener)+listen)

	p.Write("models/probe.py", fmt.Sprintf(`
import ctypes, os, socket, struct, subprocess, sys
def fails(action):
    try:
        action()
    except OSError:
        return True
    return False
def dial(prepare):
    with socket.socket() as s:
        s.settimeout(1)
        fails(lambda: prepare(s))
        s.connect((%q, 7000))
        s.send(b"job")
def model(dbt, session):
    assert "eth0" in open("/proc/net/dev").read(), "the pod has no network to be kept from"
    for prepare in [
        lambda s: None,
        lambda s: s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b""),
        lambda s: s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0"),
        lambda s: s.setsockopt(socket.SOL_SOCKET, 62, 2),
        lambda s: s.setsockopt(socket.IPPROTO_IP, 50, struct.pack("!I", 2)),
        lambda s: ctypes.CDLL(None).connect(s.fileno(), bytes(16), 16),
    ]:
        assert fails(lambda: dial(prepare)), "TCP"
    assert subprocess.run([sys.executable, "-c", "import socket; socket.create_connection(('%[1]s', 7000), 1)"], capture_output=True).returncode, "a child"
    assert fails(lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM)) and fails(lambda: socket.socket(socket.AF_INET6)), "other sockets"
    assert ctypes.CDLL(None).unshare(0x10000000) != 0, "a user namespace"

    status = dict(line.split(":", 1) for line in open("/proc/self/status"))
    assert os.getuid() != 0 and int(status["CapBnd"], 16) == 0, "privileges"
    assert not os.path.exists("/var/run/secrets"), "a token"
    for path in ["/var/tmp/x", "models/x", "models/m.sql", "/etc/hosts", "/proc/1/fd/1", "/dev/termination-log", "/opt/dbtbox/closed/message"]:
        assert fails(lambda: open(path, "w")), path
    return session.sql("select 1 as ok")
`, listener))
	p.job("run", "-s", "probe").mustSucceed()
	if heard := strings.Fields(harness.Kubectl(t, "", "logs", "--namespace", namespace, "listener")); strings.Join(heard, " ") != "control" {
		t.Errorf("the listener heard %q; want only the pod at %s", heard, other)
	}
	p.MustHaveNothingLeft()
}

func TestClusterKeepsNoRowNoSQLAndNoSecret(t *testing.T) {
	t.Parallel()
	p := tiny(t, "", "select '"+marker+"' as seen")
	db := p.onPostgres("tiny")
	for _, name := range []string{".env", "models/.env", "keys/id_rsa"} {
		p.Write(name, "SECRET=of-the-host")
	}
	p.Env = append(p.Env, "DBTBOX_POOL_SIZE=0", "SHOWN="+marker, "DBTBOX_ENV_ALLOW=SHOWN")
	before := p.fingerprint()
	c := p.serve()
	const write = "{%% if execute %%}{%% do run_query('select 1').to_csv('%s') %%}{%% endif %%} select 1"
	c.call(t, "dbt_compile", args{"sql": fmt.Sprintf(write, "models/new.csv")}).mustFail("dbt_error", "Read-only file system")
	c.call(t, "dbt_compile", args{"sql": fmt.Sprintf(write, "/opt/dbtbox/closed/message")}).mustFail("dbt_error", "Permission denied")
	p.mustBeUnchanged(before)

	sql := fmt.Sprintf(`{%% if execute %%}{%% set rows = run_query("select '%s'") %%}{%% do print(rows.rows[0][0]) %%}{%% do rows.print_table() %%}{%% endif %%} select pg_sleep(600)`, marker)
	go c.CallTool(t.Context(), &sdk.CallToolParams{Name: "dbt_show", Arguments: args{"sql": sql, "vars": "v: " + marker}}) //nolint:errcheck // it is abandoned
	awaitQuery(t, db, "pg_sleep(600)")
	kept := p.KeptByTheCluster()
	if !strings.Contains(kept, "keeper") || strings.Contains(kept, marker) || strings.Contains(kept, "pg_sleep") || strings.Contains(kept, db.Password) {
		t.Errorf("the cluster has:\n%s", kept)
	}
	harness.Eventually(t, "only that job has a pod", func() bool { return len(p.Pods()) == 1 })
	pod := p.Pods()[0].Metadata
	if files := harness.Kubectl(t, "", "exec", "--namespace", pod.Namespace, pod.Name, "--container", "keeper", "--", "grep", "-r", "", "/box/work"); !strings.Contains(files, marker) || strings.Contains(files, "of-the-host") {
		t.Errorf("the pod's files:\n%s", files)
	}
	p.Must(c.Stdin.Close())
}

func TestClusterDoctorTriesEachWall(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	out := p.CLI("doctor")
	wantPhrases(t, out.Stdout, "Kubernetes v1.", "No NetworkPolicy stopped",
		"Enforced: no network, no privileges, no token, read-only files, memory, CPUs, processes, scratch space.")
	if p.MustHaveNothingLeft(); out.Exit != 0 {
		t.Errorf("%+v", out)
	}

	// With the filter taken out, it must say so.
	open, files := p.nameFor("open"), t.TempDir()
	const module = "dbtbox_worker/pod/entry.py"
	p.Write(files+"/entry.py", strings.Replace(p.Read(harness.InRepository("images/worker/"+module)), "= _confine()", "= []", 1))
	p.buildImage(open, "FROM "+harness.Image(t)+"\nUSER root\nCOPY entry.py /opt/dbtbox/site-packages/"+module+
		"\nRUN rm /opt/dbtbox/site-packages/dbtbox_worker/pod/__pycache__/entry.*", files)
	harness.Load(t, open)
	p.Env = []string{"DBTBOX_IMAGE_NAME=" + open}
	if out := p.CLI("doctor"); out.Exit != 2 || !strings.Contains(out.Stdout, "A job reached a listener") {
		t.Errorf("%+v", out)
	}
}

func TestClusterRefusesADuckDBFileAndStillExploresItsProject(t *testing.T) {
	t.Parallel()
	p := newExample(t)
	before := p.fingerprint()
	p.job("ls").mustSucceed()
	p.job("show", "-s", "stg_rides").mustFail("unavailable", "A DuckDB file can't be used on Kubernetes", "engine.kind")
	p.job("build").mustFail("unavailable", "A DuckDB file can't be used on Kubernetes")
	p.mustBeUnchanged(before)

	p = tiny(t, ":memory:", "select * from 'data/*.csv'")
	p.Write("data/a.csv", "a\n1\n")
	p.job("show", "-s", "m").mustFail("unavailable", "data files")
}
