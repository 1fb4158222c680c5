package kube

import (
	"crypto/rand"
	"fmt"
	"maps"
	"math"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dbtbox/dbtbox/internal/enginekit"
	"github.com/dbtbox/dbtbox/sandbox"
)

const (
	jobContainer    = "job"
	keeperContainer = "keeper"

	nobody = 65534
	// Each job has a user of its own from here up, since the kernel counts processes by user across the node.
	firstJobUser = 1 << 30

	// shelfLife is how long a pod may wait for its job. Its deadline allows for that, and for slack.
	shelfLife = time.Hour
	slack     = 5 * time.Minute

	// The kubelet mounts a file that a container may write, and copies it to the pod's status. In the
	// job image, only root may enter this folder.
	terminationMessage = "/opt/dbtbox/closed/message"

	// Without this annotation, a pod that only waits would keep an autoscaler from removing its node.
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

var keeperRequests, keeperLimits = amounts(0.01, 32<<20), amounts(1, 256<<20)

// noMesh asks service meshes to add no proxy, which would be a way out. A pod that gets one anyway is refused.
var noMesh = map[string]string{"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none", "linkerd.io/inject": "disabled"}

// program is the command of a module in the job image's dbtbox_worker/pod.
func program(module string, args ...string) []string {
	return append([]string{"/opt/dbtbox/bin/python", "-I", "-m", "dbtbox_worker.pod." + module}, args...)
}

// translate is the one place where a spec becomes a pod. The pod passes the restricted Pod Security level.
//
// A pod always has a network, which the job's PID 1 shuts out. As on Docker, the node's kernel is shared.
func translate(spec sandbox.Spec, opts Options) (*core.Pod, error) {
	limits := spec.Limits
	job := container(jobContainer, spec.Image, firstJobUser+mathrand.Int64N(math.MaxInt32-firstJobUser))
	job.Command = program("entry", append([]string{strconv.FormatInt(limits.Processes, 10)}, spec.Program...)...)
	job.Resources = core.ResourceRequirements{
		Requests: amounts(min(opts.RequestCPUs, limits.CPUs), min(opts.RequestMemory, limits.Memory)),
		Limits:   amounts(limits.CPUs, limits.Memory),
	}
	job.VolumeMounts = []core.VolumeMount{{Name: "scratch", MountPath: sandbox.ScratchDir}}
	volumes := []core.Volume{folder("scratch", core.EmptyDirVolumeSource{Medium: core.StorageMediumMemory, SizeLimit: size(limits.Scratch)})}

	keeper := container(keeperContainer, spec.Image, nobody)
	keeper.Command = program("keeper")
	keeper.Resources = core.ResourceRequirements{Requests: keeperRequests, Limits: keeperLimits}

	for i, m := range spec.Mounts {
		if m.Source != "" {
			return nil, fmt.Errorf("a pod can't mount %s, which is on this machine", m.Source)
		}
		name, source := "files-"+strconv.Itoa(i), core.EmptyDirVolumeSource{}
		if m.Writable {
			source.SizeLimit = size(limits.Memory)
		}
		volumes = append(volumes, folder(name, source))
		job.VolumeMounts = append(job.VolumeMounts, core.VolumeMount{Name: name, MountPath: m.Target, ReadOnly: !m.Writable})
		keeper.VolumeMounts = append(keeper.VolumeMounts, core.VolumeMount{Name: name, MountPath: m.Target})
	}

	pod := &core.Pod{
		ObjectMeta: meta.ObjectMeta{Name: "dbtbox-" + strings.ToLower(rand.Text()[:16]), Labels: enginekit.Labels(spec.Owner), Annotations: maps.Clone(noMesh)},
		Spec: core.PodSpec{
			Containers:                    []core.Container{job, keeper},
			Volumes:                       volumes,
			Hostname:                      "dbtbox",
			RestartPolicy:                 core.RestartPolicyNever,
			ActiveDeadlineSeconds:         new(min(int64(spec.Life.Seconds())+int64((shelfLife+slack).Seconds()), math.MaxInt32)),
			TerminationGracePeriodSeconds: new(int64(1)),
			ServiceAccountName:            opts.ServiceAccount,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			DNSPolicy:                     core.DNSNone,
			DNSConfig:                     &core.PodDNSConfig{Nameservers: []string{"127.0.0.1"}},
			NodeSelector:                  map[string]string{core.LabelOSStable: string(core.Linux)},
		},
	}
	maps.Copy(pod.Labels, noMesh)
	if !slices.ContainsFunc(spec.Mounts, func(m sandbox.Mount) bool { return m.Writable }) {
		pod.Annotations[safeToEvict] = "true"
	}
	if spec.Runtime != "" {
		pod.Spec.RuntimeClassName = &spec.Runtime
	}
	return pod, nil
}

func container(name, image string, user int64) core.Container {
	pull := core.PullIfNotPresent
	if !strings.Contains(image, "/") {
		pull = core.PullNever // the node would ask a public registry for someone else's image
	}
	return core.Container{
		Name: name, Image: image, ImagePullPolicy: pull, WorkingDir: "/", TerminationMessagePath: terminationMessage,
		SecurityContext: &core.SecurityContext{
			RunAsUser: &user, RunAsGroup: &user, RunAsNonRoot: new(true),
			ReadOnlyRootFilesystem:   new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &core.Capabilities{Drop: []core.Capability{"ALL"}},
			SeccompProfile:           &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault},
		},
	}
}

func folder(name string, source core.EmptyDirVolumeSource) core.Volume {
	return core.Volume{Name: name, VolumeSource: core.VolumeSource{EmptyDir: &source}}
}

func size(bytes int64) *resource.Quantity { return resource.NewQuantity(bytes, resource.BinarySI) }

func amounts(cpus float64, memory int64) core.ResourceList {
	return core.ResourceList{
		core.ResourceCPU:    *resource.NewMilliQuantity(int64(math.Ceil(cpus*1000)), resource.DecimalSI),
		core.ResourceMemory: *size(memory),
	}
}
