package pod

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/shim/protocol"
)

// Shim is how the helper gets into pods, and how it reaches Wakeline.
type Shim struct {
	// Image holds the shim alone. The other two add a program each, and if empty are Image.
	Image, ArtifactsImage, ActionsImage string
	PullPolicy                          corev1.PullPolicy
	PullSecrets                         []string
	// Resources are those of each of Wakeline's own containers. Unset, they follow the step's.
	Resources *corev1.ResourceRequirements
	// CallbackURL is Wakeline's address as pods see it.
	CallbackURL string
	// CallbackCA has, as PEM, the authorities that the shim trusts for it in place of the image's.
	CallbackCA string
	// Secret signs upload tokens.
	Secret []byte
	// NoAnnouncements is for a runner that sees an exit at once.
	NoAnnouncements bool
}

// UploadRoute is where the shim posts large outputs, followed by /WORKFLOW-UID/POD.
const UploadRoute = "/shim/v1/outputs"

var (
	shimMount = corev1.VolumeMount{Name: "wakeline-shim", MountPath: protocol.Folder}
	workMount = corev1.VolumeMount{Name: "wakeline-work", MountPath: protocol.WorkFolder}
	argoMount = corev1.VolumeMount{Name: "wakeline-argo", MountPath: protocol.ArgoFolder}
)

func emptyDir() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

// reach gives the path by which a container runs a program of Wakeline's: the installed copy, unless
// its own image has one. Either way it gets the volume that has the pod's key.
func (s Shim) reach(podSpec *corev1.PodSpec, container *corev1.Container, program string) string {
	readOnly := shimMount
	readOnly.ReadOnly = true
	mountOnce(podSpec, container, readOnly, emptyDir())
	if s.holds(container.Image, program) {
		return program
	}
	return protocol.InstalledPath
}
