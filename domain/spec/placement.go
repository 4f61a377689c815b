package spec

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	templateTypes = strings.Fields("container script containerSet resource http data suspend steps dag")
	// podSettings are a template's fields that shape a pod. Steps and DAGs may carry them too, as many that
	// were written for Argo do.
	podSettings = strings.Fields(`nodeSelector affinity tolerations volumes serviceAccountName automountServiceAccountToken
		securityContext schedulerName hostAliases podResources podSpecPatch executor metadata priorityClassName initContainers`)
)

// member is a struct's field of that JSON name.
func member[T any](owner *T, name string) reflect.Value {
	return reflect.ValueOf(owner).Elem().FieldByIndex(fieldsOf(reflect.TypeFor[T]())[name])
}

// isSet reports whether a struct's field of that JSON name asks for anything.
func isSet[T any](owner *T, name string) bool {
	switch value := member(owner, name); {
	case value.Kind() == reflect.Slice || value.Kind() == reflect.Map:
		return value.Len() > 0
	case value.Type() == reflect.TypeFor[*bool]():
		return !value.IsNil() && value.Elem().Bool()
	default:
		return !value.IsZero()
	}
}

func (t *Template) has(name string) bool { return isSet(t, name) }

// types lists what a template claims to be. A valid one has one type.
func (t *Template) types() []string {
	return slices.DeleteFunc(slices.Clone(templateTypes), func(name string) bool { return !t.has(name) })
}

// idleFields would do nothing in a template of this type. forPods are for templates that run a pod.
func (t *Template) idleFields() (forPods, forCalls []string) {
	if t.RunsPod() {
		return nil, []string{"parallelism"}
	}
	forPods = strings.Fields("activeDeadlineSeconds timeout pendingTimeout sidecars daemon archiveLocation resourceClaims")
	if t.Suspend == nil {
		return forPods, nil
	}
	return append(forPods, podSettings...), []string{"parallelism", "failFast"}
}

func (v *validator) checkPlacement(t *Template, path *field.Path) {
	forPods, forCalls := t.idleFields()
	for _, name := range forPods {
		if t.has(name) {
			v.faults.add(path.Child(name), "is only for templates that run a pod")
		}
	}
	for _, name := range forCalls {
		if t.has(name) {
			v.faults.add(path.Child(name), "is only for steps and DAGs")
		}
	}
}

// withDefaults puts templateDefaults under a template, less the parts that are for other types.
func withDefaults(template, defaults *Template) (*Template, error) {
	if defaults == nil {
		return template, nil
	}
	base := defaults.fittedTo(template)
	// The calls stay out of the merge, which would respell their items' numbers.
	own := *template
	own.Steps = nil
	keepsTasks := own.DAG != nil && (base.DAG == nil || len(base.DAG.Tasks) == 0)
	if keepsTasks {
		own.DAG = &DAG{Target: own.DAG.Target, FailFast: own.DAG.FailFast}
	}
	merged, err := overlay(&base, &own)
	if err != nil {
		return nil, err
	}
	if merged.Steps = template.Steps; keepsTasks {
		merged.DAG.Tasks = template.DAG.Tasks
	}
	return merged, nil
}

// fittedTo copies templateDefaults without what would do nothing in the template.
func (t *Template) fittedTo(template *Template) Template {
	base := *t
	forPods, forCalls := template.idleFields()
	otherTypes := slices.DeleteFunc(slices.Clone(templateTypes), template.has)
	for _, name := range slices.Concat(forPods, forCalls, otherTypes, []string{"steps"}) {
		member(&base, name).SetZero()
	}
	if template.RunsPod() {
		base.FailFast = nil
	}
	if template.HTTP != nil {
		// Argo makes no pod for a request, so defaults that were written for it do not mean this one.
		base.InitContainers, base.Sidecars, base.Daemon = nil, nil, nil
	}
	if !template.RunsPod() || template.HTTP != nil {
		isFile := func(artifact Artifact) bool { return artifact.Path != "" }
		base.Inputs.Artifacts = slices.DeleteFunc(slices.Clone(base.Inputs.Artifacts), isFile)
		base.Outputs.Artifacts = slices.DeleteFunc(slices.Clone(base.Outputs.Artifacts), isFile)
	}
	return base
}
