// Package pod turns a template and its arguments into a corev1.Pod, and a pod's status into an
// outcome. It builds objects and leaves creating them to the caller.
package pod

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Wakeline's own labels. Names are reused, so an object belongs to the workflow whose UID it carries.
const (
	LabelWorkflowUID  = "wakeline.io/workflow-uid"
	LabelInstallation = "wakeline.io/installation"
	// LabelShard lets each replica watch its own pods alone.
	LabelShard = "wakeline.io/shard"
)

// LabelInstanceID is Argo's way of telling whose an object is, where several controllers share a cluster.
const LabelInstanceID = "workflows.argoproj.io/controller-instanceid"

// Owner is the workflow that an object belongs to.
type Owner struct {
	Namespace, Name, UID string
}

// Owns reports whether the object is the workflow's.
func (o Owner) Owns(object metav1.Object) bool { return object.GetLabels()[LabelWorkflowUID] == o.UID }

func (o Owner) labels(installation string) map[string]string {
	return map[string]string{
		spec.LabelWorkflow: o.Name,
		LabelWorkflowUID:   o.UID,
		LabelInstallation:  installation,
		LabelShard:         strconv.Itoa(events.ShardOf(o.UID)),
	}
}

// Ref names one object of a workflow. UID is empty if it was never recorded.
type Ref struct {
	Owner     Owner
	Name, UID string
}

// Matches reports whether the object is the one that is meant, not another of the same name.
func (r Ref) Matches(object metav1.Object) bool {
	return r.Owner.Owns(object) && (r.UID == "" || r.UID == string(object.GetUID()))
}

// RefOf names an object that carries Wakeline's labels.
func RefOf(object metav1.Object) Ref {
	labels := object.GetLabels()
	owner := Owner{Namespace: object.GetNamespace(), Name: labels[spec.LabelWorkflow], UID: labels[LabelWorkflowUID]}
	return Ref{Owner: owner, Name: object.GetName(), UID: string(object.GetUID())}
}
