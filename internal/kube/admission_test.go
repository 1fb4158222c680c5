package kube

import (
	"testing"

	core "k8s.io/api/core/v1"
)

func TestAnAdmissionThatOpensAPodIsNoticed(t *testing.T) {
	secret := &core.EnvVarSource{SecretKeyRef: &core.SecretKeySelector{}}
	for _, tc := range []struct {
		change func(*core.PodSpec)
		want   string
	}{
		{func(s *core.PodSpec) { s.NodeName, s.Containers[0].Image = "n", "mirror/job:1" }, ""},
		{func(s *core.PodSpec) { s.Containers[0].Env = []core.EnvVar{{Name: "TZ", Value: "UTC"}} }, ""},
		{func(s *core.PodSpec) { s.Containers = append(s.Containers, core.Container{}) }, "another container"},
		{func(s *core.PodSpec) { s.InitContainers = []core.Container{{}} }, "another container"},
		{func(s *core.PodSpec) { s.Volumes = append(s.Volumes, core.Volume{Name: "token"}) }, "other volumes"},
		{func(s *core.PodSpec) {
			s.Containers[0].SecurityContext.Capabilities.Drop = []core.Capability{"ALL", "NET_RAW"}
			s.Containers[0].SecurityContext.SELinuxOptions = &core.SELinuxOptions{Level: "s0:c1"}
		}, ""},
		{func(s *core.PodSpec) { s.Containers[0].SecurityContext.Capabilities.Add = []core.Capability{"NET_RAW"} }, "another user or more privileges"},
		{func(s *core.PodSpec) { s.Containers[0].SecurityContext.Capabilities.Drop = nil }, "another user or more privileges"},
		{func(s *core.PodSpec) { s.Containers[0].SecurityContext.RunAsUser = new(int64(1000)) }, "another user or more privileges"},
		{func(s *core.PodSpec) { s.Containers[1].SecurityContext = nil }, "another user or more privileges"},
		{func(s *core.PodSpec) { s.Containers[0].LivenessProbe = &core.Probe{} }, "another command"},
		{func(s *core.PodSpec) { s.HostNetwork = true }, "a shared namespace"},
		{func(s *core.PodSpec) { s.ShareProcessNamespace = new(true) }, "a shared namespace"},
		{func(s *core.PodSpec) { s.Containers[0].VolumeMounts[1].ReadOnly = false }, "other mounts"},
		{func(s *core.PodSpec) { s.Containers[0].Command[0] = "/wrapper" }, "another command"},
		{func(s *core.PodSpec) { s.Containers[0].Env = []core.EnvVar{{ValueFrom: secret}} }, "variables from a Secret or a ConfigMap"},
	} {
		sent := &aPod(t).Spec
		admitted := sent.DeepCopy()
		tc.change(admitted)
		if got := alteration(sent, admitted); got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}
