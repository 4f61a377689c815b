package history

import (
	"fmt"
	"time"

	"github.com/wakeline/wakeline/events"
)

// nodeOfPodEvent names the node of an event that applyToPod handles.
func nodeOfPodEvent(event events.Event) (name string, isOfPod bool) {
	switch e := event.(type) {
	case events.PodCreated:
		return e.Node, true
	case events.PodWaiting:
		return e.Node, true
	case events.PodRunning:
		return e.Node, true
	case events.DaemonReady:
		return e.Node, true
	case events.PodTerminating:
		return e.Node, true
	case events.PodReplaced:
		return e.Node, true
	case events.OutputsUndelivered:
		return e.Node, true
	case events.OutputsReceived:
		return e.Node, true
	case events.WorkerRequested:
		return e.Node, true
	case events.WorkerAssigned:
		return e.Node, true
	case events.WorkerDeclined:
		return e.Node, true
	}
	return "", false
}

func (t *Tree) applyToPod(n *Node, event events.Event) {
	p := n.Pod
	switch e := event.(type) {
	case events.PodCreated:
		p.UID, p.Pool, n.Message = e.UID, events.Pool{}, ""
	case events.WorkerRequested:
		p.Pool, n.Message = e.Pool, ""
	case events.WorkerAssigned:
		p.UID, p.Worker, n.Host, n.Message = e.UID, e.Worker, e.Host, ""
	case events.WorkerDeclined:
		p.UID, p.Worker, p.LostAt, n.Phase, n.Host, n.Message = "", "", time.Time{}, events.Pending, "", ""
		p.Pool = events.Pool{}
		if e.OwnPod {
			p.Unshared = e.Reason
		}
	case events.PodWaiting:
		n.Message = e.Reason
	case events.PodRunning:
		n.Phase, n.Message, n.Host = events.Running, "", e.Host
	case events.DaemonReady:
		// Under a retryStrategy the step is the Retry node: another attempt takes over its address.
		step := n
		if n.IsAttempt() {
			step = n.Parent
		}
		n.Address, step.Address, step.Daemoned = e.Address, e.Address, step.Step != nil
	case events.PodTerminating:
		p.LostAt, n.Message = e.LostAt, e.Reason
	case events.PodReplaced:
		t.givePod(n, &Pod{Name: e.Pod, Replacements: p.Replacements + 1, node: n})
		n.Message = ""
	case events.OutputsUndelivered:
		p.undelivered, n.Message = true, e.Message()
	case events.OutputsReceived:
		if p.undelivered && p.LostAt.IsZero() {
			n.Message = ""
		}
		p.Upload, p.undelivered = &e, false
	}
}

// applyToPodByName passes over a pod that is no node's, as artifactGC's is.
func (t *Tree) applyToPodByName(event events.Event) {
	switch e := event.(type) {
	case events.PodDeleted:
		if p := t.pods[e.Pod]; p != nil {
			p.Deleted = true
		}
	case events.LogSaved:
		if p := t.pods[e.Pod]; p != nil {
			p.LogSaved, p.LogProblem = true, e.Problem
			t.footprints.add(p, events.Footprint{ImageIDs: e.ImageIDs})
		}
	case events.PodCleanupScheduled:
		if p := t.pods[e.Pod]; p != nil && e.LogProblem != "" {
			p.LogProblem = e.LogProblem
		}
	case events.EffectFailed:
		if p := t.pods[e.Target]; p != nil && e.Effect == events.EffectCreatePod {
			p.node.Message = e.Error
		}
	}
}

// collection is what artifactGC's latest pod was to delete, and whether it follows one that failed.
type collection struct {
	outputs []events.OutputRef
	isRetry bool
}

// Collector is a pod of artifactGC.
type Collector struct {
	Pod     string
	Outputs []events.OutputRef
	Ended   bool
}

// StrategyOf gives the strategy that deletes an output, or "".
func (w *Workflow) StrategyOf(output events.OutputRef) string {
	for _, artifact := range w.pods[output.Pod].node.Outputs.Artifacts {
		if artifact.Name == output.Name {
			return artifact.GC
		}
	}
	return ""
}

// Collected names the artifacts that artifactGC's pod is deleting.
func (w *Workflow) Collected() []events.OutputRef { return w.collection.outputs }

func (w *Workflow) applyCollection(event events.Event) error {
	switch e := event.(type) {
	case events.ArtifactGCStarted:
		for _, output := range e.Collects {
			if w.pods[output.Pod] == nil {
				return fmt.Errorf("there is no pod %q", output.Pod)
			}
		}
		w.collection.outputs = e.Collects
		w.Collectors = append(w.Collectors, Collector{Pod: e.Pod, Outputs: e.Collects})
	case events.ArtifactsDeleted:
		for _, output := range w.collection.outputs {
			n := w.pods[output.Pod].node
			n.DeletedArtifacts = append(n.DeletedArtifacts, output.Name)
		}
		if w.collection.isRetry {
			w.CollectionProblem = ""
		}
		w.collection = collection{}
		w.endCollector()
	case events.ArtifactGCFailed:
		w.CollectionProblem, w.collection = e.Reason, collection{isRetry: !e.RetryAt.IsZero()}
		w.endCollector()
	}
	return nil
}

func (w *Workflow) endCollector() {
	if count := len(w.Collectors); count > 0 {
		w.Collectors[count-1].Ended = true
	}
}
