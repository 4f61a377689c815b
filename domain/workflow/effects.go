package workflow

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// Effect is a task with all that is needed to do it. It shares nothing that the State will change.
// Each can be done twice without harm.
type Effect interface{ isEffect() }

// The effects, with what each hands back in TaskDone.
type (
	// CreatePod gives PodSeen.
	CreatePod struct{ Pod *corev1.Pod }
	// ReadEntrypoint comes before CreatePod where needed, and gives ImageRead. If it is Optional, so does a failure.
	ReadEntrypoint struct {
		Query    pod.ImageQuery
		Optional bool
	}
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
