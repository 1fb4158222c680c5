//go:build kubernetes

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/dbtbox/dbtbox/test/internal/harness"
	"github.com/dbtbox/dbtbox/test/internal/mcpclient"
)

// chartImages gives the cluster the job image, dbtbox's own and git-sync's, by names in a registry.
func (p *project) chartImages() (job, server, gitSync string) {
	job, server, gitSync = p.nameFor("job"), p.nameFor("dbtbox"), p.nameFor("git-sync")
	p.MustRun(p.Command("image", "build", "--tag", job))
	build := p.Program("make", "--directory", harness.InRepository("."), "server-image", "SERVER_IMAGE="+server, "BASE="+job)
	build.Env = os.Environ()
	p.MustRun(build)
	files := p.t.TempDir()
	p.MustRun(p.Program("cp", cmp.Or(os.Getenv("GIT_SYNC"), harness.InRepository("test/e2e/testdata/git-sync")), files+"/git-sync"))
	p.buildImage(gitSync, "FROM "+job+"\nCOPY git-sync /\nENV HOME=/tmp\nWORKDIR /tmp\nENTRYPOINT [\"/git-sync\"]", files)
	harness.Load(p.t, job, server, gitSync)
	return job, server, gitSync
}

// connect returns a client of the chart's Service.
func (p *project) connect(namespace string) *mcpclient.Client {
	forward := p.Program("sh", "-c", "exec kubectl port-forward --namespace "+namespace+" service/dbtbox :8580 >&2")
	tunnel := harness.Start(p.t, forward)
	tunnel.AwaitLog("-> 8580", 1)
	c, err := mcpclient.HTTP(p.t.Context(), "http://"+regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(tunnel.Log())+"/mcp", soakToken, "")
	p.Must(err)
	p.t.Cleanup(c.Close)
	return c
}

func TestClusterTheChartServesEachCommit(t *testing.T) {
	p := newProject(t, map[string]string{
		"shop/dbt_project.yml": "name: shop\nprofile: shop", "shop/packages.yml": "packages: [{local: shared}]",
		"shop/models/m.sql":           "select {{ shared.n() }} as n, '{{ target.schema }}' as schema",
		"shop/shared/dbt_project.yml": "name: shared", "shop/shared/macros/n.sql": "{% macro n() %}1{% endmacro %}",
	})
	p.commit()
	job, server, gitSync := p.chartImages()
	gitHost := startPod(t, p.ownNamespace(""), "git", 9418, p.Root, "sh", "git daemon --export-all --base-path=/host")
	namespace := p.ownNamespace(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: dbtbox-env}, stringData: {DBTBOX_TOKEN: %q, SCHEMA: from_a_secret}}
