//go:build kubernetes

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
)

var selectOne = args{"sql": "select 1"}

// mustRecover waits for a job to succeed. Until then each failure must be one that an agent can act on.
func (c *client) mustRecover(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "a job succeeds", func() bool {
		r := c.call(t, "dbt_show", selectOne)
		if r.Error.Code != "" && r.Error.Code != "busy" && r.Error.Code != "unavailable" {
			t.Fatalf("got %s", r.raw)
		}
		return r.Error.Code == ""
	})
}

// interrupt does something to the pod of a job that never ends, and returns the job's result.
func (c *client) interrupt(t *testing.T, with func(pod string)) result {
	t.Helper()
	const had = "job has its container"
	earlier := strings.Count(c.Log(), had)
	ended := make(chan result)
	go func() { ended <- c.call(t, "dbt_compile", args{"sql": spin}) }()
	c.AwaitLog(had, earlier+1)
	_, pod, _ := strings.Cut(strings.Split(c.Log(), had)[earlier+1], "container=")
	with(strings.Fields(pod)[0])
	return <-ended
}

func TestClusterAPodThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		settings, code string
		phrases        []string
	}{
		{"ENGINE_REQUEST_CPUS=999 LIMITS_CPUS=999 ENGINE_SCHEDULE_TIMEOUT=2s", "busy", []string{"could not be scheduled", "engine.request_cpus", "Insufficient cpu"}},
		{"IMAGE_NAME=127.0.0.1:1/none:1", "unavailable", []string{"could not be pulled", "image.name", "127.0.0.1:1"}},
		{"IMAGE_NAME=none:1", "unavailable", []string{"could not be pulled", "image.name", "ErrImageNeverPull"}},
		{"IMAGE_NAME=dbtbox-test-pause:1", "unavailable", []string{"may not be the job image"}},
		{"ENGINE_NAMESPACE=none", "unavailable", []string{`no namespace \"none\"`, "engine.namespace"}},
		{"ENGINE_RUNTIME=none", "unavailable", []string{"refused the job's pod", "RuntimeClass"}},
		{"ENGINE_SERVICE_ACCOUNT=none", "unavailable", []string{"refused the job's pod", "serviceaccount"}},
	} {
		p := tiny(t, ":memory:", "select 1")
		for setting := range strings.FieldsSeq(tc.settings) {
			p.Env = append(p.Env, "DBTBOX_"+setting)
		}
		r := p.job("ls").mustFail(tc.code)
		wantPhrases(t, r.raw+r.text, tc.phrases...)
		p.MustHaveNothingLeft()
	}
}

func TestClusterAPodHasItsRuntimeClass(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.ownNamespace("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: chosen}, handler: runc}")
	p.Env = append(p.Env, "DBTBOX_ENGINE_RUNTIME=chosen", "DBTBOX_ENGINE_REQUEST_MEMORY=99MiB")
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container is waiting", 1)
	wantPhrases(t, p.KeptByTheCluster(), `"runtimeClassName": "chosen"`, `"memory": "99Mi"`)
	c.call(t, "dbt_show", selectOne).mustSucceed()
}

func TestClusterAServerOutlastsAQuotaAnEvictionAndALackOfMemory(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	namespace := p.ownNamespace("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: 0}}}")
	harness.Kubectl(t, "", "wait", "--namespace", namespace, "--for", "jsonpath={.status.hard.pods}=0", "resourcequota/none")
	p.Env = append(p.Env, "DBTBOX_LIMITS_MEMORY=600MiB")
	c := p.serve("--log-level", "debug")
	c.call(t, "dbt_show", selectOne).mustFail("busy", "quota", "pool.size")
	harness.Kubectl(t, "", "delete", "--namespace", namespace, "resourcequota", "none")
	c.mustRecover(t)

	c.interrupt(t, func(pod string) {
		harness.Kubectl(t, fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod),
			"create", "--raw", "/api/v1/namespaces/"+namespace+"/pods/"+pod+"/eviction", "--filename", "-")
	}).mustFail("unavailable", "was evicted", "Try again")
	c.interrupt(t, func(pod string) { harness.Kubectl(t, "", "delete", "--namespace", namespace, "pod", pod, "--force") }).mustFail("unavailable", "deleted")
	c.call(t, "dbt_compile", args{"sql": "{% set all = [] %}{% for i in range(99) %}{% do all.append(i | string * 50000000) %}{% endfor %}"}).
		mustFail("limit_exceeded", "ran out of memory", "limits.memory")
	c.call(t, "dbt_show", selectOne).mustSucceed()
	p.Must(c.Close())
	p.MustHaveNothingLeft()
}

func TestClusterAServerOutlastsARestartOfTheAPIServer(t *testing.T) {
	p := tiny(t, ":memory:", "select 1")
	p.Env = append(p.Env, "DBTBOX_POOL_SIZE=1", "DBTBOX_POOL_MAX_SIZE=1")
	c := p.serve("--log-level", "debug")
	c.call(t, "dbt_ls", nil).mustSucceed()
	c.interrupt(t, func(string) { harness.APIServer(t, "stop") }).mustFail("unavailable", "API server", "Try again")
	c.call(t, "dbt_show", selectOne).mustFail("unavailable", "API server is not reachable")
	c.call(t, "dbt_ls", nil).mustSucceed()
	harness.APIServer(t, "start")
	c.mustRecover(t)
	harness.Eventually(t, "only the waiting pod is left", func() bool { return len(p.Pods()) == 1 })
	p.Must(c.Close())
	p.MustHaveNothingLeft()
}

func TestClusterNoPodKeepsRunningAfterKillNine(t *testing.T) {
	t.Parallel()
	p := tiny(t, ":memory:", "select 1")
	p.Write("models/stuck.sql", spin)
	build := p.startSpinning(p.Command("build", "-s", "stuck"))
	c := p.serve("--log-level", "debug")
	c.AwaitLog("container is waiting", 1)
	// This one dies before it has connected to its pod, which has no node until then.
	namespace := p.ownNamespace("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: late}, handler: runc, scheduling: {nodeSelector: {late: 'yes'}}}")
	p.Env = append(p.Env, "DBTBOX_ENGINE_RUNTIME=late", "DBTBOX_ENGINE_SCHEDULE_TIMEOUT=5m")
	early := harness.Start(t, p.Command("show", "--inline", "select 1"))
	harness.Eventually(t, "there are three pods in "+namespace+" and elsewhere", func() bool { return len(p.Pods()) == 3 })

	for _, process := range []*harness.Process{build, c.Process, early} {
		process.Signal(os.Kill)
		_ = process.Wait()
	}
	harness.Kubectl(t, "", "label", "node", "node", "late=yes", "--overwrite")
	harness.Eventually(t, "each pod has ended by itself", func() bool {
		return !slices.ContainsFunc(p.Pods(), func(pod harness.Pod) bool { return pod.Status.Phase != "Succeeded" && pod.Status.Phase != "Failed" })
	})
	p.job("ls").mustSucceed()
	p.Env = nil
	p.job("ls").mustSucceed()
	p.MustHaveNothingLeft()
}
