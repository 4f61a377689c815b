package controller

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// silentNode is a clock, an executor that holds its jobs, and a kubelet whose logs are empty.
type silentNode struct {
	Store
	Cluster
	Executor
	now  time.Time
	jobs map[Queue][]func(context.Context)
}

func (n *silentNode) Now() time.Time { return n.now }

func (n *silentNode) Go(place Place, job func(context.Context)) {
	n.jobs[place.Queue] = append(n.jobs[place.Queue], job)
}

func (*silentNode) Logs(context.Context, pod.Ref, corev1.PodLogOptions) (io.ReadCloser, error) {
	return http.NoBody, nil
}

func keeperOnANode(logBytes int) (*logKeeper, *silentNode) {
	node := &silentNode{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), jobs: map[Queue][]func(context.Context){}}
	return newLogKeeper(node, node, node, nil, logBytes), node
}

func podIn(name string, state corev1.ContainerState) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: "node"},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: state}}},
	}
}

var isRunning = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}

func TestAShortStepsLogIsNotReadWhileItRuns(t *testing.T) {
	keeper, node := keeperOnANode(100)
	keeper.notice(podIn("short", isRunning))
	node.now = node.now.Add(time.Second)
	keeper.visitDue(events.AllShards)
	keeper.notice(podIn("short", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}))
	node.now = node.now.Add(time.Second)
	keeper.visitDue(events.AllShards)
	assert.Empty(t, node.jobs)
	assert.Empty(t, keeper.logs)
}

func TestANodeHasFewFollowersButADeletedPodGetsOneAtOnce(t *testing.T) {
	keeper, node := keeperOnANode(100)
	for i := range 20 {
		keeper.notice(podIn(fmt.Sprint("step-", i), isRunning))
	}
	node.now = node.now.Add(firstVisit)
	keeper.visitDue(events.AllShards)
	assert.Equal(t, []int{8, 12}, []int{len(node.jobs[QueueFollowedLogs]), len(node.jobs[QueueLogs])})

	drained := podIn("drained", isRunning)
	drained.DeletionTimestamp = &metav1.Time{Time: node.now}
	keeper.notice(drained)
	assert.Len(t, node.jobs[QueueFollowedLogs], 9)
}

func TestOneNamespaceCannotTakeEveryFollower(t *testing.T) {
	keeper, node := keeperOnANode(100)
	for _, namespace := range []string{"busy", "other"} {
		for i := range 200 {
			step := podIn(fmt.Sprint(namespace, i), isRunning)
			step.Namespace, step.Spec.NodeName = namespace, step.Name
			keeper.notice(step)
		}
		node.now = node.now.Add(firstVisit)
		keeper.visitDue(events.AllShards)
	}
	assert.Equal(t, map[string]int{"busy": 128, "other": 8}, keeper.followedIn)
}

func TestReadsBackOffWithAge(t *testing.T) {
	keeper, node := keeperOnANode(0)
	start, readsInHour := node.now, map[int]int{}
	for ; node.now.Sub(start) < 2*time.Hour; node.now = node.now.Add(time.Second) {
		keeper.notice(podIn("long", isRunning))
		keeper.visitDue(events.AllShards)
		for _, read := range node.jobs[QueueLogs] {
			read(t.Context())
			readsInHour[int(node.now.Sub(start).Hours())]++
		}
		clear(node.jobs)
	}
	assert.Equal(t, map[int]int{0: 47, 1: 12}, readsInHour)

	node.now = node.now.Add(workflow.SlowestBeat + forgetAfter)
	keeper.visitDue(events.AllShards)
	assert.Empty(t, keeper.logs)
}
