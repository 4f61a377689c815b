package local

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
)

// The fields that the local runner honours. Those about pulling an image are moot: nothing is pulled.
var (
	podFields = strings.Fields(`containers initContainers volumes restartPolicy shareProcessNamespace nodeName hostNetwork
		activeDeadlineSeconds terminationGracePeriodSeconds imagePullSecrets securityContext`)
	containerFields = strings.Fields(`name image imagePullPolicy command args workingDir env envFrom volumeMounts ports
		readinessProbe terminationMessagePath terminationMessagePolicy securityContext`)
	securityFields = strings.Fields(
		`runAsUser runAsGroup runAsNonRoot readOnlyRootFilesystem allowPrivilegeEscalation capabilities`,
	)
	mountFields       = strings.Fields(`name mountPath readOnly subPath subPathExpr`)
	volumeFields      = strings.Fields(`name emptyDir configMap secret downwardAPI projected`)
	projectionFields  = strings.Fields(`configMap secret downwardAPI`)
	environmentFields = strings.Fields(`configMapKeyRef secretKeyRef fieldRef`)
)

// otherFields names the fields of value that are set and not among the honoured. Going by what is
// honoured refuses whatever Kubernetes adds later, too.
func otherFields(value any, honoured []string) []string {
	encoded, _ := json.Marshal(value) // Kubernetes' types always encode.
	var set map[string]json.RawMessage
	_ = json.Unmarshal(encoded, &set)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(name string) bool {
		return slices.Contains(honoured, name) || string(set[name]) == "{}"
	})
}

func (r *Runner) unsupportedFields(p *corev1.Pod) []string {
	podSpec := p.Spec
	if token := podSpec.AutomountServiceAccountToken; token != nil && !*token {
		podSpec.AutomountServiceAccountToken = nil
	}
	names := slices.Concat(otherFields(podSpec, podFields), otherFields(podSpec.SecurityContext, securityFields))
	if podSpec.RestartPolicy != corev1.RestartPolicyNever {
		names = append(names, "restartPolicy")
	}
	for _, volume := range podSpec.Volumes {
		if isIdentity(p, volume) {
			continue
		}
		if _, isShared := r.sharedSource(p.Namespace, volume); !isShared {
			names = slices.Concat(names, otherFields(volume, volumeFields), otherFields(volume.EmptyDir, nil))
		}
		for _, projection := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			names = append(names, otherFields(projection, projectionFields)...)
		}
	}
	for i, container := range slices.Concat(podSpec.InitContainers, podSpec.Containers) {
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways &&
			i < len(podSpec.InitContainers) {
			container.RestartPolicy = nil
		}
		if !runsOwnProgram(container) && !pod.IsOwnContainer(container.Name) {
			names = append(names, unsupportedContainerFields(container)...)
		}
	}
	return names
}

func unsupportedContainerFields(container corev1.Container) []string {
	security := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
	names := slices.Concat(otherFields(container, containerFields), otherFields(security, securityFields),
		otherFields(security.Capabilities, []string{"drop"}))
	for _, mount := range container.VolumeMounts {
		names = append(names, otherFields(mount, mountFields)...)
	}
	for _, variable := range container.Env {
		names = append(names, otherFields(variable.ValueFrom, environmentFields)...)
	}
	isMapped := func(port corev1.ContainerPort) bool { return port.HostPort != 0 && port.HostPort != port.ContainerPort }
	if slices.ContainsFunc(container.Ports, isMapped) {
		names = append(names, "ports")
	}
	if container.ReadinessProbe != nil && !canProbe(container.ReadinessProbe) {
		names = append(names, "readinessProbe")
	}
	return names
}

// refuse names those of the fields that the user has not said to do without.
func (r *Runner) refuse(names []string) error {
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(r.Ignore, name) })
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	list := strings.Join(slices.Compact(names), ",")
	return fmt.Errorf("the local runner cannot honour %s; use a cluster, or run without by adding --local-ignore %[1]s", list)
}
