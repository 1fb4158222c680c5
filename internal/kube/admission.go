package kube

import (
	"cmp"
	"slices"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// alteration names what a cluster's admission did to a pod that could give its job a secret or a way
// out. It is "" if nothing did. A cluster may choose the pod's node, and its image's registry.
func alteration(sent, admitted *core.PodSpec) string {
	same := equality.Semantic.DeepEqual
	switch {
	case len(admitted.Containers) != len(sent.Containers) || len(admitted.InitContainers) > 0:
		return "another container"
	case !same(admitted.Volumes, sent.Volumes):
		return "other volumes"
	case admitted.HostNetwork || admitted.HostPID || admitted.HostIPC || admitted.ShareProcessNamespace != nil && *admitted.ShareProcessNamespace:
		return "a shared namespace"
	}
	for i, is := range admitted.Containers {
		switch was := sent.Containers[i]; {
		case len(is.EnvFrom) > 0 || slices.ContainsFunc(is.Env, func(v core.EnvVar) bool { return v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil }):
			return "variables from a Secret or a ConfigMap"
		case !same(is.VolumeMounts, was.VolumeMounts):
			return "other mounts"
		case !same(is.Command, was.Command) || len(is.Args) > 0 || is.Lifecycle != nil || cmp.Or(is.StartupProbe, is.LivenessProbe, is.ReadinessProbe) != nil:
			return "another command"
		case !asStrict(is.SecurityContext, was.SecurityContext):
			return "another user or more privileges"
		}
	}
	return ""
}

// asStrict allows for clusters that add labels, or name capabilities to drop beside ALL.
func asStrict(is, was *core.SecurityContext) bool {
	if is == nil || is.Capabilities == nil || !slices.Contains(is.Capabilities.Drop, "ALL") {
		return false
	}
	is = is.DeepCopy()
	is.SELinuxOptions, is.AppArmorProfile, is.Capabilities.Drop = nil, nil, was.Capabilities.Drop
	return equality.Semantic.DeepEqual(is, was)
}
