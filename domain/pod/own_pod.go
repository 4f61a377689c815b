package pod

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
)

// maxTaskBytes bounds the texts that a worker is handed for one step. A pod compresses them, and names what is too large.
const maxTaskBytes = 1 << 20

// warnOfOwnPod is silent about a step that would have shared only by default.
func (a *assembly) warnOfOwnPod() {
	why := a.Unshared
	if why == "" && a.written.AskedReuse(a.Workflow.PodMetadata).Shares() {
		why = a.needsOwnPod()
	}
	if why != "" {
		a.warn("%s", spec.OwnPodWarning(why))
	}
}

// needsOwnPod says what the declared pod has that a worker cannot give to a process, or gives "".
func (a *assembly) needsOwnPod() string {
	switch {
	case a.Unshared != "":
		return a.Unshared
	case a.Shim.CallbackURL == "":
		return "this installation has no --callback-url, by which a worker would ask for steps"
	case a.written.NeedsOwnPod() != "":
		return a.written.NeedsOwnPod()
	}
	for _, obstacle := range []func() string{
		a.obstacleInPod, a.obstacleInContainer, a.obstacleInVariables, a.obstacleInMetadata, a.obstacleInFiles, a.obstacleInSize,
	} {
		if why := obstacle(); why != "" {
			return why
		}
	}
	return ""
}

func (a *assembly) obstacleInPod() string {
	switch {
	case isWindows(a.spec):
		return "it runs on Windows, where there is no shim"
	case mayActOnPod(a.written.Resource, a.Name):
		return "its manifest or its flags name its own pod"
	case containersIn(a.spec) > 1+a.pluginContainerCount():
		return "its podSpecPatch adds containers"
	case len(a.AvoidHosts) > 0:
		return "its retryStrategy keeps this attempt off the nodes where earlier ones failed"
	case a.spec.RestartPolicy != corev1.RestartPolicyNever || MainOf(a.spec).RestartPolicy != nil:
		return "it has a restartPolicy, by which the kubelet would start it again"
	case a.spec.HostPID || *cmp.Or(a.spec.ShareProcessNamespace, new(false)):
		return "it has hostPID or shareProcessNamespace, so that a worker could not tell which processes it has left"
	}
	return ""
}

// podKind matches the ways in which a manifest or kubectl's arguments say "pod".
var podKind = regexp.MustCompile(`(?i)(^|[^\w-])(po|pods?)($|[^\w-])`)

// mayActOnPod is false for a step that only names another object after its pod, as many do to make a name unique.
func mayActOnPod(resource *spec.Resource, name string) bool {
	if resource == nil {
		return false
	}
	text := resource.Manifest + " " + strings.Join(resource.Flags, " ")
	return strings.Contains(text, name) && podKind.MatchString(strings.ReplaceAll(text, name, "name"))
}

func (a *assembly) obstacleInContainer() string {
	main := MainOf(a.spec)
	expandsPath := func(mount corev1.VolumeMount) bool { return mount.SubPathExpr != "" }
	switch {
	case main.TTY || main.Stdin:
		return "its podSpecPatch sets tty or stdin, which are a container's and not a process's"
	case main.Lifecycle != nil || cmp.Or(main.StartupProbe, main.ReadinessProbe, main.LivenessProbe) != nil:
		return "it has probes or lifecycle hooks, which the kubelet runs for a container and not for a process"
	case slices.ContainsFunc(main.VolumeMounts, expandsPath):
		return "it has a subPathExpr, which the kubelet expands once for each pod"
	case a.written.RunsAction():
		if !slices.Equal(slices.Concat(main.Command, main.Args), []string{ActionsPath}) {
			return "its podSpecPatch changes the command of Wakeline's own program"
		}
	case a.pod.Annotations[AnnotationWrap] == "false":
		return AnnotationWrap + ` is "false", and a worker is the shim`
	case len(main.Command) == 0:
		if image, _ := a.imageOf(main, !a.hasOutputs()); image.Problem != "" { // An image that is not known yet is asked for later.
			return "it has no command, and the entrypoint of its image cannot be read"
		}
	}
	return ""
}

func (a *assembly) obstacleInVariables() string {
	variables := MainOf(a.spec).Env
	for i, variable := range variables {
		if strings.HasPrefix(variable.Name, "ARGO_DEBUG_PAUSE_") {
			return "it has " + variable.Name + ", for which one has to enter its pod"
		}
		if _, isKnown := a.valueOf(variable); isKnown || a.written.RunsAction() {
			continue
		}
		// In a worker, the kubelet's variables come before all of a step's.
		isAffected := func(earlier corev1.EnvVar) bool {
			return earlier.Name == variable.Name || strings.Contains(earlier.Value, "$("+variable.Name+")")
		}
		if slices.ContainsFunc(variables[:i], isAffected) {
			return "its variable " + variable.Name + " has a valueFrom, and an earlier one has or reads that name"
		}
	}
	return ""
}

