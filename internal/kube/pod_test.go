package kube

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dbtbox/dbtbox/sandbox"
)

func aPod(t *testing.T) *core.Pod {
	t.Helper()
	pod, err := translate(sandbox.Spec{
		Image: "team/job:1", Runtime: "kata", Life: time.Minute, Owner: sandbox.Owner{Realm: "r", ID: "o"},
		Mounts: []sandbox.Mount{{Target: "/box"}, {Target: "/out", Writable: true}},
		Limits: sandbox.Limits{Memory: 128 << 20, Scratch: 1 << 20, CPUs: 2, Processes: 9},
	}, Options{ServiceAccount: "puller", RequestCPUs: 0.1, RequestMemory: 256 << 20})
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

const wholePod = `
containers:
  - <<: &shared {image: "team/job:1", imagePullPolicy: IfNotPresent, workingDir: /, terminationMessagePath: /opt/dbtbox/closed/message}
    name: job
    command: [/opt/dbtbox/bin/python, -I, -m, dbtbox_worker.pod.entry, "9"]
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: "2", memory: 128Mi}}
    volumeMounts: [{name: scratch, mountPath: /tmp}, {name: files-0, mountPath: /box, readOnly: true}, {name: files-1, mountPath: /out}]
    securityContext: &hardened
      {runAsUser: 65534, runAsGroup: 65534, runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false,
       capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
  - <<: *shared
    name: keeper
    command: [/opt/dbtbox/bin/python, -I, -m, dbtbox_worker.pod.keeper]
    resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: "1", memory: 256Mi}}
    volumeMounts: [{name: files-0, mountPath: /box}, {name: files-1, mountPath: /out}]
    securityContext: *hardened
volumes:
  - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
  - {name: files-0, emptyDir: {}}
  - {name: files-1, emptyDir: {sizeLimit: 128Mi}}
hostname: dbtbox
restartPolicy: Never
activeDeadlineSeconds: 3960
terminationGracePeriodSeconds: 1
serviceAccountName: puller
automountServiceAccountToken: false
enableServiceLinks: false
dnsPolicy: None
dnsConfig: {nameservers: [127.0.0.1]}
nodeSelector: {kubernetes.io/os: linux}
runtimeClassName: kata
`

func TestAPodIsExactlyThis(t *testing.T) {
	got := aPod(t).Spec
	user := got.Containers[0].SecurityContext.RunAsUser
	if *user < firstJobUser || *user == *aPod(t).Spec.Containers[0].SecurityContext.RunAsUser {
		t.Errorf("the job's user, %d, is not its own", *user)
	}
	*user = nobody

	var fields map[string]any
	var want core.PodSpec
	if err := yaml.Unmarshal([]byte(wholePod), &fields); err != nil {
		t.Fatal(err)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &want, true); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if _, err := translate(sandbox.Spec{Mounts: []sandbox.Mount{{Source: "/srv", Target: "/srv"}}}, Options{}); err == nil {
		t.Error("a folder of the host's was taken")
	}
}

func TestOnlyAPodThatWritesNothingIsSafeToEvictAndNoBareNameIsPulled(t *testing.T) {
	pod, err := translate(sandbox.Spec{Image: "job:1", Mounts: []sandbox.Mount{{Target: "/box"}}}, Options{})
	if err != nil || pod.Annotations[safeToEvict] != "true" || pod.Spec.Containers[0].ImagePullPolicy != core.PullNever {
		t.Errorf("got %v, %v", pod, err)
	}
	if annotations := aPod(t).Annotations; annotations[safeToEvict] != "" {
		t.Errorf("a build has %v", annotations)
	}
}
