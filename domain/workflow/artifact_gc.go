package workflow

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	artifactsPerCollector = 200
	// collectorTimeout ends the wait for a pod that is never scheduled.
	collectorTimeout = 30 * time.Minute
	// Failures are retried after a minute, doubling to an hour, for about a day.
	maxCollectorFailures = 30
)

// collection deletes artifacts after the workflow's end, by one pod at a time. Deleting twice does no harm, so
// that pod is simply created until it is seen to have ended.
type collection struct {
	run       *facts
	journal   *journal
	scopes    *scopes
	cleanup   *cleanup
	artifacts *artifacts

	outputs []*collectable
	byName  map[events.OutputRef]*collectable
	running *events.ArtifactGCStarted
	// batch is what the running pod deletes.
	batch []*collectable
	pods  int

	since, retryAt time.Time
	failures       int
	// polledAt is known to this process alone.
	polledAt time.Time
}

type collectable struct {
	node     *Node
	artifact events.Artifact
	// attempted says that it may be gone, and settled that nothing more will be tried.
	attempted, settled bool
}

func (c *collectable) ref() events.OutputRef {
	return events.OutputRef{Pod: c.node.Pod.Name, Name: c.artifact.Name}
}

func (c *collection) add(output *collectable) {
	if c.byName == nil {
		c.byName = map[events.OutputRef]*collectable{}
	}
	c.outputs, c.byName[output.ref()] = append(c.outputs, output), output
}

func isCollectable(artifact events.Artifact) bool { return artifact.GC != "" }

func hasCollectable(outputs events.Outputs) bool {
	return slices.ContainsFunc(outputs.Artifacts, isCollectable)
}

func (c *collectable) ownGC() *spec.ArtifactGC {
	return cmp.Or(c.node.routine.Outputs.FindArtifact(c.artifact.Name), &spec.Artifact{}).ArtifactGC
}

func (c *collection) isRunning() bool { return c.running != nil }

func (c *collection) apply(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.ArtifactGCStarted:
		c.running, c.since, c.retryAt, c.polledAt, c.pods = &e, at, time.Time{}, time.Time{}, c.pods+1
		c.batch = nil
		for _, ref := range c.run.Collected() {
			c.byName[ref].attempted = true
			c.batch = append(c.batch, c.byName[ref])
		}
	case events.WorkflowRetried:
		c.retryAt = time.Time{}
	case events.ArtifactsDeleted:
		c.endCollector(at, true)
		c.failures = 0
	case events.ArtifactGCFailed:
		c.endCollector(at, e.RetryAt.IsZero())
		c.failures, c.retryAt = c.failures+1, e.RetryAt
		if e.RetryAt.IsZero() {
			c.failures = 0
		}
	}
}

func (c *collection) endCollector(at time.Time, settled bool) {
	for _, output := range c.batch {
		output.settled = settled
	}
	c.cleanup.deleteCollector(c.running.Pod, at)
	c.running = nil
}

func (c *collection) collect() {
	if c.running != nil && moment.Reached(c.since.Add(collectorTimeout), c.journal.now) {
		c.collectorFailed(fmt.Sprintf("pod %s did not end within %s", c.running.Pod, collectorTimeout))
	}
	if !c.run.Finished() || c.running != nil || c.retryAt.After(c.journal.now) {
		return
	}
	var started events.ArtifactGCStarted
	var first *collectable
	for _, output := range c.outputs {
		if output.settled || (c.run.Live && output.artifact.GC != spec.OnWorkflowCompletion) {
			continue
		}
		if first == nil {
			first = output
			started.Pod = fmt.Sprintf("%s-artgc-%s-%d", c.run.Stream.Name, c.run.Stream.UID[:5], c.pods)
			started.Strategy = output.artifact.GC
		} else if !reflect.DeepEqual(output.ownGC(), first.ownGC()) {
			continue // It needs another pod.
		}
		started.Collects = append(started.Collects, output.ref())
		if len(started.Collects) == artifactsPerCollector {
			break
		}
	}
	if first != nil {
		c.journal.Emit(started)
	}
}

func (c *collection) collectorSeen(seen pod.Observation) {
	c.polledAt = c.journal.now
	switch seen.End.Phase {
	case "":
	case events.Succeeded:
		c.journal.Emit(events.ArtifactsDeleted{Pod: seen.Name})
	default:
		c.collectorFailed(seen.End.Message)
	}
}

func (c *collection) collectorFailed(reason string) {
	failed := events.ArtifactGCFailed{Pod: c.running.Pod, Reason: reason}
	if !c.artifacts.gcOf(nil).ForceFinalizerRemoval && c.failures+1 < maxCollectorFailures {
		failed.RetryAt = c.journal.now.Add(min(time.Hour, time.Minute<<min(c.failures, 6)))
	}
	c.journal.Emit(failed)
}

// nextPoll is when the collector is asked for, or the next one started.
func (c *collection) nextPoll() time.Time {
	if c.running != nil {
		return c.polledAt.Add(Beat)
	}
	return c.retryAt
}

func (c *collection) prepare(settings pod.Settings) (Action, error) {
	scope := c.scopes.ofWorkflow(c.since)
	request := pod.CollectRequest{Owner: c.run.Owner(), Name: c.running.Pod, Scope: scope}
	for _, output := range c.batch {
		request.Artifacts = append(request.Artifacts, output.artifact)
	}
	gc, options := c.artifacts.gcOf(c.batch[0].ownGC()), c.run.Program.Spec.WorkflowPodOptions
	options.PodSpecPatch, options.Volumes = "", nil
	var err error
	request.GC.ArtifactGC, err = renderLeniently(scope, gc.ArtifactGC, field.NewPath("artifactGC"))
	if err != nil {
		return nil, err
	}
	request.Workflow, err = renderLeniently(scope, options, field.NewPath("spec"))
	if err != nil {
		return nil, err
	}
	request.GC.PodSpecPatch = gc.PodSpecPatch
	built, err := pod.Collector(request, settings)
	return CreatePod{built}, err
}
