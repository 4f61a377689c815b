package pod

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/shim/protocol"
)

// maxPackedBytes keeps a pod under etcd's 1.5 MiB, and has room for 1 MiB that does not compress at all.
const maxPackedBytes = 1400 << 10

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
