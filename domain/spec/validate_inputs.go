package spec

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

func (v *validator) checkInputs(r *Routine, inputs *field.Path) {
	names := nameSet{pattern: parameterName}
	for i, input := range r.Inputs.Parameters {
		names.add(&v.faults, inputs.Child("parameters").Index(i).Child("name"), input.Name)
	}
	taken := map[string]string{}
	for _, mount := range r.mainMounts() {
		taken[path.Clean(mount.MountPath)] = "volume " + mount.Name
	}
	v.checkArtifacts(r.Inputs.Artifacts, inputs, func(input *Artifact, at *field.Path) {
		input.refuse(&v.faults, at, "is not for inputs; pass the artifact as an argument", "from")
		if !r.RunsPod() {
			input.refuse(&v.faults, at, "is only for templates that run a pod", "path")
			return
		}
		checkArtifactPath(&v.faults, input, at)
		if mode := input.Mode; mode != nil && (*mode < 0 || *mode > 0o777) {
			v.warnings.add(at.Child("mode"), "%d gives the permissions %#o; write 0755, or 493 in JSON, for rwxr-xr-x",
				*mode, *mode&0o777)
		}
		place := path.Clean(input.Path)
		if other, clashes := taken[place]; clashes && input.Path != "" {
			v.faults.add(at.Child("path"), "%q is already the place of %s", expression.Abbreviate(input.Path), other)
		}
		taken[place] = "artifact " + input.Name
	})
}

// checkOwnValues checks what the inputs say of themselves, which counts only where no argument replaces it.
// callers are the arguments of the calls that surely reach the template.
func (v *validator) checkOwnValues(at *visibility, inputs *field.Path, callers []Parameters) {
	report := func(faults Faults, isSupplied func(Parameters) bool) {
		if len(faults) > 0 && slices.ContainsFunc(callers, func(given Parameters) bool { return !isSupplied(given) }) {
			v.faults = append(v.faults, faults...)
		} else {
			v.warnings.addAll(faults, "an argument must replace it")
		}
	}
	for i, input := range at.routine.Inputs.Parameters {
		faults := unresolvedTags(v, input, inputs.Child("parameters").Index(i), at)
		report(faults, func(given Parameters) bool { return v.findParameter(given, input.Name) != nil })
	}
	for i, input := range at.routine.Inputs.Artifacts {
		path := inputs.Child("artifacts").Index(i)
		faults := unresolvedTags(v, input.Location, path, at)
		faults.addReadLocation(&input, path)
		report(faults, func(given Parameters) bool { return v.findArtifact(given, input.Name) != nil })
		input.Location = Location{}
		checkTags(v, input, path, at)
	}
}
