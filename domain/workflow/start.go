package workflow

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// start makes the node that runs a routine: a Retry node, if a strategy wraps it and this is not yet an attempt.
func (d *decision) start(place events.Placement, routine *spec.Routine, given arguments) error {
	place.Template, place.Origin = routine.Name, routine.Origin
	n := d.draft(place)
	if n.call != nil && n.call.Inline != nil {
		n.Template, place.Template = "", ""
	}
	if n.depth >= MaxDepth {
		return fmt.Errorf("Maximum recursion depth exceeded: templates are nested %d deep", MaxDepth) //nolint:staticcheck // Argo's message.
	}
	if err := d.Program.CheckStart(routine); err != nil {
		return err
	}
	n.routine, n.StartedAt, n.Type = routine, d.now, nodeTypeOf(routine)
	if d.Program.RetryStrategy(routine) != nil && !n.IsAttempt() {
		n.Type = events.NodeRetry
	}
	if n.Type == events.NodePod || n.Type == events.NodeHTTP {
		n.Pod = &Pod{Pod: &history.Pod{Name: d.podName(n)}}
	}
	if err := d.bind(n, given); err != nil {
		return err
	}
	place.Hooked = len(d.hookNames(n)) > 0
	started := events.NodeStarted{
		Placement: place, Type: n.Type, Inputs: n.Inputs, Artifacts: n.InputArtifacts,
		Held: d.mustHold(n), Anchored: needsAnchor(routine),
	}
	if err := d.describe(n, given, &started); err != nil {
		return err
	}
	d.recordPlan(n, routine, &started)
	var foreseen foreseenPod
	if !started.Held {
		foreseen = d.foreseePod(n)
	}
	started.Globals = foreseen.globals
	d.Emit(started)
	n = d.Node(n.Name)
	d.warnOfTags(n, foreseen)
	d.noteDeclaredProgress(n)
	d.emitNodeMetrics(n, atStart)
	// Depth first, so that under spec.parallelism one branch finishes before the next opens.
	d.advance(n)
	return nil
}

// reject adds a node that could not start.
func (d *decision) reject(place events.Placement, err error) {
	place.Hooked = len(d.hookNames(d.draft(place))) > 0
	d.Emit(events.NodeRejected{Placement: place, Message: err.Error()})
}

// bind gives a drafted node its inputs, and sees that the repository is known if it will need that.
func (d *decision) bind(n *Node, given arguments) (err error) {
	if err := d.bindInputs(n, given.parameters); err != nil {
		return err
	}
	if n.routine, err = d.namedRoutine(n); err != nil {
		return err
	}
	if d.needsRepository(n.routine) {
		if err := d.awaitRepository(n.asker().owner); err != nil {
			return err
		}
	}
	return d.bindArtifacts(n, given.artifacts)
}

// namedRoutine substitutes the names in the routine of a node that has its inputs. A Retry node leaves that to each attempt.
func (s *State) namedRoutine(n *Node) (*spec.Routine, error) {
	if n.Type == events.NodeRetry {
		return n.routine, nil
	}
	return n.routine.Named(func() *expression.Scope { return s.nodeScope(n, n.StartedAt, "names") })
}

func nodeTypeOf(routine *spec.Routine) events.NodeType {
	switch {
	case routine.HTTP != nil:
		return events.NodeHTTP
	case routine.RunsPod():
		return events.NodePod
	case routine.Suspend != nil:
		return events.NodeSuspend
	case routine.DAG != nil:
		return events.NodeDAG
	}
	return events.NodeSteps
}

// describe fills in what is decided once, at the node's start.
func (d *decision) describe(n *Node, given arguments, started *events.NodeStarted) (err error) {
	if name := n.routine.Annotations[spec.AnnotationDisplayName]; name != "" {
		if started.DisplayName, err = d.nodeScope(n, d.now, "name").Render(name, expression.Lenient); err != nil {
			return err
		}
	}
	if n.IsAttempt() {
		started.Deadline = d.attemptDeadline(n)
	}
	switch n.Type {
	case events.NodeRetry:
		started.PerAttempt = perAttemptInputs(n.routine, given)
	case events.NodeDAG:
		started.Targets, err = d.dagTargets(n)
	case events.NodePod, events.NodeHTTP:
		err = d.describePod(n, started)
	case events.NodeSuspend:
		err = cmp.Or(d.describeSuspend(n, started), d.describeLimits(n, started))
	}
	return err
}

func (d *decision) dagTargets(n *Node) ([]string, error) {
	if n.routine.DAG.Target == "" {
		return nil, nil
	}
	text, err := d.nodeScope(n, d.now, "target").Render(n.routine.DAG.Target, expression.Strict)
	if err != nil {
		return nil, fmt.Errorf("dag.target: %w", err)
	}
	var targets []string
	for name := range strings.FieldsSeq(text) {
		if n.routine.Call(name) == nil {
			return nil, fmt.Errorf("dag.target: there is no task %q", expression.Abbreviate(name))
		}
		targets = append(targets, name)
	}
	return targets, nil
}

func (d *decision) describePod(n *Node, started *events.NodeStarted) error {
	started.Pod = n.Pod.Name
	if budget := d.Program.Spec.PodDisruptionBudget; budget != nil {
		started.Unguarded = !d.selects(budget.Selector, n)
	}
	if _, err := d.savingsOf(n); err != nil {
		return err
	}
	return d.describeLimits(n, started)
}

func (d *decision) describeLimits(n *Node, started *events.NodeStarted) error {
	limits, err := d.timeLimits(n)
	if n.Pod == nil {
		limits.Timeout, limits.Pending = cmp.Or(limits.Timeout, time.Duration(limits.ActiveSeconds)*time.Second), 0
	}
	after := func(limit time.Duration) time.Time {
		if limit == 0 {
			return time.Time{}
		}
		return d.now.Add(limit)
	}
	started.StartBy = after(limits.Pending)
	if at := after(limits.Timeout); !at.IsZero() && moment.Earliest(at, started.Deadline.At).Equal(at) {
		started.Deadline = events.Deadline{At: at, Message: fmt.Sprintf("timeout: the step exceeded its deadline of %s", limits.Timeout)}
	}
	return err
}

func (s *State) timeLimits(n *Node) (spec.TimeLimits, error) {
	declared := spec.Template{Timeout: n.routine.Timeout, PendingTimeout: n.routine.PendingTimeout, ActiveDeadlineSeconds: n.routine.ActiveDeadlineSeconds}
	if declared.Timeout == "" && declared.PendingTimeout == "" && declared.ActiveDeadlineSeconds == nil {
		return spec.TimeLimits{}, nil
	}
	rendered, err := expression.RenderFields(s.nodeScope(n, n.StartedAt, "limits"), declared, nil, expression.Strict)
	if err != nil {
		return spec.TimeLimits{}, err
	}
	limits, faults := rendered.TimeLimits(nil, false)
	return limits, faults.Err()
}
