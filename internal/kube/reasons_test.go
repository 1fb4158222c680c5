package kube

import (
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
)

func TestOnlyTheSchedulersWordMeansThatNoNodeHasRoom(t *testing.T) {
	pod := aPod(t)
	if got := unscheduled(pod); got.Busy || !got.Passing || got.Fix != "" {
		t.Errorf("with no word: %+v", got)
	}
	pod.Status.Conditions = []core.PodCondition{{Type: core.PodScheduled, Status: core.ConditionFalse, Message: "Insufficient cpu"}}
	if got := unscheduled(pod); !got.Busy || !strings.Contains(got.Cause.Error(), "Insufficient cpu") {
		t.Errorf("with a refusal: %+v", got)
	}
}
