package pod

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// argoVariables are what Argo gives a user's container.
func (a *assembly) argoVariables(container string) map[string]string {
	if a.written.RunsAction() {
		return nil
	}
	variables := map[string]string{
		"ARGO_CONTAINER_NAME":               container,
		"ARGO_NODE_ID":                      a.NodeID,
		"ARGO_WORKFLOW_NAME":                a.Owner.Name,
		"ARGO_DEADLINE":                     a.Deadline.UTC().Format(time.RFC3339),
		"ARGO_INCLUDE_SCRIPT_OUTPUT":        strconv.FormatBool(a.CaptureResult),
		"ARGO_PROGRESS_FILE":                protocol.ProgressPath,
		"ARGO_PROGRESS_FILE_TICK_DURATION":  "3s",
		"ARGO_PROGRESS_PATCH_TICK_DURATION": "1m0s",
	}
	if grace := a.spec.TerminationGracePeriodSeconds; grace != nil {
		variables["ARGO_TERMINATION_GRACE_PERIOD_SECONDS"] = strconv.FormatInt(*grace, 10)
	}
	maps.Copy(variables, a.TraceVariables)
	return variables
}

// addArgoVariables puts them in the pod only where no shim sets them, or where the kubelet needs them: the API server
// tracks each variable on every write. They come first, so that others can refer to them.
func (a *assembly) addArgoVariables(wrapped []string) {
	for _, container := range a.userContainers() {
		if slices.Contains(wrapped, container.Name) && !kubeletMayReadArgoVariables(container) {
			continue
		}
		variables := a.argoVariables(container.Name)
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			offerVariable(container, corev1.EnvVar{Name: name, Value: verbatim(variables[name])[0]})
		}
	}
	for i := range a.spec.InitContainers {
		offerVariable(&a.spec.InitContainers[i], a.templateVariable())
	}
}

// kubeletMayReadArgoVariables reports whether it expands one, or runs a command beside the shim's.
func kubeletMayReadArgoVariables(container *corev1.Container) bool {
	texts := slices.Concat(container.Command, container.Args)
	for _, variable := range container.Env {
		texts = append(texts, variable.Value)
	}
	for _, mount := range container.VolumeMounts {
		texts = append(texts, mount.SubPathExpr)
	}
	hasProbes := cmp.Or(container.StartupProbe, container.ReadinessProbe, container.LivenessProbe) != nil
	expandsOne := slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(text, "$(ARGO_") || strings.Contains(text, "$(TRACEPARENT)") || strings.Contains(text, "$(TRACESTATE)")
	})
	return expandsOne || hasProbes || container.Lifecycle != nil
}

// offerVariable leaves alone one that the container sets itself.
func offerVariable(container *corev1.Container, offered corev1.EnvVar) {
	if !hasVariable(container.Env, offered.Name) {
		container.Env = slices.Insert(container.Env, 0, offered)
	}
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

// shimWritesTemplate spares the installer of a pod with one container a variable and a mount, which the API server
// would track on every write.
func (a *assembly) shimWritesTemplate(wrapped []string) bool {
	return len(wrapped) == 1 && len(a.userContainers()) == 1 && !a.written.RunsAction()
}

func (a *assembly) templateVariable() corev1.EnvVar {
	return corev1.EnvVar{Name: protocol.TemplateVariable, Value: verbatim(string(a.shownTemplate()))[0]}
}

// shownTemplate is the template as a step may read it, which programs do to learn where their outputs go.
func (a *assembly) shownTemplate() json.RawMessage {
	type withArchive struct {
		spec.Template
		ArchiveLocation *events.Location `json:"archiveLocation,omitempty"`
	}
	shown := withArchive{Template: *a.written}
	if !a.Archive.IsZero() {
		shown.ArchiveLocation = &a.Archive
	}
	encoded, _ := json.Marshal(shown) // It was decoded from a manifest.
	if len(encoded) > maxShownTemplate {
		shown.Template = spec.Template{Name: shown.Name}
		encoded, _ = json.Marshal(shown)
	}
	return encoded
}
