package spec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// checkRoutine checks one template. caller is what an inline template sees besides its own variables.
func (v *validator) checkRoutine(r *Routine, path *field.Path, caller *visibility) {
	if v.checked[r] {
		return
	}
	v.checked[r] = true
	if countSet(r.Container != nil, r.Script != nil, len(r.Steps) > 0, r.DAG != nil) != 1 {
		v.faults.add(path, "needs exactly one of container, script, steps and dag")
		return
	}
	v.checkInputs(r, path.Child("inputs", "parameters"))
	v.checkOutputs(r, path.Child("outputs", "parameters"))
	v.checkRetryStrategy(r.RetryStrategy, path)
	if r.RunsPod() {
		v.checkPod(r, path)
	} else {
		v.checkCalls(r, path, caller)
	}
	body := *r.Template
	body.Steps, body.DAG, body.Volumes = nil, nil, nil
	expression.EachTag(body, path, func(path *field.Path, tag expression.Tag) {
		v.checkTag(path, tag, &visibility{routine: r, outer: caller})
	})
}

func (v *validator) checkInputs(r *Routine, path *field.Path) {
	names := nameSet{pattern: parameterName}
	for i, input := range r.Inputs.Parameters {
		names.add(&v.faults, path.Index(i).Child("name"), input.Name)
		if from := input.ValueFrom; from != nil && (from.ConfigMapKeyRef == nil || sourcesOf(from) != 1) {
			v.faults.add(path.Index(i).Child("valueFrom"), "an input can only come from configMapKeyRef")
		}
	}
}

func sourcesOf(from *ValueFrom) int {
	return countSet(from.Path != "", from.Parameter != "", from.Expression != "", from.ConfigMapKeyRef != nil)
}

func countSet(fields ...bool) int {
	return len(slices.DeleteFunc(fields, func(isSet bool) bool { return !isSet }))
}

func (v *validator) checkOutputs(r *Routine, path *field.Path) {
	names := nameSet{pattern: parameterName}
	for i, output := range r.Outputs.Parameters.Parameters {
		path, from := path.Index(i), output.ValueFrom
		names.add(&v.faults, path.Child("name"), output.Name)
		if name := output.GlobalName; name != "" && !expression.HasTags(name) {
			(&nameSet{pattern: parameterName}).add(&v.faults, path.Child("globalName"), name)
		}
		switch {
		case (output.Value == nil) == (from == nil):
			v.faults.add(path, "needs either value or valueFrom")
		case from == nil:
		case r.RunsPod() && (from.Path == "" || sourcesOf(from) != 1):
			v.faults.add(path.Child("valueFrom"), "a container's or a script's output comes from path alone")
		case !r.RunsPod() && (from.Parameter+from.Expression == "" || sourcesOf(from) != 1):
			v.faults.add(path.Child("valueFrom"), "an output of steps or of a DAG comes from either parameter or expression")
		case from.Expression != "" && !expression.HasTags(from.Expression):
			v.faults.addError(path.Child("valueFrom", "expression"), expression.Check(from.Expression))
		}
	}
}

func (v *validator) checkPod(r *Routine, path *field.Path) {
	if r.Parallelism != nil {
		v.faults.add(path.Child("parallelism"), "is only for steps and DAGs")
	}
	_, faults := r.TimeLimits(path, true)
	v.faults = append(v.faults, faults...)
	v.checkPatchTags(r.PodSpecPatch, path)

	mainPath := path.Child("container")
	if r.Script != nil {
		mainPath = path.Child("script")
	}
	v.checkContainer(r, r.Main(), mainPath)
	taken := []string{MainContainer, ShimContainer}
	for i, init := range r.InitContainers {
		path := path.Child("initContainers").Index(i)
		v.checkContainer(r, &init.Container, path)
		if slices.Contains(taken, init.Name) {
			v.faults.add(path.Child("name"), "%q is taken", init.Name)
		} else if !expression.HasTags(init.Name) && len(validation.IsDNS1123Label(init.Name)) > 0 {
			v.faults.add(path.Child("name"), "%q must be lower-case letters, digits and '-'", init.Name)
		}
		taken = append(taken, init.Name)
	}
}

