package pod

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// Shim is how the helper gets into pods, and how it reaches Wakeline.
type Shim struct {
	Image       string
	PullPolicy  corev1.PullPolicy
	PullSecrets []string
	// Resources are the init container's. Unset, it takes the main container's: a pod is charged for
	// the larger of the two, so any quota or limit range that admits the step admits the shim.
	Resources *corev1.ResourceRequirements
	// CallbackURL is Wakeline's address as pods see it.
	CallbackURL string
	// CallbackCA has, as PEM, the authorities that the shim trusts for it in place of the image's.
	CallbackCA string
	// Secret signs upload tokens.
	Secret []byte
}

// UploadRoute is where the shim posts large outputs, followed by /WORKFLOW-UID/POD.
const UploadRoute = "/shim/v1/outputs"

// Token lets its bearer upload one pod's outputs.
func (s Shim) Token(workflowUID, pod string) string {
	mac := hmac.New(sha256.New, s.Secret)
	mac.Write([]byte(workflowUID + "/" + pod))
	return hex.EncodeToString(mac.Sum(nil))
}

// Entrypoint is what an image runs by default.
type Entrypoint struct {
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	// User is the image's own, as its configuration has it: empty for root. It is nil if that is not known.
	User *string `json:"-"`
	// Problem says why the image could not be read.
	Problem string `json:"-"`
}

// ImageQuery is an image, with what its pod would pull it by.
type ImageQuery struct {
	Image, Namespace, ServiceAccount string
	PullSecrets                      []string
	// Architecture is empty unless the pod selects one.
	Architecture string
}

// EntrypointNeededError asks the caller of Build to look an image up.
type EntrypointNeededError struct{ Query ImageQuery }

func (e *EntrypointNeededError) Error() string {
	return fmt.Sprintf("the entrypoint of %s is not known", e.Query.Image)
}

const (
	shimVolume = "wakeline-shim"
	shimUser   = 8737
)

var (
	shimMount = corev1.VolumeMount{Name: shimVolume, MountPath: protocol.Folder}
	workMount = corev1.VolumeMount{Name: "wakeline-work", MountPath: protocol.WorkFolder}
)

func emptyDir() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

func addShim(pod *corev1.Pod, r Request, settings Settings) error {
	w, podSpec, loads := newWrapping(r, settings), &pod.Spec, len(r.Inputs) > 0
	if loads {
		if err := addLoader(podSpec, r, settings); err != nil {
			return err
		}
	}
	foreign := slices.ContainsFunc(w.containers, func(name string) bool { return containerOf(podSpec, name).Image != settings.Shim.Image })
	installs := isLargeScript(r.Template) || foreign && (loads || w.wraps())
	if installs {
		if err := w.addInstaller(podSpec); err != nil {
			return err
		}
	}
	if w.wraps() {
		if err := w.wrapAll(podSpec); err != nil {
			return err
		}
		if authorities := settings.Shim.CallbackCA; authorities != "" {
			reporter := containerOf(podSpec, w.reporter)
			reporter.Env = append(reporter.Env, corev1.EnvVar{Name: protocol.CallbackCAVariable, Value: authorities})
		}
	}
	if installs {
		settings.Shim.addPullSecrets(podSpec)
	}
	return nil
}

// reach gives the path by which a container runs a program of the shim's image: the installed copy, unless
// that image is its own.
func (s Shim) reach(podSpec *corev1.PodSpec, container *corev1.Container, program string) string {
	if container.Image == s.Image {
		return program
	}
	mountOnce(podSpec, container, corev1.VolumeMount{Name: shimVolume, MountPath: protocol.Folder, ReadOnly: true}, emptyDir())
	return protocol.InstalledPath
}

func (s Shim) addPullSecrets(podSpec *corev1.PodSpec) {
	for _, name := range s.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(podSpec.ImagePullSecrets, secret) {
			podSpec.ImagePullSecrets = append(podSpec.ImagePullSecrets, secret)
		}
	}
}

// addInstaller adds the init container that copies the shim in, or the larger program that also moves artifacts.
func (w wrapping) addInstaller(podSpec *corev1.PodSpec) (err error) {
	step := containerOf(podSpec, w.reporter)
	installer := corev1.Container{
		Name:            spec.ShimContainer,
		Image:           w.Shim.Image,
		ImagePullPolicy: w.Shim.PullPolicy,
		Command:         []string{protocol.ImagePath, "install"},
		Resources:       w.Shim.resources(step),
		SecurityContext: restricted(podSpec.SecurityContext, step.SecurityContext),

		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if !hasSeccomp(podSpec.SecurityContext, step.SecurityContext) {
		// Loading a profile takes a tenth of the node's work for a pod, and would confine only a copy beside an unconfined step.
		installer.SecurityContext.SeccompProfile = nil
	}
	if len(w.Inputs) > 0 || w.saves() {
		installer.Command = append(installer.Command, transfer.ImagePath)
	} else if w.Template.ContainerSet != nil {
		// A shim from before sets refuses the argument, where it would run all the members at once.
		installer.Command = append(installer.Command, protocol.ImagePath)
	}
	mountOnce(podSpec, &installer, shimMount, emptyDir())
	if isLargeScript(w.Template) {
		if installer.Env, err = packed(protocol.ScriptVariable, []byte(w.Template.Script.Source)); err != nil {
			return fmt.Errorf("script.source: %w", err)
		}
		installer.VolumeMounts = append(installer.VolumeMounts, scriptMount)
	}
	podSpec.InitContainers = slices.Insert(podSpec.InitContainers, 0, installer)
	return nil
}

func (s Shim) resources(step *corev1.Container) corev1.ResourceRequirements {
	return *cmp.Or(s.Resources, &corev1.ResourceRequirements{
		Requests: basicResources(step.Resources.Requests), Limits: basicResources(step.Resources.Limits),
	})
}

// restricted meets the restricted pod security level. A cluster may confine a namespace to a range of
// users, which the step's own is then in.
func restricted(ofPod *corev1.PodSecurityContext, ofStep *corev1.SecurityContext) *corev1.SecurityContext {
	user := int64(shimUser)
	if ofPod != nil && ofPod.RunAsUser != nil {
		user = cmp.Or(*ofPod.RunAsUser, user)
	}
	if ofStep != nil && ofStep.RunAsUser != nil {
		user = cmp.Or(*ofStep.RunAsUser, user)
	}
	return &corev1.SecurityContext{
		RunAsUser:                &user,
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func hasSeccomp(ofPod *corev1.PodSecurityContext, ofStep *corev1.SecurityContext) bool {
	return ofPod != nil && ofPod.SeccompProfile != nil || ofStep != nil && ofStep.SeccompProfile != nil
}

func basicResources(all corev1.ResourceList) corev1.ResourceList {
	basic := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if quantity, set := all[name]; set {
			basic[name] = quantity
		}
	}
	return basic
}
