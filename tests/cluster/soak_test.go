//go:build cluster && soak

package cluster

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/pod"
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

// sharedSpec has steps in workers, of both scopes and both kinds, that each tell a witness of their attempt.
func sharedSpec(seen *witness) string {
	const retried = "retryStrategy: {limit: 10, retryPolicy: Always, backoff: {duration: 1s}}, "
	told := seen.url + "/{{workflow.uid}}/{{pod.name}}"
	work := retried + shell("wget -qO- '"+told+"'; sleep 1")
	return `{entrypoint: main, podGC: {strategy: OnPodCompletion}, ttlStrategy: {secondsAfterCompletion: 5}, templates: [
  {name: main, steps: [[{name: a, template: own, withItems: [1, 2]}], [{name: b, template: common, withItems: [1, 2, 3]}], [{name: c, template: ask}]]},
  {name: own, metadata: {annotations: {wakeline.io/reuse: workflow}}, ` + work + `},
  {name: common, metadata: {annotations: {wakeline.io/reuse: namespace, wakeline.io/reuse-idle: 10s}}, ` + work + `},
  {name: ask, ` + retried + `http: {url: "` + told + `"}}]}`
}

// TestSoak runs three replicas on a primary with a standby, beside a noisy namespace, and kills them all and the API server.
func TestSoak(t *testing.T) {
	databases := startPair(t)
	service := startBalancer(t)
	shared := []string{"--database-url", databases.url(), "--callback-url", service.url, "--registry-mirror", "http://127.0.0.1:5000"}
	f := setUpAlone(t, shared...)
	replicas := []*harness.Server{f.Server, f.replica(shared...), f.replica(shared...)}
	service.sendTo(t, replicas)
	seen := newWitness(t)
	noisy := f.noisyNeighbour(replicas[1])
	f.Apply("{kind: CronWorkflow, metadata: {name: job}, spec: {schedules: ['@every 10s'], concurrencyPolicy: Forbid, workflowSpec: " + soakSpec + "}}")

	ctx, cancel := context.WithTimeout(t.Context(), *soakFor)
	defer cancel()
	var acknowledged []submission
	var deletions, noise int
	var actors sync.WaitGroup
	actors.Go(func() { acknowledged = f.submitSteadily(ctx, soakSpec, sharedSpec(seen)) })
	actors.Go(func() { deletions = f.deletePodsAtRandom(ctx) })
	actors.Go(func() { noise = noisy.makeNoise(ctx) })
	kills := killAtRandom(ctx, t, replicas, databases)
	actors.Wait()

	harness.Eventually(t, "the cron is suspended", func() bool {
		_, err := f.Act(t.Context(), crons, "job", "suspend")
		return err == nil
	})
	ticks := f.Until(crons, "job", harness.Has[events.CronSuspended](1))
	phases, lost, rewound := map[events.Phase]int{}, 0, 0
	for _, each := range acknowledged {
		if !databases.primary.holds(fmt.Sprintf("SELECT EXISTS (SELECT FROM streams WHERE uid = '%s')", each.uid)) {
			assert.True(t, databases.mayHaveLost(each.asked, each.answered), "%s was acknowledged, and is gone", each.name)
			rewound++
			continue
		}
		state, history := f.settled(each.name)
		phases[state.Phase]++
		lost += len(harness.Of[events.PodLost](history))
	}
	f.assertTicksAddUp(ticks)
	attempts, repeated := seen.heard()
	for attempt, times := range repeated {
		// Its worker may have been deleted too, and then nothing remembers it.
		assert.True(t, databases.mayHaveLost(times[0].Add(-time.Second), times[0]), "%s ran at %v", attempt, times)
	}
	t.Logf("%d attempts ran in workers, and %d again after their commits were lost: %v", attempts, len(repeated), repeated)
	assert.True(t, databases.primary.holds("SELECT EXISTS (SELECT FROM events WHERE type = 'HistoryRewound')"), "the loss is in the audit")
	f.removeOrphans(databases.primary)
	harness.Eventually(t, "no workflow, pod or budget is left", func() bool {
		live, err := f.List(t.Context(), workflows, nil)
		pods, podsErr := f.kube.CoreV1().Pods(f.Namespace).List(t.Context(), metav1.ListOptions{})
		budgets, budgetsErr := f.kube.PolicyV1().PodDisruptionBudgets(f.Namespace).List(t.Context(), metav1.ListOptions{})
		return err == nil && podsErr == nil && budgetsErr == nil && len(live.Items)+len(pods.Items)+len(budgets.Items) == 0
	})
	said, err := exec.Command(harness.Program, "verify", "--database-url", databases.primary.url()).CombinedOutput()
	assert.NoError(t, err, "%s", said)
	t.Logf("%d noisy submissions; %d acknowledged submissions went with the commits that promotions lost", noise, rewound)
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

type submission struct {
	name, uid       string
	asked, answered time.Time
}

// removeOrphans does what the runbook asks of an operator after a failover that has lost whole workflows.
func (f fixture) removeOrphans(database *server) {
	ctx, pods, budgets := f.T.Context(), f.kube.CoreV1().Pods(f.Namespace), f.kube.PolicyV1().PodDisruptionBudgets(f.Namespace)
	isOrphan := func(object metav1.Object) bool {
		return database.holds(fmt.Sprintf("SELECT NOT EXISTS (SELECT FROM streams WHERE uid = '%s')", pod.RefOf(object).Owner.UID))
	}
	allPods, err := pods.List(ctx, metav1.ListOptions{})
	require.NoError(f.T, err)
	for _, each := range allPods.Items {
		if pool, _ := pod.PoolOf(&each); !pool.NamespaceWide && isOrphan(&each) {
			require.NoError(f.T, pods.Delete(ctx, each.Name, metav1.DeleteOptions{}))
		}
	}
	allBudgets, err := budgets.List(ctx, metav1.ListOptions{})
	require.NoError(f.T, err)
	for _, each := range allBudgets.Items {
		if isOrphan(&each) {
			require.NoError(f.T, budgets.Delete(ctx, each.Name, metav1.DeleteOptions{}))
		}
	}
}

func (f fixture) submitSteadily(ctx context.Context, specs ...string) (acknowledged []submission) {
	for i := 0; pause(ctx, time.Second, 4*time.Second); i++ {
		name, asked := fmt.Sprint("w", i), time.Now()
		if made, err := f.TryApply(fmt.Sprintf("{kind: Workflow, metadata: {name: %s}, spec: %s}", name, specs[i%len(specs)])); err == nil {
			acknowledged = append(acknowledged, submission{name, string(made.Metadata.UID), asked, time.Now()})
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

func killAtRandom(ctx context.Context, t *testing.T, replicas []*harness.Server, databases *pair) map[string]int {
	kills := map[string]int{}
	victims := []string{"replica", "replica", "frozen replica", "postgres", "promotion", "lossy promotion", "apiserver"}
	// PostgreSQL's children must have noticed, or its next start refuses. A replica is at times gone for longer than its lease.
	stayDown := func() { pause(context.WithoutCancel(ctx), 2*time.Second, 9*time.Second) }
	for pause(ctx, 5*time.Second, 25*time.Second) {
		victim, replica := victims[rand.IntN(len(victims))], replicas[rand.IntN(len(replicas))]
		if len(kills) == 0 {
			victim = "lossy promotion" // However short the soak is.
		}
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
		case "postgres":
			databases.primary.stop(syscall.SIGQUIT)
			stayDown()
			databases.primary.start()
		case "promotion":
			databases.promote(0)
		case "lossy promotion":
			databases.promote(2*time.Second + rand.N(4*time.Second))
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
