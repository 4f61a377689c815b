package workflow

import (
	"fmt"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// runner starts nodes, and gives each its turn by its type. Templates nest, so it and the types that run steps, attempts
// and hooks call each other.
type runner struct {
	run       *facts
	journal   *journal
	control   *control
	lookups   *lookups
	metrics   *metrics
	locks     *lockRequests
	cache     *cache
	marks     *marks
	tree      *tree
	throttle  *throttle
	binder    *binder
	outputs   *outputRules
	finisher  *finisher
	builder   *podBuilder
	podRules  *podRules
	planner   *planner
	sequencer *sequencer
	retrier   *retrier
	hooks     *hooks
}

// start makes the node that runs a routine: a Retry node, if a strategy wraps it and this is not yet an attempt.
func (rn *runner) start(place events.Placement, routine *spec.Routine, given arguments) error {
	place.Template, place.Origin = routine.Name, routine.Origin
	n := rn.tree.draft(place)
	if n.call != nil && n.call.Inline != nil {
		n.Template, place.Template = "", ""
	}
	if n.depth >= MaxDepth {
		//nolint:staticcheck // Argo's message.
		return fmt.Errorf("Maximum recursion depth exceeded: templates are nested %d deep", MaxDepth)
	}
	if err := rn.run.Program.CheckStart(routine); err != nil {
		return err
	}
	n.routine, n.StartedAt, n.Type = routine, rn.journal.now, nodeTypeOf(routine)
	if rn.run.Program.RetryStrategy(routine) != nil && !n.IsAttempt() {
		n.Type = events.NodeRetry
	}
	if n.Type == events.NodePod || n.Type == events.NodeHTTP || n.Type == events.NodePlugin {
		n.Pod = &Pod{Pod: &history.Pod{Name: rn.tree.podName(n)}}
	}
	if err := rn.binder.bind(n, given); err != nil {
		return err
	}
	if err := rn.lookups.awaitPlugins(n); err != nil {
		return err
	}
	place.Hooked = len(rn.hooks.names(n)) > 0
	started := events.NodeStarted{
		Placement: place, Type: n.Type, Inputs: n.Inputs, Artifacts: n.InputArtifacts,
		Held: rn.cache.mustHold(n) || rn.marks.has(n), Anchored: needsAnchor(routine),
	}
	if err := rn.planner.describe(n, given, &started); err != nil {
		return err
	}
	rn.planner.recordPlan(n, routine, &started)
	var foreseen foreseenPod
	if !started.Held {
		foreseen = rn.builder.foresee(n)
	}
	started.Globals = foreseen.globals
	rn.journal.Emit(started)
	n = rn.run.Node(n.Name)
	rn.builder.warnOfTags(n, foreseen)
	rn.builder.warnOfPlugins(n)
	rn.outputs.noteDeclaredProgress(n)
	rn.metrics.emitOfNode(n, atStart)
	// Depth first, so that under spec.parallelism one branch finishes before the next opens.
	rn.advance(n)
	return nil
}

// reject adds a node that could not start.
func (rn *runner) reject(place events.Placement, err error) {
	place.Hooked = len(rn.hooks.names(rn.tree.draft(place))) > 0
	rn.journal.Emit(events.NodeRejected{Placement: place, Message: err.Error()})
}

// advance moves one node as far as it can go. It does no harm if nothing has changed.
func (rn *runner) advance(n *Node) {
	if rn.tree.isInsideHeld(n) {
		return
	}
	if n.awaitsHooks {
		rn.hooks.advance(n)
	}
	if n.Held {
		rn.advanceHeld(n)
	}
	if n.Finished() || n.Held {
		return
	}
	switch n.Type {
	case events.NodePod, events.NodeHTTP, events.NodePlugin:
		rn.podRules.advance(n)
	case events.NodeSuspend:
		rn.advanceSuspend(n)
	case events.NodeRetry:
		rn.retrier.advance(n)
	case events.NodeSteps:
		rn.sequencer.advanceSteps(n)
	case events.NodeDAG:
		rn.sequencer.advanceDAG(n)
	case events.NodeTaskGroup:
		rn.sequencer.advanceTaskGroup(n)
	}
}

func (rn *runner) advanceSuspend(n *Node) {
	switch {
	case rn.control.cutOff(n).given():
		outputs, _ := rn.outputs.ofSuspend(n, nil) // A failure has those that there are.
		end := rn.control.cutOff(n).endOf(n)
		end.Outputs = outputs
		rn.finisher.end(events.Failed, end)
	case moment.Reached(n.suspension.resumeAt, rn.journal.now):
		if outputs, err := rn.outputs.ofSuspend(n, nil); err != nil {
			rn.finisher.end(events.Error, events.NodeEnd{
				Node: n.Name, Message: err.Error(), Cause: events.CauseOutputs, Outputs: outputs,
			})
		} else {
			rn.finisher.end(events.Succeeded, events.NodeEnd{Node: n.Name, Outputs: outputs})
		}
	}
}

func nodeTypeOf(routine *spec.Routine) events.NodeType {
	switch {
	case routine.HTTP != nil:
		return events.NodeHTTP
	case routine.SendsRequest():
		return events.NodePlugin
	case routine.RunsPod():
		return events.NodePod
	case routine.Suspend != nil:
		return events.NodeSuspend
	case routine.DAG != nil:
		return events.NodeDAG
	}
	return events.NodeSteps
}
