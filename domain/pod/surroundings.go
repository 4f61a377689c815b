package pod

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// addArgoVariables gives the user's containers what Argo would. They come first, so that others can refer to them.
func (a *assembly) addArgoVariables() {
	if a.written.RunsAction() {
		return
	}
	shared := []corev1.EnvVar{
		{Name: "ARGO_NODE_ID", Value: a.NodeID},
		{Name: "ARGO_WORKFLOW_NAME", Value: a.Owner.Name},
		{Name: "ARGO_DEADLINE", Value: a.Deadline.UTC().Format(time.RFC3339)},
		{Name: "ARGO_INCLUDE_SCRIPT_OUTPUT", Value: strconv.FormatBool(a.CaptureResult)},
		{Name: "ARGO_PROGRESS_FILE", Value: protocol.ProgressPath},
		{Name: "ARGO_PROGRESS_FILE_TICK_DURATION", Value: "3s"},
		{Name: "ARGO_PROGRESS_PATCH_TICK_DURATION", Value: "1m0s"},
	}
	if grace := a.spec.TerminationGracePeriodSeconds; grace != nil {
		shared = append(shared, corev1.EnvVar{Name: "ARGO_TERMINATION_GRACE_PERIOD_SECONDS", Value: strconv.FormatInt(*grace, 10)})
	}
	for _, container := range a.userContainers() {
		offerVariables(container, append([]corev1.EnvVar{{Name: "ARGO_CONTAINER_NAME", Value: container.Name}}, shared...)...)
	}
	for i := range a.spec.InitContainers {
		offerVariables(&a.spec.InitContainers[i], a.templateVariable())
	}
}

// offerVariables leaves out those that the container sets itself.
func offerVariables(container *corev1.Container, offered ...corev1.EnvVar) {
	offered = slices.DeleteFunc(offered, func(variable corev1.EnvVar) bool { return hasVariable(container.Env, variable.Name) })
	container.Env = slices.Concat(offered, container.Env)
}

func hasVariable(variables []corev1.EnvVar, name string) bool {
	return slices.ContainsFunc(variables, func(variable corev1.EnvVar) bool { return variable.Name == name })
}

func (a *assembly) addArgoFiles() {
	for _, container := range a.userContainers() {
		mountOnce(a.spec, container, argoMount, emptyDir())
	}
}

// maxShownTemplate keeps a large template from being in its pod twice.
const maxShownTemplate = 16 << 10

// templateVariable is the template as a step may read it, which programs do to learn where their outputs go.
func (a *assembly) templateVariable() corev1.EnvVar {
	type shownTemplate struct {
		spec.Template
		ArchiveLocation *events.Location `json:"archiveLocation,omitempty"`
	}
	shown := shownTemplate{Template: *a.written}
	if !a.Archive.IsZero() {
		shown.ArchiveLocation = &a.Archive
	}
	encoded, _ := json.Marshal(shown) // It was decoded from a manifest.
	if len(encoded) > maxShownTemplate {
		shown.Template = spec.Template{Name: shown.Name}
		encoded, _ = json.Marshal(shown)
	}
	return corev1.EnvVar{Name: protocol.TemplateVariable, Value: verbatim(string(encoded))[0]}
}
