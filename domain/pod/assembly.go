package pod

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
)

// assembly adds Wakeline's own parts to a pod that is as its manifest declares it.
type assembly struct {
	Request
	Settings
	pod  *corev1.Pod
	spec *corev1.PodSpec
	// written is the template before an action was made a container.
	written *spec.Template
	patches helperPatches
	files   []protocol.File
	// steps are main, or a set's members. The reporter among them reports the outputs.
	steps    []string
	reporter string
	warnings []string
}

func newAssembly(pod *corev1.Pod, r Request, written *spec.Template, settings Settings) *assembly {
	steps := stepContainers(r.Template)
	return &assembly{
		Request: r, Settings: settings, pod: pod, spec: &pod.Spec, written: written,
		files: OutputFiles(r.Template.Outputs), steps: steps, reporter: reporterOf(steps),
		patches: takeHelperPatches(&pod.Spec, r.Template),
	}
}

func (a *assembly) assemble() error {
	a.warnOfOwnPod()
	addShim := a.addShim
	if isWindows(a.spec) {
		addShim = a.doWithoutShim
	}
	if err := addShim(); err != nil {
		return err
	}
	return a.patchHelpers()
}

// patchHelpers comes last, and so also notes the warnings in the pod.
func (a *assembly) patchHelpers() error {
	unused, err := a.patches.apply(a.spec)
	if warnings := slices.Concat(a.warnings, unused); len(warnings) > 0 {
		a.pod.Annotations[annotationWarnings] = strings.Join(warnings, "\n")
	}
	return err
}

func (a *assembly) addShim() error {
	wrapped, err := a.chooseWrapped()
	if err != nil {
		return err
	}
	a.addArgoVariables(wrapped)
	a.addArgoFiles()
	inputs, err := a.placeInputs(slices.Contains(wrapped, spec.MainContainer))
	if err != nil {
		return err
	}
	plan := wrapping{assembly: a, grace: GracePeriod(a.pod), adopt: inputs.adopt, saving: a.planSaving()}
	if err := a.addInstaller(wrapped, inputs); err != nil {
		return err
	}
	if plan.saving != nil {
		if err := a.addSaver(plan); err != nil {
			return err
		}
	}
	return plan.wrapAll(wrapped)
}

// doWithoutShim leaves the user's containers as they are.
func (a *assembly) doWithoutShim() error {
	needy := a.written.FieldThatNeedsShim()
	switch {
	case needy != "":
	case len(a.Inputs) > 0:
		needy = "inputs.artifacts"
	case len(a.Logs) > 0:
		needy = "archiveLogs"
	case a.CaptureResult:
		needy = "outputs.result"
	default:
		a.addArgoVariables(nil)
		return nil
	}
	return fmt.Errorf("%s: %s", needy, spec.NotOnWindows)
}

func isWindows(podSpec *corev1.PodSpec) bool {
	return podSpec.OS != nil && podSpec.OS.Name == corev1.Windows || spec.SelectsWindows(podSpec.NodeSelector, podSpec.Affinity)
}

func (a *assembly) warn(format string, arguments ...any) {
	a.warnings = append(a.warnings, strings.Join(strings.Fields(fmt.Sprintf(format, arguments...)), " "))
}

// userContainers are the manifest's, patches included. Adding a container outdates them.
func (a *assembly) userContainers() (containers []*corev1.Container) {
	for _, list := range [][]corev1.Container{a.spec.InitContainers, a.spec.Containers} {
		for i := range list {
			if !IsOwnContainer(list[i].Name) {
				containers = append(containers, &list[i])
			}
		}
	}
	return containers
}

// IsOwnContainer reports whether Wakeline has added the container of that name.
func IsOwnContainer(name string) bool {
	return name == spec.ShimContainer || name == LoaderContainer || name == SaverContainer || name == MoverContainer ||
		name == TokensContainer
}

func (a *assembly) storesArtifacts() bool { return len(a.Outputs)+len(a.Logs) > 0 }

func (a *assembly) hasOutputs() bool {
	return a.CaptureResult || len(a.files) > 0 || a.storesArtifacts() || len(a.Plugins) > 0
}
