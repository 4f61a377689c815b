package spec

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// checkWindows checks a call from a template that has the enclosing scheduling. A patch may move the pod, and so leaves
// the check to its builder.
func (v *validator) checkWindows(callee *Routine, enclosing Scheduling, path *field.Path) {
	needy := callee.FieldThatNeedsShim()
	if !callee.RunsPod() || needy == "" || v.isPatched(callee) {
		return
	}
	var chosen Scheduling
	for _, offered := range []Scheduling{callee.Scheduling, enclosing, v.program.Spec.Scheduling} {
		if len(chosen.NodeSelector) == 0 {
			chosen.NodeSelector = offered.NodeSelector
		}
		chosen.Affinity = cmp.Or(chosen.Affinity, offered.Affinity)
	}
	if SelectsWindows(chosen.NodeSelector, chosen.Affinity) {
		v.faults.add(path, "template %q has %s: %s", callee.Name, needy, NotOnWindows)
	}
}
