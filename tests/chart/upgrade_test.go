//go:build cluster

package chart

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const (
	header = "apiVersion: argoproj.io/v1alpha1, kind: %s, metadata: {name: %s, %s}"
	quick  = "entrypoint: main, templates: [{name: main, container: {image: 'busybox:1', command: ['true']}}]"
	// held has a step that waits for /tmp/go. Its output is too large for a termination message, and so goes over TLS.
	held = `entrypoint: main, templates: [
  {name: main, steps: [[{name: hold, template: hold}], [{name: check, template: check}]]},
  {name: hold, outputs: {parameters: [{name: lines, valueFrom: {path: /tmp/lines}}]},
   container: {image: 'busybox:1', command: [sh, -c, 'until [ -e /tmp/go ]; do sleep 1; done; seq 20000 >/tmp/lines']}},
  {name: check, container: {image: 'busybox:1', command: ['true']}}]`
	period = 15 * time.Second
)

// load is the work that goes on through an upgrade, half of it by REST and half by kubectl.
type load struct {
	*harness.Server
	in namespace
	// steps is how many pods each workflow must have had, by its name.
	steps map[string]int
}

var ways = []string{"rest", "kubectl"}

// manifestOf labels an object with the instance, which the bridge needs if the cluster's CRDs are Argo's.
func manifestOf(kind events.Kind, name, metadata, body string) string {
	metadata += "labels: {workflows.argoproj.io/controller-instanceid: chart}"
	return fmt.Sprintf("{"+header+", spec: {%s}}", kind, name, metadata, body)
}

func (l load) create(way string, kind events.Kind, name, metadata, body string) {
	manifest := manifestOf(kind, name, metadata, body)
	if way == "rest" {
		l.Apply(manifest)
	} else {
		l.in.apply("%s", manifest)
	}
}

func (l load) submit(way, name, body string, steps int) {
	l.create(way, events.KindWorkflow, name, "", body)
	l.steps[name] = steps
}

func (l load) until(kind events.Kind, name string, done func(harness.History) bool) harness.History {
	harness.Eventually(l.T, name+" is taken in", func() bool {
		_, err := l.Get(l.T.Context(), kind, name)
		return err == nil
	})
	return l.Until(kind, name, done)
}

// start gives the pods of the steps that are held.
func (l load) start() (pods []string) {
	for _, way := range ways {
		l.submit(way, "held-"+way, held, 2)
		l.create(way, events.KindCron, way, "annotations: {wakeline.io/catch-up: 'true'}, ",
			fmt.Sprintf("schedules: ['@every %s'], successfulJobsHistoryLimit: 100, workflowSpec: {%s}", period, quick))
	}
	for _, way := range ways {
		history := l.until(events.KindWorkflow, "held-"+way, harness.Has[events.PodRunning](1))
		pods = append(pods, harness.Of[events.PodCreated](history)[0].Pod)
		l.until(events.KindCron, way, harness.Has[events.CronTickFired](1))
	}
	return pods
}