func (a *assembly) obstacleInMetadata() string {
	if a.pod.Labels[spec.LabelCompleted] != "" {
		return "its labels need a pod that is labelled " + spec.LabelCompleted + " when the step ends"
	}
	for _, volume := range a.spec.Volumes {
		for _, item := range downwardFiles(volume) {
			if a.differsInWorker(item.FieldRef) {
				return fmt.Sprintf("its volume %s shows %s, which is not the same in a worker", volume.Name, item.FieldRef.FieldPath)
			}
		}
	}
	return ""
}

func downwardFiles(volume corev1.Volume) (items []corev1.DownwardAPIVolumeFile) {
	if volume.DownwardAPI != nil {
		return volume.DownwardAPI.Items
	}
	for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
		if source.DownwardAPI != nil {
			items = append(items, source.DownwardAPI.Items...)
		}
	}
	return items
}

// obstacleInFiles finds a path that a worker would have to clear between steps, and may not.
func (a *assembly) obstacleInFiles() string {
	if a.written.RunsAction() {
		if len(a.Inputs) > 0 || a.storesArtifacts() {
			return "it has artifacts or an archived log, and the worker of such steps moves none"
		}
		return ""
	}
	main := MainOf(a.spec)
	type use struct{ what, at string }
	uses := []use{{"script", protocol.ScriptPath}, {"folder of Argo's files", protocol.ArgoFolder}}
	isReadOnly := *cmp.Or(cmp.Or(main.SecurityContext, &corev1.SecurityContext{}).ReadOnlyRootFilesystem, new(false))
	for _, input := range a.Inputs {
		at := path.Join("/", input.Path)
		if mount, isMounted := mountAround(main, at); mount.ReadOnly || (!isMounted && isReadOnly) {
			return fmt.Sprintf("its input %s is at %s, where its container cannot write", input.Name, at)
		}
		uses = append(uses, use{"input " + input.Name, at})
	}
	for _, output := range a.Outputs {
		uses = append(uses, use{"output " + output.Name, resolvedIn(main, output.Path)})
	}
	for _, file := range a.files {
		uses = append(uses, use{"output " + file.Name, resolvedIn(main, file.Path)})
	}
	for _, use := range uses {
		if volume := a.keptVolumeAt(main, use.at); volume != "" {
			return fmt.Sprintf("its %s is on the volume %s, which is no emptyDir, so that a worker may not clear "+
				"what an earlier step has left at %s", use.what, volume, use.at)
		}
	}
	return ""
}

// resolvedIn stays relative if only the image knows the working directory.
func resolvedIn(container *corev1.Container, at string) string {
	if path.IsAbs(at) {
		return path.Clean(at)
	}
	return path.Join(container.WorkingDir, at)
}

// keptVolumeAt names a volume, other than an emptyDir, that holds the path or is mounted inside it.
func (a *assembly) keptVolumeAt(container *corev1.Container, at string) string {
	around, _ := mountAround(container, at)
	for _, mount := range container.VolumeMounts {
		mountedAt := path.Join("/", mount.MountPath)
		if (mountedAt == around.MountPath || isWithin(mountedAt, at)) && !isEmptyDir(a.spec, mount.Name) {
			return mount.Name
		}
	}
	return ""
}

func isEmptyDir(podSpec *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(podSpec.Volumes, func(volume corev1.Volume) bool {
		// The API server makes an emptyDir of a volume that has no source.
		return volume.Name == name && (volume.EmptyDir != nil || volume.VolumeSource == corev1.VolumeSource{})
	})
}

func (a *assembly) obstacleInSize() string {
	if checkSizes(a.pod) != nil {
		return "it has an argument or a variable that is larger than Linux allows"
	}
	size := MainOf(a.spec).Size()
	if hasScript(a.Template) {
		size += len(a.Template.Script.Source)
	}
	for _, input := range a.Inputs {
		if input.Raw != nil {
			size += len(input.Raw.Data)
		}
	}
	if size > maxTaskBytes {
		return fmt.Sprintf("its script, arguments and raw artifacts have %d KiB, and a worker takes %d KiB", size>>10, maxTaskBytes>>10)
	}
	return ""
}
