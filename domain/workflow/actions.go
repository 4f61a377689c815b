package workflow

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

// Action is an effect with all that is needed to perform it. It shares nothing that the State will change, and can be
// performed twice without harm.
type Action interface{ isAction() }

// The actions, with what each hands back in EffectDone.
type (
	// CreatePod gives PodSeen.
	CreatePod struct{ Pod *corev1.Pod }
	// AwaitWorker stands in for CreatePod if the step can share a pod. It only gives its Request.
	AwaitWorker struct{ Request RequestWorker }
	// ReadEntrypoint comes before CreatePod where needed, and gives ImageRead. If it is Optional, so does a failure.
	ReadEntrypoint struct {
		Query    pod.ImageQuery
		Optional bool
	}
	// StopPod gives PodSignalled. The pod is kept, for its exit code and its logs, unless Delete is set.
	StopPod struct {
		Pod    pod.Ref
		Delete bool
		// DeleteUnstarted is for a pod that is not known to have started, which no kubelet might ever end.
		DeleteUnstarted bool
	}
	// LabelPod gives the fact PodLabelled.
	LabelPod struct{ Pod pod.Ref }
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

func (CreatePod) isAction()      {}
func (AwaitWorker) isAction()    {}
func (ReadEntrypoint) isAction() {}
func (StopPod) isAction()        {}
func (SaveLog) isAction()        {}
func (LabelPod) isAction()       {}
func (DeletePod) isAction()      {}
func (CheckPods) isAction()      {}
func (ApplyBudget) isAction()    {}
func (DeleteBudget) isAction()   {}
func (ReadConfigMap) isAction()  {}
func (ReadTemplate) isAction()   {}
func (ReadRepository) isAction() {}
func (ReadCache) isAction()      {}
func (CreateObject) isAction()   {}
func (DeleteObject) isAction()   {}
func (RemoveObjects) isAction()  {}