// submitUntil fails at the first request that is refused or gets no answer.
func (l load) submitUntil(done func() bool) {
	for i := 0; !done(); i++ {
		l.submit(ways[i%2], fmt.Sprint("during-", i), quick, 1)
		for range 20 {
			_, err := l.List(l.T.Context(), events.KindCron, nil)
			require.NoError(l.T, err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// submitThroughRefusalsUntil repeats what a replica that is fenced off refuses. That stored nothing, so no name is taken.
func (l load) submitThroughRefusalsUntil(done func() bool) {
	for i := 0; !done(); i++ {
		l.submit("kubectl", fmt.Sprint("fencing-kubectl-", i), quick, 1)
		name := fmt.Sprint("fencing-rest-", i)
		harness.Eventually(l.T, name+" is accepted", func() bool {
			_, err := l.TryApply(manifestOf(events.KindWorkflow, name, "", quick))
			return err == nil
		})
		l.steps[name] = 1
		time.Sleep(4 * time.Second)
	}
}

// haveGone gives the test of whether all these replicas have been replaced, which fails if that takes too long.
func (r release) haveGone(old []string) func() bool {
	giveUpAt := time.Now().Add(harness.Patience)
	return func() bool {
		require.True(r.t, time.Now().Before(giveUpAt), "the old replicas are still there")
		return !slices.ContainsFunc(r.replicas(), func(pod string) bool { return slices.Contains(old, pod) })
	}
}

// stopCron waits for one more tick, and checks that none was left out or fired twice.
func (l load) stopCron(name string) {
	soFar := len(harness.Of[events.CronTickFired](l.Until(events.KindCron, name, harness.Has[events.CronTickFired](1))))
	l.Until(events.KindCron, name, harness.Has[events.CronTickFired](soFar+1))
	l.in.kubectl("patch", "cronworkflows.argoproj.io", name, "--type", "merge", "--patch", `{"spec": {"suspend": true}}`)
	history := l.Until(events.KindCron, name, func(history harness.History) bool {
		return len(history.Names("CronSuspended", "CronUpdated")) > 0
	})
	var times []time.Time
	for _, tick := range harness.Of[events.CronTickFired](history) {
		times, l.steps[tick.Run.Name] = append(times, tick.ScheduledTime), 1
	}
	slices.SortFunc(times, time.Time.Compare)
	for i := range times[1:] {
		assert.Equal(l.T, period, times[i+1].Sub(times[i]), "the ticks of %s: %v", name, times)
	}
}

func (l load) assertEachRanOnce() {
	for name, steps := range l.steps {
		history := l.until(events.KindWorkflow, name, harness.Finished)
		ends := []string{"WorkflowSubmitted", "WorkflowSucceeded"}
		assert.Equal(l.T, ends, history.Names(ends...), "%s: %s", name, l.Status(name).Message)
		assert.Len(l.T, harness.Of[events.PodCreated](history), steps, name)
		assert.Len(l.T, l.in.names("pods", spec.LabelWorkflow+"="+name), steps, name)
	}
	stored, err := l.List(l.T.Context(), events.KindWorkflow, url.Values{})
	require.NoError(l.T, err)
	assert.Len(l.T, stored.Items, len(l.steps))
	harness.Eventually(l.T, "kubectl shows that all have succeeded", func() bool {
		return len(l.in.names("workflows.argoproj.io", "workflows.argoproj.io/phase=Succeeded")) == len(l.steps)
	})
}

func TestAnUpgradeLosesAndRepeatsNothing(t *testing.T) {
	r, work := newRelease(t), newNamespace(t, "baseline")
	r.provideVolume("data-wakeline-postgres-0")
	values := fmt.Sprintf(`{namespaces: [%s], bridge: {enabled: true}, instanceID: chart,
  postgres: {bundled: {enabled: true, image: "chart-postgres:%s"}}}`, work.name, r.name)
	released := release{r.namespace, filepath.Join(harness.Release(t), "source/deploy/helm/wakeline")}
	released.deploy(values, "--set", "image.tag=release")
	assert.False(t, r.may("get", "secrets", "--namespace", r.name))
	assert.False(t, r.may("list", "pods", "--all-namespaces"))
	l := load{r.user("admin", work, "wakeline-tls"), work, map[string]int{}}
	heldPods, before := l.start(), r.replicas()
	require.Len(t, before, 2)
	authority, password := r.secret("wakeline-tls", "ca.crt"), r.secret("wakeline-postgres", "password")

	run(t, values, r.upgradeCommand()...)
	l.submitThroughRefusalsUntil(r.haveGone(before))

	// Between builds that know format levels, no request fails.
	before = r.replicas()
	run(t, values, r.upgradeCommand("--set", "settings.retention=90d")...)
	l.submitUntil(r.haveGone(before))
	assert.Len(t, r.replicas(), 2)
	assert.True(t, authority == r.secret("wakeline-tls", "ca.crt"), "the authority is kept")
	assert.True(t, password == r.secret("wakeline-postgres", "password"), "the password is kept")

	for _, pod := range heldPods {
		work.kubectl("exec", pod, "--container", "main", "--", "touch", "/tmp/go")
	}
	for _, way := range ways {
		l.stopCron(way)
	}
	l.assertEachRanOnce()
	for _, way := range ways {
		assert.Contains(t, jsonOf(t, harness.Node(t, l.Status("held-"+way), "hold").Outputs), `19999\n20000`)
	}
	t.Logf("%d workflows ran once each", len(l.steps))
}