func (v *validator) checkContainer(r *Routine, container *corev1.Container, path *field.Path) {
	if r.PodSpecPatch != "" || v.program.Spec.PodSpecPatch != "" {
		return // A patch may bring what is missing.
	}
	if container.Image == "" {
		v.faults.add(path.Child("image"), "is required")
	}
	var volumes []string
	for _, volume := range slices.Concat(r.Volumes, v.program.Spec.Volumes) {
		volumes = append(volumes, volume.Name)
	}
	if v.purpose == toStore || slices.ContainsFunc(volumes, expression.HasTags) {
		return
	}
	for i, mount := range container.VolumeMounts {
		if !expression.HasTags(mount.Name) && !slices.Contains(volumes, mount.Name) {
			v.faults.add(path.Child("volumeMounts").Index(i).Child("name"),
				"volume '%s' not found in workflow spec%s", mount.Name, suggest(mount.Name, volumes))
		}
	}
}

// checkPatchTags reports the expressions of a patch that can never be evaluated, and a patch without
// tags that can never be applied.
func (v *validator) checkPatchTags(patch string, owner *field.Path) {
	for _, tag := range expression.Tags(patch) {
		if tag.Expression && !tag.Partial {
			if err := expression.Check(tag.Text); err != nil {
				v.faults.add(owner.Child("podSpecPatch"), "%s: %v", tag, err)
			}
		}
	}
	if !expression.HasTags(patch) {
		v.faults.addError(owner.Child("podSpecPatch"), tryPatch(patch, &expression.Scope{}))
	}
}

func tryPatch(patch string, scope *expression.Scope) error {
	_, err := ApplyPatch(corev1.PodSpec{Containers: []corev1.Container{{Name: MainContainer}}}, patch, scope)
	return err
}

// checkPatches tries a pod's patches as its first attempt will see them, if all that they read is known.
func (v *validator) checkPatches(callee *Routine, arguments Parameters, path *field.Path) {
	if !callee.RunsPod() || v.purpose != toRun || !expression.HasTags(v.program.Spec.PodSpecPatch+callee.PodSpecPatch) {
		return
	}
	known := expression.Variables{}
	for _, parameter := range v.program.Spec.Arguments.Parameters {
		if parameter.Value != nil && !expression.HasTags(*parameter.Value) {
			known["workflow.parameters."+parameter.Name] = expression.Constant(*parameter.Value)
		}
	}
	scope := &expression.Scope{Sources: []expression.Source{known.Source}}
	for _, input := range callee.Inputs.Parameters {
		given := cmp.Or(arguments.Find(input.Name), &input)
		if value := cmp.Or(given.Value, given.Default); value != nil && given.ValueFrom == nil && allKnown(*value, known) {
			if text, err := scope.Render(*value, expression.Strict); err == nil {
				known["inputs.parameters."+input.Name] = expression.Constant(text)
			}
		}
	}
	if v.program.RetryStrategy(callee) != nil {
		known["retries"] = expression.Constant("0")
	}
	for _, patch := range []string{v.program.Spec.PodSpecPatch, callee.PodSpecPatch} {
		if !expression.HasTags(patch) || !allKnown(patch, known) {
			continue
		}
		if err := tryPatch(patch, scope); err != nil {
			v.faults.add(path, "podSpecPatch for template %q: %v", callee.Name, err)
		}
	}
}

func allKnown(text string, known expression.Variables) bool {
	return !slices.ContainsFunc(expression.Tags(text), func(tag expression.Tag) bool {
		if tag.Expression && expression.Check(tag.Text) != nil {
			return true // It is reported by itself.
		}
		return slices.ContainsFunc(tag.Variables(), func(name string) bool { return known[name] == nil })
	})
}
