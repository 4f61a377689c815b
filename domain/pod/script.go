package pod

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
)

var scriptMount = corev1.VolumeMount{Name: "wakeline-script", MountPath: protocol.ScriptFolder}

func hasScript(template *spec.Template) bool {
	return template.Script != nil && template.Script.Source != ""
}

// mountScript makes the volume that the installer writes the script to. An annotation would need no installer, but
// log shippers copy annotations to every line, and the runtime lists those of all of a node's pods in one message.
func mountScript(podSpec *corev1.PodSpec, template *spec.Template) {
	main := MainOf(podSpec)
	mountOnce(podSpec, main, scriptMount, emptyDir())
	mirrorMounts(podSpec, template, scriptMount)
	main.Args = append(main.Args, protocol.ScriptPath)
}
