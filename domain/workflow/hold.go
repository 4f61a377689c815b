package workflow

import (
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
)

// A held node is in the tree, and Pending, and has started nothing. It takes its locks, then looks in its
// cache, and is admitted only if that has no outputs for it.

func (s *State) mustHold(n *Node) bool {
	return !n.IsAttempt() && (n.routine.Synchronization != nil || n.routine.Memoize != nil || s.reusableFor(n) != nil)
}

func (d *decision) advanceHeld(n *Node) {
	reused := d.reusableFor(n)
	switch cut := d.cutOff(n); {
	case cut.given() && len(n.Children) > 0:
		d.Emit(events.NodeAdmitted{Node: n.Name}) // A retry has reopened it, and it winds down as any other.
	case cut.given():
		d.fail(n, cut)
	case reused != nil && len(n.Children) == 0:
		d.end(events.Succeeded, events.NodeEnd{Node: n.Name, Message: "original pod: " + reused.ID, Outputs: reused.Outputs, ExitCode: reused.ExitCode})
	default:
		d.admit(n)
	}
}

func (d *decision) admit(n *Node) {
	err := d.awaitLocks(n)
	if err == nil {
		err = d.awaitCache(n)
	}
	switch {
	case isWaiting(err):
	case err != nil && len(n.Children) > 0:
		d.abort("%s: %v", n.Name, err)
	case err != nil:
		d.end(events.Error, events.NodeEnd{Node: n.Name, Message: err.Error(), Cause: events.CauseInvalid, Final: true})
	case d.mayStartIn(n):
		foreseen := d.foreseePod(n)
		d.Emit(events.NodeAdmitted{Node: n.Name, Globals: foreseen.globals})
		d.warnOfTags(n, foreseen)
	}
}

// open lets a node run: at its start, or at its admission.
func (s *State) open(n *Node, at time.Time) {
	if n.plannedPod != nil {
		// pendingTimeout is the pod's, and does not count the wait for a lock.
		if p := n.plannedPod; !p.startBy.IsZero() {
			p.startBy = p.startBy.Add(at.Sub(n.StartedAt))
		}
		s.addPod(n.plannedPod)
		n.plannedPod = nil
	}
	if n.suspension != nil && n.suspension.length != nil {
		n.suspension.resumeAt = at.Add(*n.suspension.length).Truncate(time.Microsecond)
	}
	s.touchUnfinished(n)
}

func (s *State) touchUnfinished(n *Node) {
	if !n.isOver() {
		s.touch(n)
		for _, child := range n.Children {
			s.touchUnfinished(child)
		}
	}
}

// isInsideHeld can only be true after a retry, which reopens a template and what it contains together.
func (s *State) isInsideHeld(n *Node) bool {
	for outer := n.Parent; len(s.EarlierRuns) > 0 && outer != nil; outer = outer.Parent {
		if outer.Held {
			return true
		}
	}
	return false
}

// path names a node in a way that holds in another run. It is empty inside a hook.
func (n *Node) path() string {
	switch {
	case n.Owner != nil:
		return ""
	case n.Parent == nil:
		return "."
	}
	outer := n.Parent.path()
	if outer == "" || n.IsAttempt() {
		return outer
	}
	return outer + strings.TrimPrefix(n.PlainName(), n.Parent.Name)
}

// Results are the pods' that a memoized resubmission can take over. One with an artifact that this
// workflow deletes is not among them.
func (s *State) Results(changesParameters bool) (results []events.Result) {
	s.resolve()
	for _, n := range s.Nodes {
		ranPod := n.routine != nil && n.routine.RunsPod() && !n.routine.IsDaemon() && !n.IsAttempt()
		if ranPod && n.Phase == events.Succeeded && n.path() != "" && !hasCollectable(n.Outputs) {
			result := events.Result{Path: n.path(), ID: n.ID, Inputs: n.Inputs, Outputs: n.Outputs, ExitCode: n.ExitCode}
			if changesParameters {
				result.Artifacts = n.InputArtifacts
			}
			results = append(results, result)
		}
	}
	return results
}

// reusableFor passes over a result that was made from other inputs, and all of them once the workflow is retried.
func (s *State) reusableFor(n *Node) *events.Result {
	if len(s.reusable) == 0 || !n.routine.RunsPod() {
		return nil
	}
	result := s.reusable[n.path()]
	if result == nil || !maps.Equal(byName(result.Inputs), byName(n.Inputs)) {
		return nil
	}
	if len(result.Artifacts) > 0 && !reflect.DeepEqual(events.Tree(result.Artifacts), events.Tree(n.InputArtifacts)) {
		return nil
	}
	return result
}
