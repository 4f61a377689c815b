package pod

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	scriptVolume = "wakeline-script"
	// AnnotationScript holds a script's source, which the kubelet turns into its file.
	AnnotationScript = "wakeline.io/script"
	// maxAnnotatedScript leaves half of the 256 KiB that a pod's annotations may hold to others.
	maxAnnotatedScript = 128 << 10
	// maxPackedScript keeps the pod under etcd's 1.5 MiB.
	maxPackedScript = 1 << 20
	scriptPieceSize = 100 << 10
)

func isLargeScript(template *spec.Template) bool {
	return template.Script != nil && len(template.Script.Source) > maxAnnotatedScript
}

// addScript needs no init container, unless the script is large: then the shim's writes the file.
func addScript(pod *corev1.Pod, source string) {
	volume := corev1.Volume{Name: scriptVolume}
	if len(source) > maxAnnotatedScript {
		volume.EmptyDir = &corev1.EmptyDirVolumeSource{}
	} else {
		pod.Annotations[AnnotationScript] = source
		volume.DownwardAPI = &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
			Path:     "script",
			Mode:     new(int32(0o755)),
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + AnnotationScript + "']"},
		}}}
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	main := MainOf(&pod.Spec)
	main.VolumeMounts = append(main.VolumeMounts, scriptMount)
	main.Args = append(main.Args, protocol.ScriptPath)
}

var scriptMount = corev1.VolumeMount{Name: scriptVolume, MountPath: protocol.ScriptFolder}

// packScript gives a large script as the variables that the shim unpacks.
func packScript(source string) ([]corev1.EnvVar, error) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	if _, err := writer.Write([]byte(source)); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	packed := base64.StdEncoding.AppendEncode(nil, zipped.Bytes())
	if len(packed) > maxPackedScript {
		return nil, fmt.Errorf("script.source: %d KiB once compressed, and a pod can carry %d KiB", len(packed)>>10, maxPackedScript>>10)
	}
	var pieces []corev1.EnvVar
	for piece := range slices.Chunk(packed, scriptPieceSize) {
		pieces = append(pieces, corev1.EnvVar{Name: protocol.ScriptVariable + strconv.Itoa(len(pieces)), Value: string(piece)})
	}
	return pieces, nil
}
