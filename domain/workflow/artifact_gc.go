package workflow

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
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

// gcOf lays an artifact's own settings over the workflow's. Its strategy is empty for never.
func (s *State) gcOf(own *spec.ArtifactGC) spec.WorkflowArtifactGC {
	gc := *cmp.Or(s.Program.Spec.ArtifactGC, &spec.WorkflowArtifactGC{})
	if own != nil {
		gc.Strategy, gc.ServiceAccountName = cmp.Or(own.Strategy, gc.Strategy), cmp.Or(own.ServiceAccountName, gc.ServiceAccountName)
		gc.PodMetadata.Labels = spec.Union(gc.PodMetadata.Labels, own.PodMetadata.Labels)
		gc.PodMetadata.Annotations = spec.Union(gc.PodMetadata.Annotations, own.PodMetadata.Annotations)
	}
	if gc.Strategy == spec.Never {
		gc.Strategy = ""
	}
	return gc
}

func (c *collectable) ownGC() *spec.ArtifactGC {
	return cmp.Or(c.node.routine.Outputs.FindArtifact(c.artifact.Name), &spec.Artifact{}).ArtifactGC
}

// Collecting reports whether a pod is deleting artifacts.
func (s *State) Collecting() bool { return s.collection.running != nil }

func (s *State) applyCollection(event events.Event, at time.Time) {
	c := &s.collection
	switch e := event.(type) {
	case events.ArtifactGCStarted:
		c.running, c.since, c.retryAt, c.polledAt, c.pods = &e, at, time.Time{}, time.Time{}, c.pods+1
		c.batch = nil
		for _, ref := range s.Collected() {
			c.byName[ref].attempted = true
			c.batch = append(c.batch, c.byName[ref])
		}
	case events.ArtifactsDeleted:
		s.endCollector(at, true)
		c.failures = 0
	case events.ArtifactGCFailed:
		s.endCollector(at, e.RetryAt.IsZero())
		c.failures, c.retryAt = c.failures+1, e.RetryAt
		if e.RetryAt.IsZero() {
			c.failures = 0
		}
	}
}

func (s *State) endCollector(at time.Time, settled bool) {
	c := &s.collection
	for _, output := range c.batch {
		output.settled = settled
	}
	p := &Pod{Pod: &history.Pod{Name: c.running.Pod}}
	s.pods[p.Name], c.running = p, nil
	s.scheduleDeletion(p, at, at)
}

func (d *decision) collectArtifacts() {
	c := &d.collection
	if c.running != nil && moment.Reached(c.since.Add(collectorTimeout), d.now) {
		d.collectorFailed(fmt.Sprintf("pod %s did not end within %s", c.running.Pod, collectorTimeout))
	}
	if !d.Finished() || c.running != nil || c.retryAt.After(d.now) {
		return
	}
	var started events.ArtifactGCStarted
	var first *collectable
	for _, output := range c.outputs {
		if output.settled || (d.Live && output.artifact.GC != spec.OnWorkflowCompletion) {
			continue
		}
		if first == nil {
			first = output
			started.Pod, started.Strategy = fmt.Sprintf("%s-artgc-%s-%d", d.Stream.Name, d.Stream.UID[:5], c.pods), output.artifact.GC
		} else if !reflect.DeepEqual(output.ownGC(), first.ownGC()) {
			continue // It needs another pod.
		}
		started.Collects = append(started.Collects, output.ref())
		if len(started.Collects) == artifactsPerCollector {
			break
		}
	}
	if first != nil {
		d.Emit(started)
	}
}

func (d *decision) collectorSeen(seen pod.Observation) {
	switch d.collection.polledAt = d.now; seen.End.Phase {
	case "":
	case events.Succeeded:
		d.Emit(events.ArtifactsDeleted{Pod: seen.Name})
	default:
		d.collectorFailed(seen.End.Message)
	}
}

func (d *decision) collectorFailed(reason string) {
	c := &d.collection
	failed := events.ArtifactGCFailed{Pod: c.running.Pod, Reason: reason}
	if !d.gcOf(nil).ForceFinalizerRemoval && c.failures+1 < maxCollectorFailures {
		failed.RetryAt = d.now.Add(min(time.Hour, time.Minute<<min(c.failures, 6)))
	}
	d.Emit(failed)
}

// nextLook is when the collector is asked for, or the next one started.
func (c *collection) nextLook() time.Time {
	if c.running != nil {
		return c.polledAt.Add(Beat)
	}
	return c.retryAt
}

func (s *State) prepareCollector(settings pod.Settings) (Action, error) {
	c, scope := &s.collection, s.workflowScope(s.collection.since)
	request := pod.CollectRequest{Owner: s.Owner(), Name: c.running.Pod, Scope: scope}
	for _, output := range c.batch {
		request.Artifacts = append(request.Artifacts, output.artifact)
	}
	gc, options := s.gcOf(c.batch[0].ownGC()), s.Program.Spec.WorkflowPodOptions
	options.PodSpecPatch, options.Volumes = "", nil
	var errs [3]error
	request.GC.ArtifactGC, errs[0] = expression.RenderFields(scope, gc.ArtifactGC, field.NewPath("artifactGC"), expression.Lenient)
	request.Workflow, errs[1] = expression.RenderFields(scope, options, field.NewPath("spec"), expression.Lenient)
	request.GC.PodSpecPatch = gc.PodSpecPatch
	var built CreatePod
	built.Pod, errs[2] = pod.Collector(request, settings)
	return built, cmp.Or(errs[:]...)
}
