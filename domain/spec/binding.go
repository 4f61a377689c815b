package spec

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// WorkflowEventBinding submits a stored template for each event that it selects.
type WorkflowEventBinding struct {
	Header
	Spec   BindingSpec `json:"spec"`
	Status ServerOwned `json:"status,omitzero"`
}

// BindingSpec says which events count, and what each one submits.
type BindingSpec struct {
	Event  EventSelector  `json:"event"`
	Submit *BindingSubmit `json:"submit,omitempty"`
}

// EventSelector is an expression that gives true for the events that count.
type EventSelector struct {
	Selector string `json:"selector"`
}

// BindingSubmit is the workflow of an event. Its names, and the values of its labels and annotations, are expressions.
type BindingSubmit struct {
	WorkflowTemplateRef WorkflowTemplateRef `json:"workflowTemplateRef"`
	Metadata            metav1.ObjectMeta   `json:"metadata,omitzero"`
	Arguments           Parameters          `json:"arguments,omitzero"`
}

// ValidateBinding gives every fault of a WorkflowEventBinding. Its template is looked up when an event comes.
func ValidateBinding(manifest *WorkflowEventBinding) Faults {
	faults, path := validateHeader(manifest.Header, events.KindBinding), field.NewPath("spec")
	faults.addEventExpression(path.Child("event", "selector"), manifest.Spec.Event.Selector)
	faults = append(faults, manifest.validateEventKind()...)
	submit, path := manifest.Spec.Submit, path.Child("submit")
	if submit == nil {
		return faults.capped()
	}
	if name := submit.WorkflowTemplateRef.Name; len(validation.IsDNS1123Subdomain(name)) > 0 {
		faults.add(path.Child("workflowTemplateRef", "name"), "%q is not the name of a stored template",
			expression.Abbreviate(name))
	}
	faults.addEventMetadata(path.Child("metadata"), submit.Metadata)
	var idle warnings
	warnOfIdle(&idle, &submit.Metadata, path.Child("metadata"), "a binding gives only names, labels and annotations",
		"namespace", "selfLink", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields")
	warnOfIdle(&idle, &submit.Arguments, path.Child("arguments"),
		"a binding passes only parameters; give artifacts to the template's own arguments", "artifacts")
	names := nameSet{pattern: parameterName}
	for i, argument := range submit.Arguments.Parameters {
		path := path.Child("arguments", "parameters").Index(i)
		names.add(&faults, path.Child("name"), argument.Name)
		warnOfIdle(&idle, &argument, path, "valueFrom.default stands in for what an event lacks", "default")
		warnOfIdle(&idle, &argument, path, "it is for outputs", "globalName")
		if from := argument.ValueFrom; from != nil {
			warnOfIdle(&idle, &argument, path, "valueFrom outranks it", "value")
			warnOfIdle(&idle, from, path.Child("valueFrom"), "a binding reads only event and default",
				"path", "parameter", "expression", "configMapKeyRef", "jqFilter", "jsonPath", "supplied")
			faults.addEventExpression(path.Child("valueFrom", "event"), from.Event)
		} else if argument.Value == nil {
			faults.add(path, "needs either value or valueFrom.event")
		}
	}
	return append(faults, idle...).capped()
}

func (f *Faults) addEventMetadata(path *field.Path, meta metav1.ObjectMeta) {
	var idle warnings
	warnOfIdle(&idle, &meta, path, "a workflow takes only its name, labels and annotations from it", "finalizers", "ownerReferences")
	f.addFaults(Faults(idle))
	if meta.Name != "" {
		f.addEventExpression(path.Child("name"), meta.Name)
	}
	if meta.GenerateName != "" {
		f.addEventExpression(path.Child("generateName"), meta.GenerateName)
	}
	addAll := func(path *field.Path, sources map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(sources)) {
			f.addAll(metavalidation.ValidateLabelName(key, path))
			f.addEventExpression(path.Key(key), sources[key])
		}
	}
	addAll(path.Child("labels"), meta.Labels)
	addAll(path.Child("annotations"), meta.Annotations)
	others := Metadata{Labels: meta.Labels, Annotations: Union(meta.Annotations)}
	delete(others.Annotations, AnnotationFinishWithin) // It is an expression, whose value is checked with the workflow.
	checkDeadlines(f, others, path)
}

var eventVariables = []string{"payload", "metadata", "discriminator", "namespace"}

// addEventExpression also reports what would be nil for every event, and so never match.
func (f *Faults) addEventExpression(path *field.Path, source string) {
	if strings.TrimSpace(source) == "" {
		f.add(path, "is required")
		return
	}
	f.addError(path, expression.Check(source))
	for _, name := range expression.VariablesOf(source) {
		switch root, header, dotted := strings.Cut(name, "."); {
		case !slices.Contains(eventVariables, root) && root != "now":
			f.add(path, "an event has no %q, only %s; this is an expression, so text needs quotes of its own",
				expression.Abbreviate(root), strings.Join(eventVariables, ", "))
		case root == "metadata" && dotted && !OffersHeader(header):
			f.add(path, "metadata has no %q: it holds the x- headers in lower case, less those that carry credentials",
				expression.Abbreviate(header))
		}
	}
}

var credentialHeader = regexp.MustCompile(
	`token|secret|passw|credential|cookie|signature|hmac|jwt|assertion|oidc|` +
		`authoriz|authentic|-(auth|session|cert)(-|$)|key(-|$)`,
)

// OffersHeader reports whether a binding may read the header of that lower-case name.
func OffersHeader(name string) bool {
	namesNoSecret := name == "x-event-key" || name == "x-idempotency-key"
	return strings.HasPrefix(name, "x-") && name == strings.ToLower(name) &&
		(namesNoSecret || !credentialHeader.MatchString(name))
}
