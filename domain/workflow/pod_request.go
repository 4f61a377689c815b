package workflow

import (
	"errors"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
)

func (s *State) preparePod(n *Node, settings pod.Settings, now time.Time) (Action, error) {
	request, err := s.podRequest(n, now)
	if err != nil {
		return nil, err
	}
	built, err := pod.Build(request, settings)
	if needed, mustAsk := errors.AsType[*pod.EntrypointNeededError](err); mustAsk {
		return ReadEntrypoint{Query: needed.Query, Optional: needed.Optional}, nil
	}
	return CreatePod{built}, err
}

// podRequest substitutes the node's template as of the node's start, so that a restart builds the same pod.
func (s *State) podRequest(n *Node, now time.Time) (pod.Request, error) {
	// Volumes may be named by what the steps before made, at any level.
	scope := s.nodeScope(n, n.StartedAt, "pod")
	volumeScope := s.nodeScope(n, n.StartedAt, "volumes")
	for inner := n; inner.call != nil; inner = inner.call.owner {
		volumeScope.Sources = append(volumeScope.Sources, s.callsOf(inner.call.owner, inner.call))
	}
	template, options := *n.routine.Template, s.Program.Spec.WorkflowPodOptions
	template.Inputs, template.PodSpecPatch, options.PodSpecPatch = spec.Parameters{}, "", ""
	template.Metrics, template.Memoize, template.Synchronization = nil, nil, nil
	template.Volumes, options.Volumes = nil, nil
	var errs [7]error
	template, errs[0] = expression.RenderFields(scope, template, nil, expression.Lenient)
	options, errs[1] = expression.RenderFields(scope, options, field.NewPath("spec"), expression.Lenient)
	template.Volumes, errs[2] = expression.RenderFields(volumeScope, n.routine.Volumes, field.NewPath("volumes"), expression.Lenient)
	options.Volumes, errs[3] = expression.RenderFields(volumeScope, s.Program.Spec.Volumes, field.NewPath("spec", "volumes"), expression.Lenient)
	template.PodSpecPatch, options.PodSpecPatch = n.routine.PodSpecPatch, s.Program.Spec.PodSpecPatch

	options.Volumes = append(options.Volumes, pod.ClaimVolumes(s.LiveVolumes())...)

	request := pod.Request{
		Owner: s.Owner(), Name: n.Pod.Name, NodeName: n.Name, NodeID: n.ID,
		Workflow: options, Template: &template, Scope: scope,
		CaptureResult: n.capturesResult(), AvoidHosts: s.hostsToAvoid(n), Entrypoints: s.lookups.entrypoints,
		Deadline: moment.Earliest(n.deadline.At, s.deadlineOver(n)),
	}
	if b := n.Boundary; b != nil {
		request.Enclosing, errs[4] = expression.RenderFields(s.enclosingScope(n), b.routine.Scheduling, nil, expression.Lenient)
	}
	request.ActiveSeconds, errs[5] = s.activeSeconds(n, now)
	errs[6] = s.addArtifacts(n, &request)
	if anchor := s.anchor(); needsAnchor(n.routine) {
		request.Anchor = pod.AnchorReference(s.Owner(), s.object(anchor.target()).uid)
	}
	return request, errors.Join(errs[:]...)
}

func (s *State) addArtifacts(n *Node, request *pod.Request) error {
	plan, err := s.savingsOf(n)
	if err != nil {
		return err
	}
	request.Inputs, request.Outputs, request.Logs = n.InputArtifacts, plan.outputs, plan.logs
	if len(plan.inOrder) > 0 {
		if archive, err := s.archiveOf(n); err == nil { // Outputs that each name their whole location need none.
			request.Archive = archive
		}
	}
	request.Source, err = s.dataSource(n, request.Template.Data)
	return err
}

// activeSeconds is the template's own limit, or what is left of a deadline around it.
func (s *State) activeSeconds(n *Node, now time.Time) (int64, error) {
	limits, err := s.timeLimits(n)
	seconds := int64(limits.ActiveSeconds)
	if deadline := moment.Earliest(n.deadline.At, s.deadlineOver(n)); !deadline.IsZero() {
		// The kubelet counts whole seconds from the pod's start. Two more let Wakeline's own timer go first.
		if left := int64(max(0, deadline.Sub(now).Seconds())) + 2; seconds == 0 || left < seconds {
			seconds = left
		}
	}
	return min(seconds, math.MaxInt32), err
}
