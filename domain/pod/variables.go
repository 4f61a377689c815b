package pod

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// maxPodBytes leaves some of etcd's 1.5 MiB to the pod's status.
	maxPodBytes = 1470 << 10
	// maxPackedBytes has room for 1 MiB that does not compress at all.
	maxPackedBytes = 1400 << 10
)

// carried gives value as JSON in the variable of that name, or in its pieces.
func carried(name string, value any) ([]corev1.EnvVar, error) {
	encoded, err := json.Marshal(value)
	if len(encoded) > protocol.PieceBytes/2 { // Escaping may double it.
		return packed(name, encoded)
	}
	return []corev1.EnvVar{{Name: name, Value: verbatim(string(encoded))[0]}}, err
}

func packed(name string, content []byte) (variables []corev1.EnvVar, err error) {
	size := 0
	for i, piece := range protocol.Pack(content) {
		variables, size = append(variables, corev1.EnvVar{Name: protocol.PieceName(name, i), Value: piece}), size+len(piece)
	}
	if size > maxPackedBytes {
		return nil, fmt.Errorf("%d KiB once compressed, and a pod can carry %d KiB", size>>10, maxPackedBytes>>10)
	}
	return variables, nil
}

// verbatim keeps the kubelet from expanding $(NAME) and $$ in texts.
func verbatim(texts ...string) []string {
	escaped := make([]string, len(texts))
	for i, text := range texts {
		escaped[i] = strings.ReplaceAll(text, "$", "$$")
	}
	return escaped
}

// checkSizes refuses what Linux or etcd would, whose own errors do not say what is too large.
func checkSizes(pod *corev1.Pod) error {
	tooLarge := func(container, place string, size int) error {
		return fmt.Errorf(
			"container %s: %s has %d bytes, and Linux allows an argument or a variable %d; "+
				"use so large a value in a script's source, or pass it as an artifact",
			container,
			place,
			size,
			protocol.MaxArgumentBytes,
		)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, argument := range slices.Concat(container.Command, container.Args) {
			if len(argument) > protocol.MaxArgumentBytes {
				return tooLarge(container.Name, fmt.Sprintf("the argument %q", expression.Abbreviate(argument)), len(argument))
			}
		}
		for _, variable := range container.Env {
			if size := len(variable.Name) + len("=") + len(variable.Value); size > protocol.MaxArgumentBytes {
				return tooLarge(container.Name, "the variable "+variable.Name, size)
			}
		}
	}
	if size := pod.Size(); size > maxPodBytes {
		return fmt.Errorf("with its script, arguments and raw artifacts the pod has %d KiB, and Kubernetes stores %d KiB",
			size>>10, maxPodBytes>>10)
	}
	return nil
}
