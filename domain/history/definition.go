package history

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/events"
)

// Definition is what a workflow was asked to run. The fold carries it as JSON, and draws no conclusion from it.
type Definition struct {
	// Manifest is as it was submitted, but for what commands and labelsFrom have set. Version is when that last was.
	Manifest json.RawMessage
	Version  int
	// MergedSpec is the spec that runs, if that is not the manifest's.
	MergedSpec json.RawMessage
	Labels     map[string]string
	// Annotations are the values of the manifest's that have tags. It keeps those as they are written.
	Annotations map[string]string
	// Templates are the stored ones that it has pinned.
	Templates map[events.Origin]events.PinnedTemplate
}

func definitionOf(e events.WorkflowSubmitted, version int) Definition {
	d := Definition{Manifest: e.Manifest, Version: version, MergedSpec: e.MergedSpec, Labels: e.Outline.Labels}
	for _, pinned := range e.Templates {
		d.pin(&pinned)
	}
	return d
}

// Shown is the manifest with the values of its annotations.
func (d *Definition) Shown() json.RawMessage {
	if len(d.Annotations) == 0 {
		return d.Manifest
	}
	annotations := map[string]string{}
	maps.Copy(annotations, read[map[string]string](objectOf(objectOf(d.Manifest)["metadata"])["annotations"]))
	maps.Copy(annotations, d.Annotations)
	return with(d.Manifest, encode(annotations), "metadata", "annotations")
}

// Spec is the spec that runs. It is nil if there is none to be found.
func (d *Definition) Spec() json.RawMessage {
	if d.MergedSpec != nil {
		return d.MergedSpec
	}
	return objectOf(d.Manifest)["spec"]
}

// Arguments are the spec's parameters that have a value or a default, as they are written.
func (d *Definition) Arguments() (arguments []events.Parameter) {
	for _, argument := range argumentsOf(d.Spec()) {
		value, has := argument["value"]
		if !has {
			value, has = argument["default"]
		}
		if has {
			arguments = append(arguments, events.Parameter{Name: textOf(argument["name"]), Value: textOf(value)})
		}
	}
	return arguments
}

// SpecLessValues is the spec that runs, without the values of its arguments.
func (d *Definition) SpecLessValues() json.RawMessage {
	spec := d.Spec()
	arguments := argumentsOf(spec)
	if len(arguments) == 0 {
		return spec
	}
	for _, argument := range arguments {
		delete(argument, "value")
	}
	// Those that a submitter gives come first, and their order means nothing.
	slices.SortStableFunc(arguments, func(a, b object) int { return strings.Compare(textOf(a["name"]), textOf(b["name"])) })
	return with(spec, encode(arguments), "arguments", "parameters")
}

// MergedFrom is the stored template that the manifest's workflowTemplateRef names, or else zero.
func (d *Definition) MergedFrom() events.Origin {
	ref := read[events.TemplateRef](objectOf(objectOf(d.Manifest)["spec"])["workflowTemplateRef"])
	if ref.Name == "" {
		return events.Origin{}
	}
	return ref.Origin()
}

func (d *Definition) pin(pinned *events.PinnedTemplate) {
	if pinned == nil {
		return
	}
	if d.Templates == nil {
		d.Templates = map[events.Origin]events.PinnedTemplate{}
	}
	d.Templates[events.Origin{Kind: pinned.Kind, Name: pinned.Name}] = *pinned
}

func (d *Definition) redefine(today *events.Redefinition) {
	d.MergedSpec = today.MergedSpec
	for _, pinned := range today.Templates {
		d.pin(&pinned)
	}
}

func (d *Definition) setLabels(labels map[string]string, version int) {
	d.Labels, d.Version = labels, version
	d.Manifest = with(d.Manifest, encode(labels), "metadata", "labels")
}

// setInSpec takes the field out for the zero value.
func setInSpec[T comparable](d *Definition, field string, value T, version int) {
	var zero T
	var encoded json.RawMessage
	if value != zero {
		encoded = encode(value)
	}
	d.Manifest, d.Version = with(d.Manifest, encoded, "spec", field), version
}

func (d *Definition) setArgument(parameter events.Parameter) {
	d.Manifest = with(d.Manifest, withArgument(objectOf(d.Manifest)["spec"], parameter), "spec")
	if d.MergedSpec != nil {
		d.MergedSpec = withArgument(d.MergedSpec, parameter)
	}
}

func withArgument(spec json.RawMessage, parameter events.Parameter) json.RawMessage {
	arguments := argumentsOf(spec)
	at := slices.IndexFunc(arguments, func(argument object) bool {
		return argument != nil && textOf(argument["name"]) == parameter.Name
	})
	if at < 0 {
		at = len(arguments)
		arguments = append(arguments, object{"name": encode(parameter.Name)})
	}
	arguments[at]["value"] = encode(parameter.Value)
	delete(arguments[at], "valueFrom")
	return with(spec, encode(arguments), "arguments", "parameters")
}

func argumentsOf(spec json.RawMessage) []object {
	return read[[]object](objectOf(objectOf(spec)["arguments"])["parameters"])
}

// object is a JSON object whose values are left as they are.
type object map[string]json.RawMessage

func objectOf(encoded json.RawMessage) object { return read[object](encoded) }

// with sets the value at a path, or for nil takes it out.
func with(document, value json.RawMessage, path ...string) json.RawMessage {
	if len(path) == 0 {
		return value
	}
	members := objectOf(document)
	if members == nil {
		members = object{}
	}
	members[path[0]] = with(members[path[0]], value, path[1:]...)
	if members[path[0]] == nil {
		delete(members, path[0])
	}
	return encode(members)
}

// textOf gives a string's contents, and any other value as it is written.
func textOf(value json.RawMessage) string {
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return string(value)
	}
	return text
}

// read gives as much of a value as has the expected shape.
func read[T any](encoded json.RawMessage) (decoded T) {
	_ = json.Unmarshal(encoded, &decoded)
	return decoded
}

// encode is for text, and for what has been read from JSON. Those always encode.
func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}
