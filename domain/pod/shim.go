package pod

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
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

var shimMount = corev1.VolumeMount{Name: shimVolume, MountPath: protocol.Folder}

// OutputFiles are the outputs that the shim reads.
func OutputFiles(outputs spec.Outputs) []protocol.File {
	var files []protocol.File
	for _, output := range outputs.Parameters.Parameters {
		if from := output.ValueFrom; from != nil {
			files = append(files, protocol.File{Name: output.Name, Path: from.Path, Default: from.Default})
		}
	}
	return files
}

func addShim(pod *corev1.Pod, r Request, shim Shim) error {
	files := OutputFiles(r.Template.Outputs)
	wraps := r.CaptureResult || len(files) > 0
	if !wraps && !isLargeScript(r.Template) {
		return nil
	}
	installer := shim.installer(&pod.Spec)
	if isLargeScript(r.Template) {
		var err error
		if installer.Env, err = packScript(r.Template.Script.Source); err != nil {
			return err
		}
		installer.VolumeMounts = append(installer.VolumeMounts, scriptMount)
	}
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, installer)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: shimVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	if wraps {
		if err := wrapMain(&pod.Spec, r, shim, files); err != nil {
			return err
		}
	}
	shim.addPullSecrets(&pod.Spec)
	return nil
}

func (s Shim) addPullSecrets(podSpec *corev1.PodSpec) {
	for _, name := range s.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(podSpec.ImagePullSecrets, secret) {
			podSpec.ImagePullSecrets = append(podSpec.ImagePullSecrets, secret)
		}
	}
}

// installer is the init container that copies the shim in. It meets the restricted pod security level.
func (s Shim) installer(podSpec *corev1.PodSpec) corev1.Container {
	main := MainOf(podSpec)
	resources := cmp.Or(s.Resources, &corev1.ResourceRequirements{
		Requests: basicResources(main.Resources.Requests), Limits: basicResources(main.Resources.Limits),
	})
	return corev1.Container{
		Name:            spec.ShimContainer,
		Image:           s.Image,
		ImagePullPolicy: s.PullPolicy,
		Command:         []string{protocol.ImagePath, "install"},
		VolumeMounts:    []corev1.VolumeMount{shimMount},
		Resources:       *resources,

		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext:          restricted(podSpec.SecurityContext, main.SecurityContext),
	}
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

func basicResources(all corev1.ResourceList) corev1.ResourceList {
	basic := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if quantity, set := all[name]; set {
			basic[name] = quantity
		}
	}
	return basic
}

func wrapMain(podSpec *corev1.PodSpec, r Request, shim Shim, files []protocol.File) error {
	main := MainOf(podSpec)
	if len(main.Command) == 0 {
		known, found := r.Entrypoints[main.Image]
		if !found {
			return &EntrypointNeededError{imageQuery(podSpec, r.Owner.Namespace)}
		}
		main.Command = verbatim(known.Entrypoint...)
		if len(main.Args) == 0 {
			main.Args = verbatim(known.Cmd...)
		}
	}
	instructions := protocol.Instructions{
		CaptureResult: r.CaptureResult,
		Files:         files,
		MessagePath:   cmp.Or(main.TerminationMessagePath, corev1.TerminationMessagePathDefault),
		MessageBytes:  messageBytes(len(podSpec.InitContainers) + len(podSpec.Containers)),
	}
	if shim.CallbackURL != "" {
		instructions.UploadURL = strings.TrimSuffix(shim.CallbackURL, "/") + UploadRoute + "/" + r.Owner.UID + "/" + r.Name
		instructions.Token = shim.Token(r.Owner.UID, r.Name)
	}
	encoded, err := json.Marshal(instructions)
	main.Env = append(main.Env, corev1.EnvVar{Name: protocol.InstructionsVariable, Value: verbatim(string(encoded))[0]})
	main.Command = append([]string{protocol.InstalledPath, "run"}, main.Command...)
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: shimVolume, MountPath: protocol.Folder, ReadOnly: true})
	return err
}

// messageBytes is what survives of a termination message. The kubelet shares 12 KiB evenly among a
// pod's containers, and webhooks may add a few.
func messageBytes(containers int) int {
	const forThePod, injected = 12 << 10, 4
	return forThePod / (containers + injected)
}

func imageQuery(podSpec *corev1.PodSpec, namespace string) ImageQuery {
	query := ImageQuery{
		Image: MainOf(podSpec).Image, Namespace: namespace,
		ServiceAccount: cmp.Or(podSpec.ServiceAccountName, "default"),
		Architecture:   podSpec.NodeSelector[corev1.LabelArchStable],
	}
	for _, secret := range podSpec.ImagePullSecrets {
		query.PullSecrets = append(query.PullSecrets, secret.Name)
	}
	return query
}
