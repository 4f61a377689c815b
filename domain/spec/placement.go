package spec

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	templateTypes = strings.Fields("container script containerSet resource http data plugin suspend steps dag")
	// schedulingFields are all that steps and DAGs pass on to their pods.
	schedulingFields = strings.Fields("nodeSelector affinity tolerations")
	// podSettings are the other fields of a template that shape its pod.
	podSettings = strings.Fields(`volumes serviceAccountName automountServiceAccountToken securityContext schedulerName
		hostAliases podResources podSpecPatch executor metadata priorityClassName initContainers sidecars daemon
		archiveLocation`)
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

// fieldGroup is some of a template's fields, and why they are out of place.
type fieldGroup struct {
	names []string
	why   string
}

// idleFields do nothing in a template of this type, and Argo takes them.
func (t *Template) idleFields() []fieldGroup {
	forCalls := fieldGroup{[]string{"failFast"}, "it is for steps and DAGs"}
	switch {
	case t.RunsPod():
		return []fieldGroup{forCalls}
	case t.Suspend != nil:
		forPods := slices.Concat(podSettings, schedulingFields, []string{"activeDeadlineSeconds"})
		return []fieldGroup{forCalls, {forPods, "a suspend template runs no pod"}}
	}
	return []fieldGroup{{podSettings, "steps and DAGs pass on only nodeSelector, affinity and tolerations; " +
		"put it on the template that runs the pod"}}
}

// misplacedFields are refused in a template of this type, as under Argo.
func (t *Template) misplacedFields() []fieldGroup {
	forCalls := fieldGroup{[]string{"parallelism"}, "is only for steps and DAGs"}
	forPods := fieldGroup{
		strings.Fields("activeDeadlineSeconds timeout pendingTimeout resourceClaims"), "is only for templates that run a pod",
	}
	switch {
	case t.RunsPod():
		return []fieldGroup{forCalls}
	case t.Suspend != nil:
		return []fieldGroup{forPods, forCalls}
	}
	return []fieldGroup{forPods}
}

func checkPlacement(faults *Faults, t *Template, path *field.Path) {
	for _, group := range t.misplacedFields() {
		for _, name := range group.names {
			if t.has(name) {
				faults.add(path.Child(name), "%s", group.why)
			}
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
	merged.Steps = template.Steps
	if keepsTasks {
		merged.DAG.Tasks = template.DAG.Tasks
	}
	return merged, nil
}

// fittedTo copies templateDefaults without what would do nothing in the template.
func (t *Template) fittedTo(template *Template) Template {
	base := *t
	unfit := append(slices.DeleteFunc(slices.Clone(templateTypes), template.has), "steps")
	for _, group := range slices.Concat(template.idleFields(), template.misplacedFields()) {
		unfit = append(unfit, group.names...)
	}
	for _, name := range unfit {
		member(&base, name).SetZero()
	}
	if template.SendsRequest() {
		// Argo makes no pod for a request, so defaults that were written for it do not mean this one.
		base.InitContainers, base.Sidecars, base.Daemon = nil, nil, nil
	}
	if !template.RunsPod() || template.SendsRequest() {
		isFile := func(artifact Artifact) bool { return artifact.Path != "" }
		base.Inputs.Artifacts = slices.DeleteFunc(slices.Clone(base.Inputs.Artifacts), isFile)
		base.Outputs.Artifacts = slices.DeleteFunc(slices.Clone(base.Outputs.Artifacts), isFile)
	}
	return base
}
