//go:build cluster && soak

package cluster

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/tests/harness"
)

var soakFor = flag.Duration("soak", 10*time.Minute, "how long the faults go on")

const soakSpec = `{entrypoint: main, podDisruptionBudget: {maxUnavailable: 1}, podGC: {strategy: OnPodCompletion, deleteDelayDuration: 1s},
  ttlStrategy: {secondsAfterCompletion: 5}, templates: [
  {name: main, dag: {tasks: [{name: a, template: work}, {name: b, template: work, depends: a, withItems: [1, 2], when: "{{tasks.a.outputs.result}} == done"}]}},
  {name: work, retryStrategy: {limit: 5, retryPolicy: Always, backoff: {duration: 1s}}, container: {image: "busybox:1", command: [sh, -c, "sleep 2; echo done"]}}]}`

// TestSoak uses the cluster's own `wakeline` and `postgres` daemons and two more replicas, and kills them and the API server.
func TestSoak(t *testing.T) {
	f := fixture{
		Server: &harness.Server{T: t, Client: &client.Client{Server: "http://127.0.0.1:2746", Token: "test", Namespace: "soak"}},
		kube:   kubernetes.NewForConfigOrDie(kubeConfig(t)),
	}
	f.makeNamespace(t, f.Namespace)
	shared := []string{"--database-url", database + "postgres"}
	replicas := []*harness.Server{f.replica(shared...), f.replica(shared...)}
	f.Apply("{kind: CronWorkflow, metadata: {name: job}, spec: {schedules: ['@every 10s'], concurrencyPolicy: Forbid, workflowSpec: " + soakSpec + "}}")

	ctx, cancel := context.WithTimeout(t.Context(), *soakFor)
	defer cancel()
	var acknowledged []string
	var deletions int
	var actors sync.WaitGroup
	actors.Go(func() { acknowledged = f.submitSteadily(ctx) })
	actors.Go(func() { deletions = f.deletePodsAtRandom(ctx) })
	kills := killAtRandom(ctx, t, replicas)
	actors.Wait()

	harness.Eventually(t, "the cron is suspended", func() bool {
		_, err := f.Act(t.Context(), crons, "job", "suspend")
		return err == nil
	})
	ticks := f.Until(crons, "job", harness.Has[events.CronSuspended](1))
	phases, lost := map[events.Phase]int{}, 0
	for _, name := range acknowledged {
		state, history := f.settled(name)
		phases[state.Phase]++
		lost += len(harness.Of[events.PodLost](history))
	}
	f.assertTicksAddUp(ticks)
	harness.Eventually(t, "no workflow, pod or budget is left", func() bool {
		live, err := f.List(t.Context(), workflows, nil)
		pods, podsErr := f.kube.CoreV1().Pods(f.Namespace).List(t.Context(), metav1.ListOptions{})
		budgets, budgetsErr := f.kube.PolicyV1().PodDisruptionBudgets(f.Namespace).List(t.Context(), metav1.ListOptions{})
		return err == nil && podsErr == nil && budgetsErr == nil && len(live.Items)+len(pods.Items)+len(budgets.Items) == 0
	})
	t.Logf("kills %v, %d pods deleted, %d acknowledged submissions: %v with %d PodLost; ticks: %d fired, %d skipped, %d missed", kills, deletions,
		len(acknowledged), phases, lost, len(ticks.Names("CronTickFired")), len(ticks.Names("CronTickSkipped")), len(ticks.Names("CronTickMissed")))
}

// pause gives false once the soak is over.
func pause(ctx context.Context, least, most time.Duration) bool {
	select {
	case <-time.After(least + rand.N(most-least)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (f fixture) submitSteadily(ctx context.Context) (acknowledged []string) {
	for i := 0; pause(ctx, time.Second, 4*time.Second); i++ {
		name := fmt.Sprint("w", i)
		if _, err := f.TryApply(fmt.Sprintf("{kind: Workflow, metadata: {name: %s}, spec: %s}", name, soakSpec)); err == nil {
			acknowledged = append(acknowledged, name)
		}
	}
	return acknowledged
}

func (f fixture) deletePodsAtRandom(ctx context.Context) (deleted int) {
	for pods := f.kube.CoreV1().Pods(f.Namespace); pause(ctx, time.Second, 8*time.Second); {
		if list, err := pods.List(ctx, metav1.ListOptions{}); err == nil && len(list.Items) > 0 {
			options := metav1.DeleteOptions{GracePeriodSeconds: new(rand.Int64N(2) * 30)}
			if pods.Delete(ctx, list.Items[rand.IntN(len(list.Items))].Name, options) == nil {
				deleted++
			}
		}
	}
	return deleted
}

func killAtRandom(ctx context.Context, t *testing.T, replicas []*harness.Server) map[string]int {
	kills := map[string]int{}
	// PostgreSQL's children must have noticed, or its next start refuses. A replica is at times gone for longer than its lease.
	stayDown := func() { pause(context.WithoutCancel(ctx), 2*time.Second, 9*time.Second) }
	for pause(ctx, 5*time.Second, 25*time.Second) {
		victim, replica := []string{"wakeline", "replica", "replica", "frozen replica", "postgres", "apiserver"}[rand.IntN(6)], replicas[rand.IntN(len(replicas))]
		kills[victim]++
		switch victim {
		case "replica":
			replica.Kill()
			stayDown()
			replica.Restart()
		case "frozen replica":
			replica.Signal(syscall.SIGSTOP)
			stayDown()
			replica.Signal(syscall.SIGCONT)
		default:
			testcluster(t, "stop", victim)
			stayDown()
			testcluster(t, "start", victim)
		}
	}
	return kills
}

// settled waits until a workflow has finished and nothing is owed, and checks that no attempt had two pods.
func (f fixture) settled(name string) (state *workflow.State, history harness.History) {
	history = f.Until(workflows, name, func(h harness.History) bool {
		state = projections.Fold(workflow.New(events.Stream{Name: name}), h)
		return state.NextWake(time.Now().Add(time.Hour)).IsZero()
	})
	var pods []string
	for _, created := range harness.Of[events.PodCreated](history) {
		require.False(f.T, slices.Contains(pods, created.Pod), "%s was created twice", created.Pod)
		pods = append(pods, created.Pod)
	}
	assert.True(f.T, state.Finished(), "%s is %s", name, state.Phase)
	return state, history
}

// assertTicksAddUp sees that every tick is in the history once, and that no two runs overlapped.
func (f fixture) assertTicksAddUp(history harness.History) {
	var last, lastEnd time.Time
	for _, record := range history {
		var tick events.Tick
		switch e := record.Event.(type) {
		case events.CronTickSkipped:
			tick = e.Tick
		case events.CronTickMissed:
			tick = e.Tick
		case events.CronTickFired:
			run, _ := f.settled(e.Run.Name)
			assert.False(f.T, run.CreatedAt.Before(lastEnd), "%s overlapped the run before it", e.Run.Name)
			tick, lastEnd = e.Tick, run.FinishedAt
		default:
			continue
		}
		assert.True(f.T, last.IsZero() || tick.ScheduledTime.Sub(last) == 10*time.Second, "the tick after %s is %s", last, tick.ScheduledTime)
		last = tick.ScheduledTime
	}
	assert.WithinDuration(f.T, history[len(history)-1].Time, last, 10*time.Second, "the cron ticked to the end")
}
