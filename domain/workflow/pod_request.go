package workflow

import (
	"errors"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
)

// podBuilder turns a node's template into a request for a pod.
type podBuilder struct {
	run       *facts
	journal   *journal
	control   *control
	scopes    *scopes
	lookups   *lookups
	objects   *objectSet
	artifacts *artifacts

	podTexts podTexts
}

func (pb *podBuilder) prepare(n *Node, settings pod.Settings, now time.Time) (Action, error) {
	request, err := pb.request(n, now)
	if err != nil {
		return nil, err
	}
	action, err := pb.place(n, request, settings)
	if needed, mustAsk := errors.AsType[*pod.EntrypointNeededError](err); mustAsk {
		return ReadEntrypoint{Query: needed.Query, Optional: needed.Optional}, nil
	}
	return action, err
}

// place gives a step a worker if it can share one, and otherwise a pod of its own.
func (pb *podBuilder) place(n *Node, request pod.Request, settings pod.Settings) (Action, error) {
	if pb.mayShare(n, settings) {
		shared, err := pod.Share(request, settings)
		if err != nil {
			return nil, err
		}
		if shared != nil {
			return AwaitWorker{requestFor(n.Pod, shared)}, nil
		}
	}
	built, err := pod.Build(request, settings)
	return CreatePod{built}, err
}

func (pb *podBuilder) mayShare(n *Node, settings pod.Settings) bool {
	return n.Pod.Unshared == "" && n.routine != nil && pod.MayShare(n.routine.Template, pb.run.Program.Spec.PodMetadata, settings)
}

// request substitutes the node's template as of the node's start, so that a restart builds the same pod.
func (pb *podBuilder) request(n *Node, now time.Time) (pod.Request, error) {
	// Volumes may be named by what the steps before made, at any level.
	scope := pb.scopes.ofNode(n, n.StartedAt, "pod")
	volumeScope := pb.scopes.ofNode(n, n.StartedAt, "volumes")
	for inner := n; inner.call != nil; inner = inner.call.owner {
		volumeScope.Sources = append(volumeScope.Sources, pb.scopes.callsOf(inner.call.owner, inner.call))
	}
	template, options := *n.routine.Template, pb.run.Program.Spec.WorkflowPodOptions
	template.Inputs, template.PodSpecPatch, options.PodSpecPatch = spec.Parameters{}, "", ""
	template.Metrics, template.Memoize, template.Synchronization = nil, nil, nil
	template.Volumes, options.Volumes = nil, nil
	var errs [7]error
	template, errs[0] = renderLeniently(scope, template, nil)
	options, errs[1] = renderLeniently(scope, options, field.NewPath("spec"))
	template.Volumes, errs[2] = renderLeniently(volumeScope, n.routine.Volumes, field.NewPath("volumes"))
	options.Volumes, errs[3] = renderLeniently(volumeScope, pb.run.Program.Spec.Volumes, field.NewPath("spec", "volumes"))
	template.PodSpecPatch, options.PodSpecPatch = n.routine.PodSpecPatch, pb.run.Program.Spec.PodSpecPatch

	options.Volumes = append(options.Volumes, pod.ClaimVolumes(pb.run.LiveVolumes())...)

	request := pod.Request{
		Owner: pb.run.Owner(), Name: n.Pod.Name, NodeName: n.Name, NodeID: n.ID,
		Workflow: options, Template: &template, Scope: scope,
		CaptureResult: n.capturesResult(), AvoidHosts: pb.hostsToAvoid(n), Entrypoints: pb.lookups.entrypoints,
		Deadline:    moment.Earliest(n.deadline.At, pb.control.deadlineOver(n)),
		Fingerprint: n.fingerprint(), Unshared: n.Pod.Unshared,
		Guarded: pb.run.Program.Spec.PodDisruptionBudget != nil || len(pb.run.Program.Spec.VolumeClaimTemplates) > 0,
	}
	request.TraceVariables = pb.run.traceVariables(n)
	pb.addPlugins(n, &request)
	if b := n.Boundary; b != nil {
		request.Enclosing, errs[4] = renderLeniently(pb.scopes.enclosing(n), b.routine.Scheduling, nil)
	}
	request.ActiveSeconds, errs[5] = pb.activeSeconds(n, now)
	errs[6] = pb.addArtifacts(n, &request)
	if anchor := pb.objects.anchor(); needsAnchor(n.routine) {
		request.Anchor = pod.AnchorReference(pb.run.Owner(), pb.objects.find(anchor.target()).uid)
	}
	return request, errors.Join(errs[:]...)
}

