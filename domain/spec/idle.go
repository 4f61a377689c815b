package spec

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// trimmer takes out of a template the fields that do nothing under Argo either, and has a warning for each. So what
// is warned about is never acted on. The warnings' paths start at the template.
type trimmer struct{ warnings warnings }

// drop clears those of the named fields that owner has.
func drop[T any](t *trimmer, owner *T, at *field.Path, why string, names ...string) {
	warnOfIdle(&t.warnings, owner, at, why, names...)
	for _, name := range names {
		member(owner, name).SetZero()
	}
}

// withoutIdleFields leaves declared as it is.
func withoutIdleFields(declared *Template) (*Template, warnings) {
	if len(declared.types()) != 1 {
		return declared, nil
	}
	t, template := &trimmer{}, *declared
	approval, other := splitApproval(declared.Metadata)
	if !declared.RunsPod() {
		template.Metadata = other
	}
	for _, group := range declared.idleFields() {
		drop(t, &template, nil, group.why, group.names...)
	}
	if !declared.RunsPod() {
		template.Metadata = approval // It is all that such a template's metadata is for.
	}
	t.trimInputs(&template)
	t.trimOutputParameters(&template)
	t.trimOutputArtifacts(&template)
	t.trimBody(&template)
	return &template, t.warnings
}

func (t *trimmer) trimInputs(template *Template) {
	inputs, path := &template.Inputs, field.NewPath("inputs")
	inputs.Parameters, inputs.Artifacts = slices.Clone(inputs.Parameters), slices.Clone(inputs.Artifacts)
	for i := range inputs.Parameters {
		input, at := &inputs.Parameters[i], path.Child("parameters").Index(i)
		drop(t, input, at, "it is for outputs", "globalName")
		const why = "an input is read only from configMapKeyRef"
		if input.ConfigMapKeyRef() == nil {
			drop(t, input, at, why, "valueFrom")
			continue
		}
		input.ValueFrom = new(*input.ValueFrom)
		drop(t, input.ValueFrom, at.Child("valueFrom"), why, otherSources...)
	}
	for i := range inputs.Artifacts {
		input, at := &inputs.Artifacts[i], path.Child("artifacts").Index(i)
		drop(t, input, at, "an input takes an artifact from an argument", "fromExpression")
		drop(t, input, at, "it is for outputs", "artifactGC", "globalName", "archiveLogs")
		if !template.RunsPod() {
			drop(t, input, at, "it is for a template that runs a pod", "mode", "recurseMode")
		}
	}
}

func (t *trimmer) trimOutputParameters(template *Template) {
	templateType := template.types()[0]
	var kept []Parameter
	for i, output := range template.Outputs.Parameters.Parameters {
		at := field.NewPath("outputs", "parameters").Index(i).Child("valueFrom")
		from := output.ValueFrom
		switch {
		case from == nil || output.Value != nil || templateType == "plugin":
		case outputSources[templateType] == nil:
			t.warnings.addIdle(at, "the only output of a template of type "+templateType+" is its result")
			continue
		case template.Suspend != nil && from.Supplied == nil:
			t.warnings.addIdle(at, "the outputs of a suspend template come from supplied")
			continue
		default:
			output.ValueFrom = new(*from)
			drop(t, output.ValueFrom, at, "an output is not read from there", "configMapKeyRef", "event")
		}
		kept = append(kept, output)
	}
	template.Outputs.Parameters.Parameters = kept
}

func (t *trimmer) trimOutputArtifacts(template *Template) {
	outputs, path := &template.Outputs.Parameters, field.NewPath("outputs")
	if template.Suspend != nil || template.HTTP != nil {
		drop(t, outputs, path, "a template of type "+template.types()[0]+" makes no files", "artifacts")
	}
	outputs.Artifacts = slices.Clone(outputs.Artifacts)
	for i := range outputs.Artifacts {
		output, at := &outputs.Artifacts[i], path.Child("artifacts").Index(i)
		drop(t, output, at, "it is for inputs", "mode", "recurseMode")
		drop(t, output, at, "it is for archiveLocation", "archiveLogs")
		if template.RunsPod() {
			drop(t, output, at, "a pod's output comes from its path", "from", "fromExpression", "subPath")
			continue
		}
		drop(t, output, at, "it is for the template whose pod saves the artifact", "artifactGC")
		if output.FromExpression != "" {
			drop(t, output, at, "fromExpression outranks it", "from")
		}
		if output.From != "" || output.FromExpression != "" {
			drop(t, output, at, "the artifact stays where it was saved", stores...)
		}
	}
}

func (t *trimmer) trimBody(template *Template) {
	switch {
	case template.HTTP != nil:
		template.HTTP = new(*template.HTTP)
		t.trimRequest(template.HTTP, field.NewPath("http"))
	case template.ContainerSet != nil:
		if strategy := template.ContainerSet.RetryStrategy; strategy != nil && strategy.Retries == nil {
			template.ContainerSet = new(*template.ContainerSet)
			drop(t, template.ContainerSet, field.NewPath("containerSet"), "it has no retries", "retryStrategy")
		}
	case template.Resource != nil:
		if slices.Contains([]string{"get", "create", "apply", "delete", "replace"}, template.Resource.Action) {
			template.Resource = new(*template.Resource)
			drop(t, template.Resource, field.NewPath("resource"), "it is for the action patch", "mergeStrategy")
		}
	case template.Data != nil && template.Data.Source.ArtifactPaths != nil:
		source := *template.Data.Source.ArtifactPaths
		drop(t, &source, field.NewPath("data", "source", "artifactPaths"), "a listing needs only a location",
			"from", "fromExpression", "subPath", "path", "mode", "recurseMode", "optional", "archive", "archiveLogs",
			"globalName", "artifactGC")
		template.Data = &Data{Source: DataSource{ArtifactPaths: &source}, Transformation: template.Data.Transformation}
	}
}

func (t *trimmer) trimRequest(request *HTTP, path *field.Path) {
	if request.BodyFrom != nil {
		drop(t, request, path, "bodyFrom outranks it", "body")
	}
	request.Headers = slices.Clone(request.Headers)
	for i := range request.Headers {
		header, at := &request.Headers[i], path.Child("headers").Index(i)
		if header.ValueFrom != nil && header.ValueFrom.SecretKeyRef != nil {
			drop(t, header, at, "valueFrom outranks it", "value")
		} else {
			drop(t, header, at, "it has no secretKeyRef", "valueFrom")
		}
	}
}
