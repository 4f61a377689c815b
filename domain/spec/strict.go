package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// Strict lets only stored templates run. It is the allow-list: the paths in a spec, with dots and without indexes,
// that a submitter may set, each with all that is under it. A nil one allows everything.
type Strict []string

// strictDefaults cannot change what runs or as whom. They name leaves, so that a field that is added later is refused.
var strictDefaults = Strict{
	"workflowTemplateRef.name", "workflowTemplateRef.clusterScope", "arguments.parameters.name", "arguments.parameters.value",
	"suspend", "shutdown", "priority", "activeDeadlineSeconds", "archiveLogs", "volumeClaimGC.strategy",
	"ttlStrategy.secondsAfterCompletion", "ttlStrategy.secondsAfterSuccess", "ttlStrategy.secondsAfterFailure",
	"podGC.strategy", "podGC.deleteDelayDuration", "podGC.labelSelector",
}

// NewStrict allows some paths beside the usual ones.
func NewStrict(also []string) (Strict, error) {
	for _, path := range also {
		steps := strings.Split(path, ".")
		if !hasField(reflect.TypeFor[WorkflowSpec](), steps) {
			return nil, fmt.Errorf("%q is not a field of a workflow's spec", path)
		} else if steps[0] == "templates" {
			return nil, fmt.Errorf("%q would let submitters run templates of their own", path)
		}
	}
	return slices.Concat(strictDefaults, also), nil
}

func hasField(t reflect.Type, path []string) bool {
	switch {
	case len(path) == 0:
		return true
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		return hasField(t.Elem(), path)
	case t.Kind() == reflect.Map:
		return hasField(t.Elem(), path[1:])
	}
	return t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		return name != "" && name == path[0] && hasField(f.Type, path[1:])
	})
}

// Check names all that a submitter has set and may not. Arguments that are literal may hold any text. Where the
// library has the stored template, each argument must be one that it declares.
func (a Strict) Check(s *WorkflowSpec, path *field.Path, library Library, literal []string) (faults Faults) {
	if a == nil {
		return nil
	}
	refuse := func(at *field.Path, why string) {
		faults = append(faults, Fault{Path: at.String(), Message: "strict mode " + why})
	}
	if s.WorkflowTemplateRef == nil {
		refuse(path.Child("workflowTemplateRef"), "requires it: only stored templates run")
		return faults
	}
	var set any
	if encoded, err := json.Marshal(s); err != nil || json.Unmarshal(encoded, &set) != nil {
		refuse(path, "cannot read it")
	}
	a.walk(set, "", path, func(at *field.Path) { refuse(at, "does not let a submitter set it") })
	stored := library[s.WorkflowTemplateRef.Origin()]
	for i, argument := range s.Arguments.Parameters {
		at := path.Child("arguments", "parameters").Index(i)
		if stored != nil && stored.Arguments.Find(argument.Name) == nil {
			name := expression.Abbreviate(argument.Name)
			refuse(at.Child("name"), fmt.Sprintf("takes only the stored template's own arguments, and %q is not one", name))
		}
		if argument.Value != nil && !slices.Contains(literal, argument.Name) && hasOtherTags(*argument.Value) {
			refuse(at.Child("value"),
				"takes no tag in it but workflow.name, .namespace, .uid, .scheduledTime and .creationTimestamp")
		}
	}
	for i, argument := range s.Arguments.Artifacts {
		if stored != nil && stored.Arguments.FindArtifact(argument.Name) == nil {
			refuse(path.Child("arguments", "artifacts").Index(i).Child("name"),
				"takes only the stored template's own arguments")
		}
	}
	return faults.capped()
}

// harmlessTag reads no other parameter and evaluates nothing.
var harmlessTag = regexp.MustCompile(`\{\{ *workflow\.(name|namespace|uid|scheduledTime|creationTimestamp(\.\w+)?) *\}\}`)

// walk goes down a spec as JSON. dotted is where it is, with a dot after each step.
func (a Strict) walk(value any, dotted string, at *field.Path, refuse func(*field.Path)) {
	if slices.Contains(a, strings.TrimSuffix(dotted, ".")) {
		return
	}
	leadsOn := slices.ContainsFunc(a, func(allowed string) bool { return strings.HasPrefix(allowed, dotted) })
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	if !leadsOn || !isObject && !isList {
		refuse(at)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		a.walk(object[key], dotted+key+".", at.Child(key), refuse)
	}
	for i, item := range list {
		a.walk(item, dotted, at.Index(i), refuse)
	}
}

// hasOtherTags leaves a brace in the place of each harmless tag, so that one which is part of another is seen.
func hasOtherTags(text string) bool {
	return expression.HasTags(harmlessTag.ReplaceAllString(text, "{ "))
}
