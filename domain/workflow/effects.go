package workflow

import (
	"errors"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Effect is a task with all that is needed to do it. It shares nothing that the State will change.
// Each can be done twice without harm.
type Effect interface{ isEffect() }

// The effects, with what each hands back in TaskDone.
type (
	// CreatePod gives PodSeen.
	CreatePod struct{ Pod *corev1.Pod }
	// ReadEntrypoint comes before CreatePod where needed, and gives the fact EntrypointRead.
	ReadEntrypoint struct{ Query pod.ImageQuery }
	// StopPod gives PodSignalled. A pod that has started is kept, for its logs, unless Delete is set.
	StopPod struct {
		Pod    pod.Ref
		Delete bool
	}
	// DeletePod gives the fact PodDeleted.
	DeletePod struct {
		Pod   pod.Ref
		Force bool
	}
	// ApplyBudget gives BudgetApplied.
	ApplyBudget struct{ Budget *policyv1.PodDisruptionBudget }
	// DeleteBudget gives the fact PDBDeleted.
	DeleteBudget struct{ Budget pod.Ref }
	// ReadConfigMap gives the fact that its Answer makes.
	ReadConfigMap struct {
		Namespace string
		Question  events.ConfigMapQuestion
	}
	// ReadTemplate gives the fact TemplateRead.
	ReadTemplate struct {
		Namespace string
		Origin    events.Origin
	}
	// ReadCache gives CacheFound.
	ReadCache struct {
		Namespace, Node string
		Key             events.CacheKey
	}
	// CreateObject gives the fact ObjectCreated.
	CreateObject struct {
		Kind   pod.ObjectKind
		Object metav1.Object
	}
	// DeleteObject gives the fact ObjectDeleted.
	DeleteObject struct{ Object pod.ObjectRef }
	// RemoveObjects deletes whatever carries the owner's label, and gives the fact ObjectsRemoved.
	RemoveObjects struct{ Owner pod.Owner }
)

func (CreatePod) isEffect()      {}
func (ReadEntrypoint) isEffect() {}
func (StopPod) isEffect()        {}
func (DeletePod) isEffect()      {}
func (CheckPods) isEffect()      {}
func (ApplyBudget) isEffect()    {}
func (DeleteBudget) isEffect()   {}
func (ReadConfigMap) isEffect()  {}
func (ReadTemplate) isEffect()   {}
func (RemoveObjects) isEffect()  {}
func (ReadRepository) isEffect() {}
func (ReadCache) isEffect()      {}
func (CreateObject) isEffect()   {}
func (DeleteObject) isEffect()   {}

// Prepare turns an owed task into its effect. An error is the manifest's: a permanent, final failure of the task.
func (s *State) Prepare(task Task, settings pod.Settings, now time.Time) (Effect, error) {
	switch p := s.pods[task.Target]; task.Kind {
	case TaskCreatePod:
		return s.preparePod(p.node, settings, now)
	case TaskStopPod:
		neverRan := p.node.Phase == events.Pending || (p.node.Phase.Unsuccessful() && p.node.ExitCode == nil)
		return StopPod{Pod: s.refOf(p), Delete: neverRan || (!s.Live && s.logBytes == 0)}, nil
	case TaskDeletePod:
		return DeletePod{Pod: s.refOf(p), Force: p.force}, nil
	case TaskSaveLog:
		return s.prepareSaveLog(task, now), nil
	case TaskCheckPods:
		return s.prepareCheck(now), nil
	case TaskApplyBudget:
		declared, err := s.declaredBudget()
		return ApplyBudget{pod.Budget(s.Owner(), settings.Installation, declared, s.budget.minAvailable)}, err
	case TaskDeleteBudget:
		return DeleteBudget{pod.Ref{Owner: s.Owner(), Name: s.Stream.Name}}, nil
	case TaskReadConfigMap:
		return ReadConfigMap{s.Stream.Namespace, s.lookups.questions[task].configMap}, nil
	case TaskReadTemplate:
		return ReadTemplate{s.Stream.Namespace, s.lookups.questions[task].template}, nil
	case TaskReadRepository:
		return s.prepareRepository()
	case TaskReadCache:
		n := s.lookups.questions[task].waiters[0]
		return ReadCache{s.Stream.Namespace, n.Name, n.Memo.CacheKey}, nil
	case TaskCreateObject:
		wanted, err := s.prepareObject(s.object(task.Target), settings.Installation)
		return CreateObject{s.object(task.Target).kind, wanted}, err
	case TaskDeleteObject:
		o := s.object(task.Target)
		return DeleteObject{pod.ObjectRef{Kind: o.kind, Ref: pod.Ref{Owner: s.Owner(), Name: o.name}}}, nil
	case TaskCollectArtifacts:
		return s.prepareCollector(settings)
	}
	return RemoveObjects{s.Owner()}, nil
}

func (s *State) preparePod(n *Node, settings pod.Settings, now time.Time) (Effect, error) {
	request, err := s.podRequest(n, now)
	if err != nil {
		return nil, err
	}
	built, err := pod.Build(request, settings)
	if needed, mustAsk := errors.AsType[*pod.EntrypointNeededError](err); mustAsk {
		return ReadEntrypoint{needed.Query}, nil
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

	options.Volumes = append(options.Volumes, s.ClaimVolumes()...)

	request := pod.Request{
		Owner: s.Owner(), Name: n.Pod.Name, NodeName: n.Name, NodeID: n.ID,
		Workflow: options, Template: &template, Scope: scope,
		CaptureResult: n.capturesResult(), AvoidHosts: s.hostsToAvoid(n), Entrypoints: s.lookups.entrypoints,
	}
	if b := n.Boundary; b != nil {
		request.Enclosing, errs[4] = expression.RenderFields(s.nodeScope(b, b.StartedAt, "scheduling"), b.routine.Scheduling, nil, expression.Lenient)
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
