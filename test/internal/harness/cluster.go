package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/runner/owner"
)

// cluster is the folder of the one that test/kubernetes/cluster.sh started, or "".
var cluster = os.Getenv("DBTBOX_TEST_CLUSTER")

// load gives the cluster's node some of Docker's images, if there is a cluster.
func load(images ...string) error {
	if cluster == "" {
		return nil
	}
	if out, err := exec.Command(filepath.Join(cluster, "load"), images...).CombinedOutput(); err != nil {
		return fmt.Errorf("give the cluster %s: %w\n%s", images, err, out)
	}
	return nil
}

// Load gives the cluster's node some of Docker's images, if there is a cluster.
func Load(tb testing.TB, images ...string) {
	tb.Helper()
	Must(tb, load(images...))
}

// APIServer tells the cluster to "stop" its API server at once, or to "start" it.
func APIServer(tb testing.TB, order string) {
	tb.Helper()
	Must(tb, exec.Command(filepath.Join(cluster, "api"), order).Run())
	Eventually(tb, "the API server has obeyed", func() bool {
		return (exec.Command("kubectl", "get", "--raw", "/readyz").Run() == nil) == (order == "start")
	})
}

// Kubectl runs a command that has to succeed, with some standard input, and returns its output.
func Kubectl(tb testing.TB, stdin string, args ...string) string {
	tb.Helper()
	if cluster == "" {
		tb.Fatal("this needs a cluster of its own; run `make test-kubernetes`")
	}
	var stderr strings.Builder
	cmd := exec.Command("kubectl", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

// A Pod is what tests need of one.
type Pod struct {
	Metadata struct{ Name, Namespace string }
	Status   struct {
		Phase             string
		ContainerStatuses []struct{ ContainerID string }
	}
}

// processes returns the folders in /proc of all that runs in the pod, whose node is this machine.
func (pod Pod) processes() (found []string) {
	for _, c := range pod.Status.ContainerStatuses {
		if _, id, started := strings.Cut(c.ContainerID, "://"); started {
			found = append(found, processesOf(id)...)
		}
	}
	return found
}

// Pods lists, in any state, the pods of the project's state folder. With no cluster there are none.
func (p *Project) Pods() []Pod {
	p.tb.Helper()
	var list struct{ Items []Pod }
	if cluster != "" {
		p.Must(json.Unmarshal([]byte(p.podsJSON()), &list))
	}
	return list.Items
}

func (p *Project) podsJSON() string {
	return Kubectl(p.tb, "", "get", "pods", "--all-namespaces", "--selector", "dbtbox.realm="+owner.Realm(p.State), "--output", "json")
}

// KeptByTheCluster returns the spec, the status and the logs of each of the project's pods.
func (p *Project) KeptByTheCluster() string {
	p.tb.Helper()
	if cluster == "" {
		return ""
	}
	kept := p.podsJSON()
	for _, pod := range p.Pods() {
		log, _ := exec.Command("kubectl", "logs", "--all-containers", "--namespace", pod.Metadata.Namespace, pod.Metadata.Name).Output() // it may be going
		kept += string(log)
	}
	return kept
}
