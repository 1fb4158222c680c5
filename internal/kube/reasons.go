package kube

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/dbtbox/dbtbox/internal/remote"
)

const imageFix = "The operator can run `dbtbox image build --tag NAME`, push that image, and set image.name."

// explain says what the failure of a request means.
func (e *Engine) explain(err error) *remote.Error {
	reason := &remote.Error{Cause: err}
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch said := err.Error(); {
	case apierrors.IsForbidden(err) && strings.Contains(said, "exceeded quota"):
		reason.Message, reason.Busy = "The namespace's quota has no room for the job's pod.", true
		reason.Fix = "The operator can raise the ResourceQuota, or lower pool.size, limits.jobs, limits.memory or limits.cpus."
	case apierrors.IsTooManyRequests(err):
		reason.Message, reason.Busy = "The Kubernetes API server has too many requests.", true
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err) && strings.Contains(said, " cannot "):
		reason.Message = "Kubernetes does not let dbtbox run the job's pod."
		reason.Fix = "The operator can check dbtbox's login, and give it the Role in docs/kubernetes.md."
	case apierrors.IsNotFound(err):
		reason.Message, reason.Fix = fmt.Sprintf("The cluster has no namespace %q.", e.opts.Namespace), "The operator can make it, or correct engine.namespace."
	case !answered, apierrors.IsServiceUnavailable(err), apierrors.IsTimeout(err), apierrors.IsServerTimeout(err):
		reason.Message, reason.Passing = "The Kubernetes API server is not reachable.", true
	default:
		reason.Message = "Kubernetes refused the job's pod."
	}
	return reason
}

// ended says why the cluster has ended a pod, and is nil if it has not. A pod that is gone is nil.
func ended(pod *core.Pod) *remote.Error {
	if pod == nil {
		return &remote.Error{Message: "The job's pod was evicted or deleted.", Passing: true}
	}
	status, disrupted := pod.Status, condition(pod, core.DisruptionTarget)
	cause := fmt.Errorf("pod %s: %s: %s", pod.Name, status.Reason, status.Message)
	switch {
	case status.Reason == "Evicted":
		return &remote.Error{Message: "The job's pod was evicted, for want of memory or disk on its node or in its own folders.", Passing: true, Cause: cause}
	case disrupted.Status == core.ConditionTrue:
		return &remote.Error{Message: "The job's pod was evicted.", Passing: true, Cause: fmt.Errorf("pod %s: %s: %s", pod.Name, disrupted.Reason, disrupted.Message)}
	case pod.DeletionTimestamp != nil:
		return &remote.Error{Message: "The job's pod was deleted.", Passing: true}
	case status.Phase == core.PodFailed && status.Reason != "":
		return &remote.Error{Message: "The job's pod was ended by its node.", Passing: true, Cause: cause}
	}
	return nil
}

// stuck says why a pod will never have both of its containers running, and is nil if it may yet.
func stuck(pod *core.Pod) *remote.Error {
	for _, c := range pod.Status.ContainerStatuses {
		if end := c.State.Terminated; end != nil {
			return &remote.Error{
				Message: "The job's pod ended as it started. Its image may not be the job image of this dbtbox.", Fix: imageFix,
				Cause: fmt.Errorf("container %s of %s, from %s: %s, with status %d: %s", c.Name, pod.Name, c.Image, end.Reason, end.ExitCode, end.Message),
			}
		}
		wait := c.State.Waiting
		if wait == nil || wait.Reason == "ContainerCreating" || wait.Reason == "" {
			continue
		}
		cause := fmt.Errorf("container %s of %s: %s: %s", c.Name, pod.Name, wait.Reason, wait.Message)
		if strings.Contains(wait.Reason, "Image") || wait.Reason == "RegistryUnavailable" {
			return &remote.Error{Message: "The job image could not be pulled.", Fix: imageFix + " A private registry needs a pull secret.", Cause: cause}
		}
		return &remote.Error{Message: "The job's pod could not be started.", Cause: cause}
	}
	return nil
}

func unscheduled(pod *core.Pod) *remote.Error {
	verdict := condition(pod, core.PodScheduled)
	if verdict.Status == "" {
		return &remote.Error{Message: "The cluster's scheduler has not looked at the job's pod, as happens just after a restart of the API server.", Passing: true}
	}
	return &remote.Error{
		Message: "The job's pod could not be scheduled on any node.", Busy: true,
		Fix:   "The operator can add nodes, lower engine.request_cpus or engine.request_memory, or raise engine.schedule_timeout.",
		Cause: fmt.Errorf("pod %s: %s", pod.Name, verdict.Message),
	}
}

// condition is the zero value if the pod has none of the type.
func condition(pod *core.Pod, kind core.PodConditionType) core.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c core.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return core.PodCondition{}
}

// stateOf is the zero value if the pod is gone, or says nothing of the container yet.
func stateOf(pod *core.Pod, container string) core.ContainerState {
	if pod != nil {
		if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c core.ContainerStatus) bool { return c.Name == container }); i >= 0 {
			return pod.Status.ContainerStatuses[i].State
		}
	}
	return core.ContainerState{}
}
