package workflow

import (
	"fmt"
	"reflect"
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

// objectSet has the workflow's volume claims and its anchor.
type objectSet struct {
	run     *facts
	control *control
	scopes  *scopes

	all []*object
}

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

func (ob *objectSet) find(target string) *object {
	if at := slices.IndexFunc(ob.all, func(o *object) bool { return o.target() == target }); at >= 0 {
		return ob.all[at]
	}
	return nil
}

func (ob *objectSet) want(wanted object) {
	if ob.find(wanted.target()) == nil {
		ob.all = append(ob.all, &wanted)
	}
}

func (ob *objectSet) anchor() object {
	return object{kind: pod.KindAnchor, name: pod.AnchorName(ob.run.Owner())}
}

func needsAnchor(routine *spec.Routine) bool {
	return routine.Resource != nil && routine.Resource.SetOwnerReference
}

func (ob *objectSet) apply(event events.Event) {
	switch e := event.(type) {
	case events.WorkflowStarted:
		for _, volume := range ob.run.Volumes {
			ob.want(object{kind: pod.KindClaim, name: volume.Claim, volume: volume.Name})
		}
		for _, o := range ob.all {
			isWanted := slices.ContainsFunc(ob.run.Volumes, func(volume history.Volume) bool {
				return volume.Claim == o.name
			})
			o.superseded = o.kind == pod.KindClaim && !isWanted
		}
	case events.WorkflowRetried:
		// A deletion may be under way, so whatever was there is made again.
		for _, o := range ob.all {
			o.uid, o.deleted = "", false
		}
	case events.ObjectCreated:
		ob.find(e.Kind + "/" + e.Name).uid = e.UID
	case events.ObjectDeleted:
		ob.find(e.Kind + "/" + e.Name).deleted = true
	}
}

func (ob *objectSet) owesCreation(o *object) bool {
	return o != nil && o.isAwaited() && ob.run.Phase == events.Running && !ob.control.windDown.final
}

func (ob *objectSet) owesDeletion(o *object) bool {
	if o == nil || o.deleted || !ob.run.Finished() {
		return false
	}
	gc := ob.run.Program.Spec.VolumeClaimGC
	collected := ob.run.Phase == events.Succeeded || (gc != nil && gc.Strategy == spec.OnWorkflowCompletion)
	return !ob.run.Live || (o.kind == pod.KindClaim && collected)
}

// awaited holds pods back until what they refer to exists.
func (ob *objectSet) awaited() *object {
	if at := slices.IndexFunc(ob.all, (*object).isAwaited); at >= 0 {
		return ob.all[at]
	}
	return nil
}

func (ob *objectSet) claimTemplates(scope *expression.Scope) ([]corev1.PersistentVolumeClaim, error) {
	return renderStrictly(scope, ob.run.Program.Spec.VolumeClaimTemplates, field.NewPath("spec", "volumeClaimTemplates"))
}

func (ob *objectSet) prepare(o *object, installation string) (metav1.Object, error) {
	if o.kind == pod.KindAnchor {
		return pod.Anchor(ob.run.Owner(), installation), nil
	}
	templates, err := ob.claimTemplates(ob.scopes.ofWorkflow(ob.run.StartedAt))
	if at := slices.IndexFunc(templates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == o.volume }); at >= 0 {
		return pod.Claim(ob.run.Owner(), installation, templates[at]), err
	}
	return nil, fmt.Errorf("no template gives the name %q any longer", o.volume)
}

// checkKeptClaims refuses parameters or templates that ask for another spec of a claim that the retry finds as it was.
func (ob *objectSet) checkKeptClaims(program *spec.Program, changed map[string]string) error {
	if (len(changed) == 0 && program == ob.run.Program) || len(program.Spec.VolumeClaimTemplates) == 0 {
		return nil
	}
	before, errBefore := ob.claimTemplates(ob.scopes.ofWorkflow(ob.run.StartedAt))
	after, errAfter := renderStrictly(ob.scopes.withParameters(spec.Union(changed)), program.Spec.VolumeClaimTemplates, nil)
	if errBefore != nil || errAfter != nil {
		return nil //nolint:nilerr // The workflow's start reports it.
	}
	for _, template := range after {
		name := pod.ClaimName(ob.run.Owner(), template.Name)
		kept := ob.find((&object{kind: pod.KindClaim, name: name}).target())
		differs := slices.ContainsFunc(before, func(old corev1.PersistentVolumeClaim) bool {
			return old.Name == template.Name && !reflect.DeepEqual(old.Spec, template.Spec)
		})
		if differs && kept != nil && kept.uid != "" && !ob.owesDeletion(kept) && !kept.deleted {
			return refuse("the retry would change the spec of the volume claim %s, which it keeps as it is; "+
				"edit the claim and retry without that change, or resubmit", name)
		}
	}
	return nil
}