func (pb *podBuilder) addArtifacts(n *Node, request *pod.Request) error {
	plan, err := pb.artifacts.savingsOf(n)
	if err != nil {
		return err
	}
	request.Inputs, request.Outputs, request.Logs = n.InputArtifacts, plan.outputs, plan.logs
	if len(plan.inOrder) > 0 {
		if archive, err := pb.artifacts.archiveOf(n); err == nil { // Outputs that each name their whole location need none.
			request.Archive = archive
		}
	}
	request.Source, err = pb.artifacts.dataSource(n, request.Template.Data)
	return err
}

// activeSeconds is the template's own limit, or what is left of a deadline around it.
func (pb *podBuilder) activeSeconds(n *Node, now time.Time) (int64, error) {
	limits, err := pb.timeLimits(n)
	seconds := int64(limits.ActiveSeconds)
	if deadline := moment.Earliest(n.deadline.At, pb.control.deadlineOver(n)); !deadline.IsZero() {
		// The kubelet counts whole seconds from the pod's start. Two more let Wakeline's own timer go first.
		if left := int64(max(0, deadline.Sub(now).Seconds())) + 2; seconds == 0 || left < seconds {
			seconds = left
		}
	}
	return min(seconds, math.MaxInt32), err
}

// retryRules reads a Retry node's strategy, once an attempt has failed.
func (pb *podBuilder) retryRules(n *Node, scope *expression.Scope) (spec.RetryRules, error) {
	path := field.NewPath("retryStrategy")
	strategy, err := renderLeniently(scope, pb.run.Program.RetryStrategy(n.routine), path)
	if err != nil {
		return spec.RetryRules{}, err
	}
	rules, faults := strategy.Rules(path, false)
	return rules, faults.Err()
}

// attemptRules are the rules that a later attempt runs under. Scheduling it has shown that they can be read.
func (pb *podBuilder) attemptRules(attempt *Node) spec.RetryRules {
	if !attempt.IsAttempt() || attempt.Position == 0 {
		return spec.RetryRules{}
	}
	rules, _ := pb.retryRules(attempt, pb.scopes.ofNode(attempt, attempt.StartedAt, "retry"))
	return rules
}

// hostsToAvoid are the machines on which the earlier attempts failed, of this node or of one around it.
func (pb *podBuilder) hostsToAvoid(n *Node) (hosts []string) {
	var collect func(*Node)
	collect = func(n *Node) {
		if n.Pod != nil && n.Host != "" && n.Phase.Unsuccessful() && !slices.Contains(hosts, n.Host) {
			hosts = append(hosts, n.Host)
		}
		for _, child := range n.Children {
			collect(child)
		}
	}
	for ; n != nil; n = n.Parent {
		if pb.attemptRules(n).AvoidFailedHosts {
			for _, earlier := range n.Parent.Children[:n.Position] {
				collect(earlier)
			}
		}
	}
	return hosts
}

func (pb *podBuilder) timeLimits(n *Node) (spec.TimeLimits, error) {
	declared := spec.Template{
		Timeout: n.routine.Timeout, PendingTimeout: n.routine.PendingTimeout,
		ActiveDeadlineSeconds: n.routine.ActiveDeadlineSeconds,
	}
	if declared.Timeout == "" && declared.PendingTimeout == "" && declared.ActiveDeadlineSeconds == nil {
		return spec.TimeLimits{}, nil
	}
	rendered, err := renderStrictly(pb.scopes.ofNode(n, n.StartedAt, "limits"), declared, nil)
	if err != nil {
		return spec.TimeLimits{}, err
	}
	limits, faults := rendered.TimeLimits(nil, false)
	return limits, faults.Err()
}
