package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/events"
)

// SubmitOptions change a workflow as it is submitted.
type SubmitOptions struct {
	Name         string `json:"name,omitempty"`
	GenerateName string `json:"generateName,omitempty"`
	EntryPoint   string `json:"entryPoint,omitempty"`
	// Parameters are NAME=VALUE, and Artifacts NAME=KEY. Labels and Annotations are a=b,c=d.
	Parameters           []string `json:"parameters,omitempty"`
	Artifacts            []string `json:"artifacts,omitempty"`
	Labels               string   `json:"labels,omitempty"`
	Annotations          string   `json:"annotations,omitempty"`
	ServiceAccount       string   `json:"serviceAccount,omitempty"`
	Priority             *int32   `json:"priority,omitempty"`
	PodPriorityClassName string   `json:"podPriorityClassName,omitempty"`
	DryRun               bool     `json:"dryRun,omitempty"`
	ServerDryRun         bool     `json:"serverDryRun,omitempty"`

	OwnerReference *metav1.OwnerReference `json:"ownerReference,omitempty"`
}

// Apply changes the workflow.
func (o SubmitOptions) Apply(workflow *Workflow) error {
	set := func(field *string, value string) {
		if value != "" {
			*field = value
		}
	}
	meta, s := &workflow.Metadata, &workflow.Spec
	if o.GenerateName != "" {
		meta.Name, meta.GenerateName = "", o.GenerateName
	}
	set(&meta.Name, o.Name)
	set(&s.Entrypoint, o.EntryPoint)
	set(&s.ServiceAccountName, o.ServiceAccount)
	set(&s.PodPriorityClassName, o.PodPriorityClassName)
	if o.Priority != nil {
		s.Priority = o.Priority
	}
	// Some clients send an empty one.
	if o.OwnerReference != nil && *o.OwnerReference != (metav1.OwnerReference{}) {
		meta.OwnerReferences = append(meta.OwnerReferences, *o.OwnerReference)
	}
	var faults Faults
	pairs := func(option string, list []string) (names []string, values map[string]string) {
		values = map[string]string{}
		for _, pair := range list {
			name, value, found := strings.Cut(pair, "=")
			if !found || name == "" {
				faults = append(faults, Fault{Path: option, Message: fmt.Sprintf("%q is not NAME=VALUE", pair)})
			}
			names, values[name] = append(names, name), value
		}
		return names, values
	}
	isComma := func(r rune) bool { return r == ',' }
	_, labels := pairs("labels", strings.FieldsFunc(o.Labels, isComma))
	_, annotations := pairs("annotations", strings.FieldsFunc(o.Annotations, isComma))
	meta.Labels, meta.Annotations = Union(meta.Labels, labels), Union(meta.Annotations, annotations)

	names, values := pairs("parameters", o.Parameters)
	s.Arguments.Parameters = slices.Clone(s.Arguments.Parameters)
	for _, name := range names {
		if s.Arguments.Find(name) == nil {
			s.Arguments.Parameters = append(s.Arguments.Parameters, Parameter{Name: name})
		}
		argument := s.Arguments.Find(name)
		argument.Value, argument.ValueFrom = new(values[name]), nil
	}
	names, keys := pairs("artifacts", o.Artifacts)
	s.Arguments.Artifacts = slices.Clone(s.Arguments.Artifacts)
	for _, name := range names {
		faults.addError(field.NewPath("artifacts"), s.rekey(name, keys[name]))
	}
	return faults.Err()
}

var asPath = strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23", " ", "%20")

// rekey points an artifact argument at another object of its store.
func (s *WorkflowSpec) rekey(name, key string) error {
	switch argument := s.Arguments.FindArtifact(name); {
	case key == "":
		return fmt.Errorf("%q needs a key", name)
	case argument == nil && s.WorkflowTemplateRef == nil:
		return fmt.Errorf("spec.arguments has no artifact %q", name)
	case argument == nil:
		s.Arguments.Artifacts = append(s.Arguments.Artifacts,
			Artifact{Name: name, Location: declare(events.BareKey(key)), rekeyed: true})
	case argument.Declared().InBucket():
		argument.Location = declare(argument.Declared().WithKey(key))
	case argument.Declared().IsZero():
		argument.Location = declare(events.BareKey(key))
	case argument.HTTP != nil:
		parts := webAddress.FindStringSubmatch(argument.HTTP.URL)
		if parts == nil {
			return fmt.Errorf("the address of %q cannot be read", name)
		}
		argument.HTTP = new(*argument.HTTP)
		argument.HTTP.URL = parts[1] + "/" + asPath.Replace(strings.TrimPrefix(key, "/")) + parts[2]
	default:
		return fmt.Errorf("%q is in a store that has no keys", name)
	}
	return nil
}

// Union copies labels or annotations into a new map. Later ones win.
func Union(sets ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

// FromTemplate is a workflow that runs a stored spec.
func FromTemplate(origin events.Origin) *Workflow {
	workflow := &Workflow{}
	workflow.Metadata.GenerateName = origin.Name + "-"
	workflow.Spec.WorkflowTemplateRef = &WorkflowTemplateRef{
		Name:         origin.Name,
		ClusterScope: origin.Kind == events.KindClusterTemplate,
	}
	return workflow
}
