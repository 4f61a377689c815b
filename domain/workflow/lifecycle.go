package workflow

import (
	"cmp"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Submit opens the stream. It is the first input, and comes once.
type Submit struct {
	Actor string                   `json:"actor,omitzero"`
	Event events.WorkflowSubmitted `json:"-"`
}

func (i Submit) decide(d *decision) {
	d.EmitAs(i.Actor, i.Event)
	d.checkedAt = d.now
	if strategy := d.Manifest.Spec.Shutdown; strategy != "" {
		Shutdown{Actor: i.Actor, Strategy: strategy}.decide(d)
	}
}

// Shutdown stops or terminates the workflow. It does nothing to one that has finished.
type Shutdown struct {
	Actor    string `json:"actor,omitzero"`
	Strategy string `json:"strategy,omitzero"`
	Message  string `json:"message,omitzero"`
}

func (i Shutdown) decide(d *decision) {
	switch {
	case d.Finished():
	case d.Halted != "":
		d.EmitAs(i.Actor, events.WorkflowAbandoned{})
	case d.Shutdown != i.Strategy && d.Shutdown != spec.ShutdownTerminate:
		d.EmitAs(i.Actor, events.ShutdownRequested{
			Strategy: i.Strategy, Message: cmp.Or(i.Message, fmt.Sprintf("Stopped with strategy '%s'", i.Strategy)),
		})
	}
}

// Delete takes the workflow off the live listing, and stops it if it is running.
type Delete struct {
	Actor string `json:"actor,omitzero"`
	// OnlyFinished spares one that has been retried since the caller looked.
	OnlyFinished bool `json:"onlyFinished,omitzero"`
}

func (i Delete) decide(d *decision) {
	if d.Live && (d.Finished() || !i.OnlyFinished) {
		d.EmitAs(i.Actor, events.WorkflowDeleted{})
	}
}

func (d *decision) abort(format string, args ...any) {
	if !d.windDown.final && !d.Finished() {
		d.Emit(events.WorkflowAborted{Message: fmt.Sprintf(format, args...)})
	}
}

// enforceDeadline reports whether it has begun to wind the workflow down.
func (d *decision) enforceDeadline() bool {
	exceeded := !d.windingDown() && moment.Reached(d.deadline, d.now)
	if exceeded {
		d.Emit(events.DeadlineExceeded{Message: "Step exceeded its deadline"})
	}
	return exceeded
}

// begin starts the workflow and then its root, as soon as what they read is known and it is their turn.
func (d *decision) begin() {
	if d.StartedAt.IsZero() && !d.windingDown() {
		d.abortUnlessWaiting(d.startWorkflow())
	}
	if d.Phase == events.Running && !d.windingDown() {
		d.abortUnlessWaiting(d.reviseOutdated())
	}
	if len(d.Nodes) == 0 && d.Phase == events.Running && !d.windingDown() && !d.enforceDeadline() && !d.isPaused() {
		d.abortUnlessWaiting(d.startRoot())
	}
}

func (d *decision) startWorkflow() error {
	parameters, err := d.resolveGlobals()
	if err != nil {
		return err
	}
	own := expression.Variables{}
	for _, parameter := range parameters {
		own["workflow.parameters."+parameter.Name] = expression.Constant(textOf(parameter))
	}
	scope, started := d.workflowScope(d.now, own.Source), events.WorkflowStarted{Parameters: parameters}
	if started.Labels, err = d.computedLabels(scope); err != nil {
		return err
	}
	claims, err := d.claimTemplates(scope)
	for _, claim := range claims {
		volume := events.Volume{Name: claim.Name, Claim: pod.ClaimName(d.Owner(), claim.Name)}
		started.Volumes = append(started.Volumes, volume)
	}
	if err == nil {
		err = d.awaitNamedRepository()
	}
	if err == nil {
		err = d.awaitOwnLocks(scope)
	}
	if err != nil {
		return err
	}
	if seconds := d.Program.Spec.ActiveDeadlineSeconds; seconds != nil {
		started.Deadline = d.now.Add(time.Duration(*seconds) * time.Second)
	}
	d.Emit(started)
	d.emitWorkflowMetrics(atStart)
	return nil
}

func (d *decision) abortUnlessWaiting(err error) {
	if err != nil && !isWaiting(err) {
		d.abort("%v", err)
	}
}

func (d *decision) startRoot() error {
	routine, given, err := d.resolveEntrypoint()
	if err != nil {
		return err
	}
	return d.start(d.place(d.Stream.Name, nil, ""), routine, given)
}

func (d *decision) resolveEntrypoint() (*spec.Routine, arguments, error) {
	entrypoint, err := d.workflowScope(d.now).Render(d.Program.Spec.Entrypoint, expression.Strict)
	if err != nil {
		return nil, arguments{}, fmt.Errorf("spec.entrypoint: %w", err)
	}
	routine, err := d.Program.Routine(events.Origin{}, entrypoint)
	if err != nil {
		return nil, arguments{}, fmt.Errorf("spec.entrypoint: %w", err)
	}
	given, err := d.workflowArguments(routine, nil)
	return routine, given, err
}

// outcome is the root's, unless a wind-down cut that short or came before it began.
func (s *State) outcome() (events.Phase, events.WorkflowEnd) {
	if len(s.Nodes) > 0 {
		if root := s.Nodes[0]; !s.windingDown() || root.Phase == events.Succeeded || root.FinishedAt.Before(s.windDown.since) {
			return root.Phase, blame(root)
		}
	}
	return s.windDown.phase, events.WorkflowEnd{Message: s.windDown.message, Cause: s.windDown.cause}
}

func (s *State) isReadyToEnd() bool {
	neverStarts := len(s.Nodes) == 0 && s.windingDown()
	return (!s.hasWorkLeft() || neverStarts) && !s.isPaused() && s.mayMove()
}

// verdict is the outcome once the root's hooks have run. An exit handler can spoil a success, and never rescues a
// failure. Other hooks need only have started.
func (s *State) verdict() (events.Phase, events.WorkflowEnd) {
	phase, end := s.outcome()
	if phase != events.Succeeded {
		return phase, end
	}
	for _, hook := range s.Nodes[0].Hooks {
		if hook.Phase.Unsuccessful() && (hook.Hook == spec.ExitHook || hook.Type == events.NodeTypeSkipped) {
			phase, end = hook.Phase, blame(hook)
		}
	}
	return phase, end
}

// conclude gives the workflow its outcome, which never waits for clean-up.
func (d *decision) conclude() {
	if !d.isReadyToEnd() {
		return
	}
	phase, end := d.verdict()
	end.ExpiresAt = d.expiry(phase)
	switch phase {
	case events.Succeeded:
		d.Emit(events.WorkflowSucceeded{WorkflowEnd: end})
	case events.Failed:
		d.Emit(events.WorkflowFailed{WorkflowEnd: end})
	default:
		d.Emit(events.WorkflowErrored{WorkflowEnd: end})
	}
	for _, own := range d.claims.own {
		d.releaseClaim(own)
	}
	d.emitWorkflowMetrics(atEnd)
	d.collectWorkflowPods()
}
