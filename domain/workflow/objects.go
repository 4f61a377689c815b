package workflow

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// object is a volume claim or the anchor. From when it is wanted it may exist, so its deletion is owed in the end.
type object struct {
	kind pod.ObjectKind
	name string
	// volume is what a claim is mounted by.
	volume  string
	uid     string
	deleted bool
	// superseded is set on a claim whose template a retry's parameters have given another name.
	superseded bool
}

func (o *object) target() string { return string(o.kind) + "/" + o.name }

func (o *object) isAwaited() bool { return o.uid == "" && !o.superseded }

func (s *State) object(target string) *object {
	if at := slices.IndexFunc(s.objects, func(o *object) bool { return o.target() == target }); at >= 0 {
		return s.objects[at]
	}
	return nil
}

func (s *State) want(wanted object) {
	if s.object(wanted.target()) == nil {
		s.objects = append(s.objects, &wanted)
	}
}

func (s *State) anchor() object { return object{kind: pod.KindAnchor, name: pod.AnchorName(s.Owner())} }

func needsAnchor(routine *spec.Routine) bool {
	return routine.Resource != nil && routine.Resource.SetOwnerReference
}

func (s *State) applyObject(event events.Event) {
	switch e := event.(type) {
	case events.WorkflowStarted:
		for _, volume := range s.Volumes {
			s.want(object{kind: pod.KindClaim, name: volume.Claim, volume: volume.Name})
		}
		for _, o := range s.objects {
			isWanted := slices.ContainsFunc(s.Volumes, func(volume history.Volume) bool { return volume.Claim == o.name })
			o.superseded = o.kind == pod.KindClaim && !isWanted
		}
	case events.ObjectCreated:
		s.object(e.Kind + "/" + e.Name).uid = e.UID
	case events.ObjectDeleted:
		s.object(e.Kind + "/" + e.Name).deleted = true
	}
}

func (s *State) owesCreation(o *object) bool {
	return o != nil && o.isAwaited() && s.Phase == events.Running && !s.windDown.final
}

func (s *State) owesDeletion(o *object) bool {
	if o == nil || o.deleted || !s.Finished() {
		return false
	}
	gc := s.Program.Spec.VolumeClaimGC
	collected := s.Phase == events.Succeeded || (gc != nil && gc.Strategy == spec.OnWorkflowCompletion)
	return !s.Live || (o.kind == pod.KindClaim && collected)
}

// awaitedObject holds pods back until what they refer to exists.
func (s *State) awaitedObject() *object {
	if at := slices.IndexFunc(s.objects, (*object).isAwaited); at >= 0 {
		return s.objects[at]
	}
	return nil
}

func (s *State) claimTemplates(scope *expression.Scope) ([]corev1.PersistentVolumeClaim, error) {
	return expression.RenderFields(scope, s.Program.Spec.VolumeClaimTemplates, field.NewPath("spec", "volumeClaimTemplates"), expression.Strict)
}

func (s *State) prepareObject(o *object, installation string) (metav1.Object, error) {
	if o.kind == pod.KindAnchor {
		return pod.Anchor(s.Owner(), installation), nil
	}
	templates, err := s.claimTemplates(s.workflowScope(s.StartedAt))
	if at := slices.IndexFunc(templates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == o.volume }); at >= 0 {
		return pod.Claim(s.Owner(), installation, templates[at]), err
	}
	return nil, fmt.Errorf("no template gives the name %q any longer", o.volume)
}
