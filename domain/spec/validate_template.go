package spec

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// checkRoutine checks one template. caller is what an inline template sees besides its own variables.
func (v *validator) checkRoutine(r *Routine, path *field.Path, caller *visibility) {
	if v.checked[r] {
		return
	}
	v.checked[r] = true
	v.within(v.calls.reachOf(r), func() {
		if len(r.types()) != 1 {
			v.faults.add(path, "needs exactly one of %s", strings.Join(templateTypes, ", "))
			return
		}
		v.warnings.addWithin(path, r.idle)
		v.checkNameTags(r, path, caller)
		named := r.withStandInNames()
		own := &visibility{routine: named, outer: caller}
		v.checkBody(named, path, caller)
		v.checkOwnValues(own, path.Child("inputs"), v.calls.sureArguments[r])
		v.checkRetryStrategy(r.RetryStrategy, path)
		v.checkMetrics(r.Metrics, path.Child("metrics"), false)
		if r.RunsPod() {
			v.checkPatchTags(r.PodSpecPatch, path)
			v.checkPodVariables(own, path)
		} else if r.Suspend == nil {
			v.checkCalls(named, path, caller)
		}
		v.checkBodyTags(own, path)
	})
}

// checkBody checks what a template needs in order to start.
func (v *validator) checkBody(r *Routine, path *field.Path, caller *visibility) {
	checkPlacement(&v.faults, r.Template, path)
	checkDeadlines(&v.faults, Metadata{Annotations: r.Annotations}, path)
	checkDeadlines(&v.faults, r.Metadata, path.Child("metadata"))
	v.checkTemplateReuse(r.Template, path)
	checkApproval(&v.faults, r.Template, path)
	v.checkInputs(r, path.Child("inputs"))
	v.checkOutputs(r, path.Child("outputs", "parameters"))
	v.checkOutputArtifacts(r, path.Child("outputs"), caller)
	checkSynchronization(v.failures(), r.Synchronization, path.Child("synchronization"))
	checkMemoize(v.failures(), r.Memoize, path.Child("memoize"))
	switch {
	case r.RunsPod():
		v.checkPod(r, path)
	case r.Suspend != nil:
		v.failures().addDuration(path.Child("suspend", "duration"), r.Suspend.Duration)
	default:
		atLeast(v.failures(), path.Child("parallelism"), r.Parallelism, 1)
	}
}

// checkBodyTags checks all but those of the inputs and the calls.
func (v *validator) checkBodyTags(own *visibility, path *field.Path) {
	r := own.routine
	body := *r.Template
	body.Inputs, body.Volumes = Parameters{}, nil
	if r.RunsPod() || r.Suspend != nil {
		checkTags(v, body, path, own)
		return
	}
	// Of steps and DAGs, Argo checks only these.
	checked := Template{Outputs: r.Outputs}
	if r.DAG != nil {
		checked.DAG = &DAG{Target: r.DAG.Target}
	}
	checkTags(v, checked, path, own)
	body.Steps, body.DAG, body.Outputs = nil, nil, Outputs{}
	v.warnings.addAll(unresolvedTags(v, body, path, own), unresolvedLater)
}

func sourcesOf(from *ValueFrom) int {
	return countSet(from.Path != "", from.Parameter != "", from.Expression != "", from.ConfigMapKeyRef != nil,
		from.JQFilter != "", from.JSONPath != "", from.Supplied != nil, from.Event != "")
}

func countSet(fields ...bool) int {
	return len(slices.DeleteFunc(fields, func(isSet bool) bool { return !isSet }))
}

func (v *validator) checkOutputs(r *Routine, path *field.Path) {
	names := nameSet{pattern: parameterName}
	for i, output := range r.Outputs.Parameters.Parameters {
		path, from := path.Index(i), output.ValueFrom
		names.add(&v.faults, path.Child("name"), output.Name)
		checkGlobalName(&v.faults, output.GlobalName, path)
		if (output.Value == nil) == (from == nil) {
			v.faults.add(path, "needs either value or valueFrom")
		} else if from != nil {
			v.checkOutputSource(r, from, path.Child("valueFrom"))
		}
	}
}

func checkGlobalName(faults *Faults, name string, output *field.Path) {
	if name != "" && !expression.HasTags(name) {
		(&nameSet{pattern: parameterName}).add(faults, output.Child("globalName"), name)
	}
}

// outputSources are the fields of valueFrom that each type of template can fill an output from.
var outputSources = map[string][]string{
	"container": {"path"}, "script": {"path"}, "containerSet": {"path"}, "resource": {"jsonPath", "jqFilter"},
	"suspend": {"supplied"}, "steps": {"parameter", "expression"}, "dag": {"parameter", "expression"},
}

func (v *validator) checkOutputSource(r *Routine, from *ValueFrom, path *field.Path) {
	templateType := r.types()[0]
	if templateType == "plugin" {
		return // The plugin is told of the source, and reads it as it likes.
	}
	sources := outputSources[templateType]
	if sourcesOf(from) != 1 || !slices.ContainsFunc(sources, func(name string) bool { return isSet(from, name) }) {
		v.faults.add(path, "an output of a template of type %s comes from %s alone", templateType,
			strings.Join(sources, " or "))
	}
	if from.Default == nil {
		v.failures().addExpression(path.Child("expression"), from.Expression)
		return
	}
	var faults Faults
	faults.addExpression(path.Child("expression"), from.Expression)
	v.warnings.addAll(faults, "the default stands in")
}

func (v *validator) checkPod(r *Routine, path *field.Path) {
	_, faults := r.TimeLimits(path, true)
	v.failures().addFaults(faults)
	v.checkContainers(r, path)
	checkArchiveLocation(v.failures(), r.ArchiveLocation, path.Child("archiveLocation"))
	switch {
	case r.Resource != nil:
		v.checkResource(r, path.Child("resource"))
	case r.HTTP != nil:
		checkHTTP(v.failures(), r.HTTP, path.Child("http"))
	case r.Data != nil:
		checkData(v.failures(), r.Data, path.Child("data"))
	case r.SendsRequest():
		checkPlugin(&v.faults, r.Template, path)
	}
}