---
{apiVersion: v1, kind: Secret, metadata: {name: dbtbox-profiles}, stringData: {profiles.yml: %q}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce],
  local: {path: %q}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}`,
		soakToken, `shop: {target: dev, outputs: {dev: {type: duckdb, path: ":memory:", schema: "{{ env_var('SCHEMA') }}"}}}`, "records-"+strings.ReplaceAll(gitHost, ".", "-"), p.Home))
	kubectl := func(args ...string) string {
		return harness.Kubectl(t, "", append([]string{"--namespace", namespace}, args...)...)
	}
	kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(kubectl("events"), kubectl("logs", "dbtbox-0", "--all-containers", "--ignore-errors", "--prefix"))
		}
		kubectl("delete", "statefulsets,pods", "--all")
	})

	p.Write("../values.yaml", fmt.Sprintf(`{image: %q, jobs: {image: %q, namespace: %s-jobs}, pullSecrets: [pull], config: {pool: {size: 1}},
  nodeSelector: {kubernetes.io/os: linux}, tolerations: [{key: tolerated}], podAnnotations: {of-pod: a}, serviceAccountAnnotations: {of-account: b},
  project: {repo: "git://%s/project", name: analytics, path: shop, period: 1s, image: %q}}`, server, job, namespace, gitHost, gitSync))
	helm := func(args ...string) harness.Outcome {
		cmd := p.Program("helm", append(args, harness.InRepository("deploy/chart"), "--namespace", namespace, "--values", "../values.yaml")...)
		cmd.Env = append(cmd.Env, "HOME="+t.TempDir())
		return p.Run(cmd)
	}
	for _, value := range []string{"jobs.namespace=" + namespace, "project.branch=dev", "project.name=a b", "config.engine.kind=docker"} {
		if out := helm("template", "dbtbox", "--set", value); out.Exit == 0 {
			t.Errorf("the chart takes %s", value)
		}
	}
	for _, args := range [][]string{{"lint", "--strict"}, {"install", "dbtbox", "--wait", "--timeout", "3m"}} {
		if out := helm(args...); out.Exit != 0 {
			t.Fatalf("helm %s: %+v", args, out)
		}
	}

	c := p.connect(namespace)
	var first string
	await := func(rows string) {
		t.Helper()
		harness.Eventually(t, "the server answers "+rows, func() bool {
			reply, err := c.Call(t.Context(), "dbt_show", args{"models": "m", "project_dir": "analytics/shop"}, nil)
			p.Must(err)
			r := decodeResult(t, reply.JSON, reply.Text)
			if first = cmp.Or(first, r.JobID); r.Error.Code != "" {
				r.mustFail("unavailable", "dbtbox deps") // which is under way
			}
			return r.field("rows") == rows
		})
	}
	await(`[[1,"from_a_secret"]]`)
	p.Edit("shop/shared/macros/n.sql", "1", "2")
	p.commit()
	await(`[[2,"from_a_secret"]]`)

	// A commit whose packages can't be installed is taken back.
	p.Write("shop/packages.yml", "packages: [{local: missing}]")
	p.commit()
	harness.Eventually(t, "deps has failed", func() bool { return strings.Contains(kubectl("logs", "dbtbox-0", "--container", "deps"), "missing") })
	p.git("git reset --hard HEAD~1")
	await(`[[2,"from_a_secret"]]`)
	p.Edit("shop/models/m.sql", " as n,", " + 1 as n,")
	p.commit()
	await(`[[3,"from_a_secret"]]`)
	wantPhrases(t, kubectl("get", "pod/dbtbox-0", "serviceaccount/dbtbox", "--output", "yaml"), "kubernetes.io/os: linux", "key: tolerated", "of-pod: a", "of-account: b")

	inServer := func(args ...string) string {
		return kubectl(append([]string{"exec", "dbtbox-0", "--container", "dbtbox", "--", "dbtbox"}, args...)...)
	}
	wantPhrases(t, inServer("doctor"), "Enforced: no network")
	wantPhrases(t, inServer("build"), "1 success")
	wantPhrases(t, harness.Kubectl(t, "", "get", "pods,networkpolicies", "--namespace", namespace+"-jobs", "--output", "yaml"), "name: pull", "dbtbox-deny-all")
	kubectl("exec", "dbtbox-0", "--container", "git-sync", "--", "test", "!", "-e", "/var/run/secrets")

	kubectl("delete", "pod", "dbtbox-0")
	kubectl("wait", "--for", "create", "--for", "condition=Ready", "--timeout", "2m", "pod/dbtbox-0")
	reply, err := p.connect(namespace).Call(t.Context(), "dbt_jobs", args{"job_id": first}, nil)
	if p.Must(err); reply.IsError {
		t.Errorf("a record of another commit, from before a restart: %s", reply.Text)
	}
	harness.Eventually(t, "deps has run", func() bool {
		return strings.Contains(kubectl("exec", "dbtbox-0", "--container", "deps", "--", "ls", "/git/analytics/shop"), "dbt_packages")
	})
	wantPhrases(t, inServer("impact", "--base", "HEAD~1"), "model.shop.m\tbody")
}
