package workflow

import (
	"fmt"
	"maps"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// lifecycle starts the workflow and gives it its outcome.
type lifecycle struct {
	run      *facts
	journal  *journal
	halt     *halt
	control  *control
	scopes   *scopes
	lookups  *lookups
	cleanup  *cleanup
	objects  *objectSet
	metrics  *metrics
	locks    *lockRequests
	tree     *tree
	throttle *throttle
	binder   *binder
	runner   *runner
	reviser  *reviser
}

// begin starts the workflow and then its root, as soon as what they read is known and it is their turn.
func (lc *lifecycle) begin() {
	if lc.run.StartedAt.IsZero() && !lc.control.windingDown() {
		lc.control.abortUnlessWaiting(lc.startWorkflow())
	}
	if lc.run.Phase == events.Running && !lc.control.windingDown() {
		lc.control.abortUnlessWaiting(lc.reviser.reviseOutdated())
	}
	if len(lc.run.Nodes) > 0 || lc.run.Phase != events.Running {
		return
	}
	lc.control.enforceDeadline()
	if !lc.control.windingDown() && !lc.control.isPaused() {
		lc.control.abortUnlessWaiting(lc.startRoot())
	}
}

func (lc *lifecycle) startWorkflow() error {
	if err := checkApprovalsCanHold(lc.run); err != nil {
		return err
	}
	parameters, err := lc.binder.resolveGlobals()
	if err != nil {
		return err
	}
	own := expression.Variables{}
	for _, parameter := range parameters {
		own["workflow.parameters."+parameter.Name] = expression.Constant(textOf(parameter))
	}
	scope, started := lc.scopes.ofWorkflow(lc.journal.now, own.Source), events.WorkflowStarted{Parameters: parameters}
	started.Labels, err = lc.computedLabels(scope)
	if err != nil {
		return err
	}
	claims, err := lc.objects.claimTemplates(scope)
	for _, claim := range claims {
		volume := events.Volume{Name: claim.Name, Claim: pod.ClaimName(lc.run.Owner(), claim.Name)}
		started.Volumes = append(started.Volumes, volume)
	}
	if err == nil {
		err = lc.lookups.awaitNamedRepository()
	}
	if err == nil {
		err = lc.locks.awaitOwn(scope)
	}
	if err != nil {
		return err
	}
	started.Deadline = deadlineAfter(lc.journal.now, lc.control.seconds)
	started.Annotations = lc.computedAnnotations(scope)
	lc.journal.Emit(started)
	lc.metrics.emitOfWorkflow(atStart)
	return nil
}

func (lc *lifecycle) startRoot() error {
	routine, given, err := lc.binder.resolveEntrypoint()
	if err != nil {
		return err
	}
	return lc.runner.start(lc.tree.place(lc.run.Stream.Name, nil, ""), routine, given)
}

func (lc *lifecycle) isReadyToEnd() bool {
	neverStarts := len(lc.run.Nodes) == 0 && lc.control.windingDown()
	return (!lc.run.hasWorkLeft() || neverStarts) && !lc.control.isPaused() && lc.throttle.mayMove()
}

// conclude gives the workflow its outcome, which never waits for clean-up.
func (lc *lifecycle) conclude() {
	if !lc.isReadyToEnd() {
		return
	}
	phase, end := lc.control.verdict()
	end.ExpiresAt = lc.cleanup.expiry(phase)
	switch phase {
	case events.Succeeded:
		lc.journal.Emit(events.WorkflowSucceeded{WorkflowEnd: end})
	case events.Failed:
		lc.journal.Emit(events.WorkflowFailed{WorkflowEnd: end})
	default:
		lc.journal.Emit(events.WorkflowErrored{WorkflowEnd: end})
	}
	for _, own := range lc.locks.own {
		lc.locks.release(own)
	}
	lc.metrics.emitOfWorkflow(atEnd)
	lc.cleanup.collectWorkflowPods()
}

// computedLabels are those of workflowMetadata that need the workflow's parameters.
func (lc *lifecycle) computedLabels(scope *expression.Scope) (map[string]string, error) {
	declared := lc.run.Program.Spec.WorkflowMetadata
	if declared == nil {
		return nil, nil
	}
	labels, err := renderStrictly(scope, declared.Labels, nil)
	if err != nil {
		return nil, fmt.Errorf("spec.workflowMetadata.labels%w", err)
	}
	labels = spec.Union(labels)
	for _, key := range slices.Sorted(maps.Keys(declared.LabelsFrom)) {
		labels[key], err = evaluateToText(declared.LabelsFrom[key].Expression, scope)
		if err != nil {
			return nil, fmt.Errorf("spec.workflowMetadata.labelsFrom[%s]: %w", key, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...)
		if len(faults) > 0 {
			return nil, fmt.Errorf("spec.workflowMetadata: label %s=%q: %s",
				expression.Abbreviate(key), expression.Abbreviate(labels[key]), faults[0])
		}
	}
	maps.DeleteFunc(labels, func(key, value string) bool {
		earlier, has := lc.run.Manifest.Metadata.Labels[key]
		return has && earlier == value
	})
	return settable(labels), nil
}

// computedAnnotations are those of workflowMetadata that have tags. They are only shown, so one that cannot be worked
// out, or that an object could not hold, stays as it is written.
func (lc *lifecycle) computedAnnotations(scope *expression.Scope) map[string]string {
	declared := lc.run.Program.Spec.WorkflowMetadata
	if declared == nil {
		return nil
	}
	computed := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(declared.Annotations)) {
		value, err := scope.Render(declared.Annotations[key], expression.Lenient)
		if err == nil && value != declared.Annotations[key] {
			computed[key] = value
		}
	}
	tooLarge := apivalidation.ValidateAnnotationsSize(spec.Union(lc.run.Manifest.Metadata.Annotations, computed)) != nil
	if len(computed) == 0 || tooLarge {
		return nil
	}
	return computed
}

func (lc *lifecycle) whileHalted() {
	lc.cleanup.expire()
	if !lc.run.Live && !lc.halt.abandoned {
		lc.journal.Emit(events.WorkflowAbandoned{})
	}
}
