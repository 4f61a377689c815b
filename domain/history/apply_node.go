package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
)

// applyToTree handles the events that add or finish a node, and passes on those that change one.
func (w *Workflow) applyToTree(event events.Event, at time.Time) error {
	name, part := events.FootprintIn(event)
	if n := w.Node(name); n != nil && n.Pod != nil {
		w.footprints.add(n.Pod, part)
	}
	w.Ledger.before(w, event)
	switch e := event.(type) {
	case events.NodeStarted:
		return w.Tree.start(e, w.Version, at)
	case events.NodeSkipped:
		return w.addFinished(e.Placement, events.Skipped, events.NodeEnd{Message: e.Message}, at)
	case events.NodeOmitted:
		return w.addFinished(e.Placement, events.Omitted, events.NodeEnd{Message: e.Message}, at)
	case events.NodeRejected:
		end := events.NodeEnd{Message: e.Message, Cause: events.CauseInvalid, Final: true}
		return w.addFinished(e.Placement, events.Error, end, at)
	case events.NodeSucceeded:
		return w.finishNode(events.Succeeded, e.NodeEnd, at)
	case events.NodeFailed:
		return w.finishNode(events.Failed, e.NodeEnd, at)
	case events.NodeErrored:
		return w.finishNode(events.Error, e.NodeEnd, at)
	}
	if name, isOfPod := nodeOfPodEvent(event); isOfPod {
		n := w.Node(name)
		if n == nil || n.Pod == nil {
			return fmt.Errorf("there is no node %q with a pod", name)
		}
		w.applyToPod(n, event)
	}
	if name, isOfNode := nodeOfEvent(event); isOfNode {
		n := w.Node(name)
		if n == nil {
			return noSuchNode(name)
		}
		return w.applyToNode(n, event)
	}
	return nil
}

func (w *Workflow) addFinished(place events.Placement, phase events.Phase, end events.NodeEnd, at time.Time) error {
	if _, err := w.add(place, events.NodeTypeSkipped, at); err != nil {
		return err
	}
	end.Node = place.Node
	return w.finishNode(phase, end, at)
}

func (w *Workflow) finishNode(phase events.Phase, end events.NodeEnd, at time.Time) error {
	n := w.Node(end.Node)
	if n == nil {
		return noSuchNode(end.Node)
	}
	culprits, err := w.find(end.Culprits)
	if err != nil {
		return err
	}
	w.itemsAhead -= n.itemsAhead()
	n.Phase, n.Message, n.Cause, n.Culprits, n.FinishedAt = phase, end.Message, end.Cause, culprits, at
	n.Outputs, n.ExitCode, n.Host = end.Outputs, end.ExitCode, cmp.Or(end.Host, n.Host)
	n.Held, n.Final, n.Usage = false, end.Final, end.Usage
	w.Usage = AddUsage(w.Usage, end.Usage)
	if n.Pod != nil && n.Pod.Upload != nil {
		n.Outputs = n.Pod.Upload.Outputs
	}
	if phase == events.Succeeded {
		w.setProgress(n, events.Progress{Done: n.Progress.Total, Total: n.Progress.Total})
	}
	w.exportGlobals(n.Outputs)
	if n.Type == events.NodeRetry && len(n.Children) > 0 {
		last := n.Children[len(n.Children)-1]
		n.Outputs, n.ExitCode, n.Host = last.Outputs, last.ExitCode, last.Host
	}
	return nil
}

// nodeOfEvent names the node of an event that applyToNode handles.
func nodeOfEvent(event events.Event) (name string, isOfNode bool) {
	switch e := event.(type) {
	case events.NodeAdmitted:
		return e.Node, true
	case events.OutputsSupplied:
		return e.Node, true
	case events.ProgressReported:
		return e.Node, true
	case events.LoopExpanded:
		return e.Node, true
	case events.RetryScheduled:
		return e.Node, true
	case events.BackoffElapsed:
		return e.Node, true
	case events.ContainerRunning:
		return e.Node, true
	case events.CacheRequested:
		return e.Node, true
	case events.CacheRead:
		return e.Node, true
	case events.NodeRevised:
		return e.Node, true
	}
	return "", false
}

func (t *Tree) applyToNode(n *Node, event events.Event) error {
	switch e := event.(type) {
	case events.NodeAdmitted:
		t.admit(n)
	case events.OutputsSupplied:
		n.Outputs.Parameters = slices.Concat(n.Outputs.Parameters, e.Parameters)
		n.Message = cmp.Or(e.Message, n.Message)
	case events.ProgressReported:
		t.setProgress(n, e.Progress)
	case events.LoopExpanded:
		step := n.StepNamed(e.Step)
		if step == nil {
			return fmt.Errorf("there is no step %q", e.Step)
		}
		step.expand(e.Items, e.Tags)
		t.itemsAhead += len(e.Items)
	case events.RetryScheduled:
		if e.Backoff != "" {
			n.Message = "Backoff for " + e.Backoff
		}
	case events.BackoffElapsed:
		n.Message = ""
	case events.ContainerRunning:
		n.Phase = events.Running
	case events.CacheRequested:
		n.Memo = &Memo{CacheKey: e.CacheKey, Since: e.Since}
	case events.CacheRead:
		if n.Memo == nil {
			return errors.New("the cache was not asked")
		}
		n.Memo.Answered, n.Memo.Hit = true, e.Hit
	case events.NodeRevised:
		n.DisplayName, n.Inputs, n.InputArtifacts = e.DisplayName, e.Inputs, e.Artifacts
		return n.aim(e.Targets)
	}
	return nil
}
