package doctor

import (
	"context"
	"errors"

	"github.com/dbtbox/dbtbox/internal/remote"
	"github.com/dbtbox/dbtbox/runner/fault"
	"github.com/dbtbox/dbtbox/sandbox/probe"
)

// A cluster is a runner's engine that runs jobs on other machines.
type cluster interface {
	Describe(ctx context.Context) (string, error)
}

const runtimeFix = "Use a node and a RuntimeClass that honour a pod's securityContext and limits."

var podWalls = []wall{
	{probe.Network, "no network", Failed, "A job reached a listener in another pod.", "Run no job here, and report this: see SECURITY.md."},
	{
		remote.Policy, "the network policy", Warning, "No NetworkPolicy stopped a pod's keeper, so only dbtbox's filter keeps jobs off the network.",
		"For a second wall, apply the chart's deny-all policy, on a network plugin that enforces it.",
	},
	{probe.Privileges, "no privileges", Failed, "A pod has privileges.", runtimeFix},
	{remote.Token, "no token", Failed, "A pod has a service account's token.", "Exempt the jobs' namespace from whatever adds it."},
	{probe.ReadOnly, "read-only files", Failed, "A pod can write to a read-only mount.", runtimeFix},
	{probe.Memory, "memory", Warning, "Memory is not limited.", runtimeFix},
	{probe.CPUs, "CPUs", Warning, "CPUs are not limited.", "Turn on the kubelet's cpuCFSQuota."},
	{probe.Processes, "processes", Warning, "Processes are not limited.", runtimeFix},
	{probe.Scratch, "scratch space", Warning, "Scratch space is not limited, except as memory.", runtimeFix},
}

func checkCluster(ctx context.Context, c cluster) Check {
	described, err := c.Describe(ctx)
	if err != nil {
		return clusterFailed("engine", err, "Check KUBECONFIG and engine.namespace, and give dbtbox's login the Role in docs/kubernetes.md.")
	}
	return passed("engine", "%s.", described)
}

func explainPods(found probe.Findings, err error) Check {
	if err != nil {
		return clusterFailed("sandbox", err, "Mend the cause above. docs/kubernetes.md says what a cluster must allow.")
	}
	return judge(podWalls, found)
}

// clusterFailed prefers fix to a hint that only sends an agent here.
func clusterFailed(name string, err error, fix string) Check {
	if reason, ok := errors.AsType[*remote.Error](err); ok {
		err = &fault.Error{Message: reason.Message, Hint: reason.Fix, Cause: reason.Cause}
	}
	return failed(name, err, fix)
}
