//go:build cluster

package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/tests/harness"
)

func (f fixture) announcements() (said []string) {
	list, err := f.kube.CoreV1().Events(f.Namespace).List(f.T.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=Workflow"})
	require.NoError(f.T, err)
	for _, event := range list.Items {
		said = append(said, event.InvolvedObject.Name+" "+event.Type+" "+event.Reason)
	}
	return said
}

func TestKubernetesHearsOfAWorkflowsStartAndEnd(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("passes", "", shell("true")))
	f.Apply(onePod("late", "activeDeadlineSeconds: 1,", shell("sleep 600")))
	want := []string{
		"passes Normal WorkflowRunning", "passes Normal WorkflowSucceeded",
		"late Normal WorkflowRunning", "late Warning WorkflowTimedOut", "late Warning WorkflowFailed",
	}
	harness.Eventually(t, "the events are there", func() bool { return len(f.announcements()) >= len(want) })
	assert.ElementsMatch(t, want, f.announcements())
}

func TestKubernetesEventsCanBeTurnedOff(t *testing.T) {
	f := setUp(t, "--kubernetes-events=false")
	f.Apply(onePod("quiet", "", shell("true")))
	f.Finish("quiet")
	assert.Empty(t, f.announcements())
}
