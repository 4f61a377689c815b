package local

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
)

// The fields that the local runner honours. Those about pulling an image are moot: nothing is pulled.
var (
	podFields = strings.Fields(`containers initContainers volumes restartPolicy shareProcessNamespace nodeName hostNetwork
		activeDeadlineSeconds terminationGracePeriodSeconds imagePullSecrets securityContext`)
	containerFields   = strings.Fields(`name image imagePullPolicy command args workingDir env envFrom volumeMounts terminationMessagePath securityContext`)
	securityFields    = strings.Fields(`runAsUser runAsGroup runAsNonRoot readOnlyRootFilesystem allowPrivilegeEscalation capabilities`)
	mountFields       = strings.Fields(`name mountPath readOnly`)
	volumeFields      = strings.Fields(`name emptyDir configMap secret downwardAPI`)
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

func unsupportedFields(podSpec *corev1.PodSpec) []string {
	names := slices.Concat(otherFields(podSpec, podFields), otherFields(podSpec.SecurityContext, securityFields))
	if len(podSpec.Containers) > 1 {
		names = append(names, "containers")
	}
	if podSpec.RestartPolicy != corev1.RestartPolicyNever {
		names = append(names, "restartPolicy")
	}
	for _, volume := range podSpec.Volumes {
		names = slices.Concat(names, otherFields(volume, volumeFields), otherFields(volume.EmptyDir, nil))
	}
	for _, container := range slices.Concat(podSpec.InitContainers, podSpec.Containers) {
		if container.Name == spec.ShimContainer {
			continue
		}
		security := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		names = slices.Concat(names, otherFields(container, containerFields), otherFields(security, securityFields),
			otherFields(security.Capabilities, []string{"drop"}))
		for _, mount := range container.VolumeMounts {
			names = append(names, otherFields(mount, mountFields)...)
		}
		for _, variable := range container.Env {
			names = append(names, otherFields(variable.ValueFrom, environmentFields)...)
		}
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
