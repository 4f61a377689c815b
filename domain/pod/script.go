package pod

import (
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
)

func isLargeScript(template *spec.Template) bool {
	return template.Script != nil && len(template.Script.Source) > maxAnnotatedScript
}

// addScript needs no init container, unless the script is large: then the shim's writes the file.
func addScript(pod *corev1.Pod, source string) {
	volume := corev1.Volume{Name: scriptVolume}
	if len(source) > maxAnnotatedScript {
		volume.VolumeSource = emptyDir()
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
