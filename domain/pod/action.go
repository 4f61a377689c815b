package pod

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Paths and variables in the pod of a resource, http or data template.
const (
	// ActionsPath is the program, in the shim's image.
	ActionsPath = "/wakeline-actions"
	// ActionVariable, numbered from 0, carries an Action in gzipped, base64 pieces: Linux caps one variable at
	// 128 KiB, and base64 has no $ for the kubelet to expand.
	ActionVariable = "WAKELINE_ACTION_"

	actionFolder = "/.wakeline-action"
	actionVolume = "wakeline-action"
	// maxPackedAction keeps the pod under etcd's 1.5 MiB.
	maxPackedAction = 1 << 20
	actionPieceSize = 100 << 10
)

// Action is what the program at ActionsPath is told to do. One of Resource, HTTP and Data is set.
type Action struct {
	Resource *ResourceAction `json:"resource,omitempty"`
	HTTP     *spec.HTTP      `json:"http,omitempty"`
	Data     *DataAction     `json:"data,omitempty"`
}

// ResourceAction is a resource template, with what the workflow knows about it.
type ResourceAction struct {
	spec.Resource
	Namespace string `json:"namespace"`
	// Folder may be written to. ManifestPath is where manifestFrom's artifact is loaded.
	Folder       string                 `json:"folder"`
	ManifestPath string                 `json:"manifestPath,omitempty"`
	Owner        *metav1.OwnerReference `json:"owner,omitempty"`
	Outputs      []ResourceOutput       `json:"outputs,omitempty"`
}

// ResourceOutput is an output parameter that is read from the object and written to Path.
type ResourceOutput struct {
	Name string `json:"name"`
	spec.ValueFrom
}

// DataAction is a data template, with the complete location that it lists.
type DataAction struct {
	Source         events.Location       `json:"source"`
	Transformation []spec.Transformation `json:"transformation,omitempty"`
}

// ActionSecretVariable is where the program finds a Secret's key. It is unset if there is no such key.
func ActionSecretVariable(key events.SecretKey) string {
	return fmt.Sprintf("WAKELINE_ACTION_SECRET_%X", key.Name+"/"+key.Key)
}

// asContainer turns a resource, http or data template into a container step. It leaves any other as it is.
func asContainer(r Request, shim Shim) (Request, error) {
	if !r.Template.RunsAction() {
		return r, nil
	}
	template := *r.Template
	main := &corev1.Container{
		Image: shim.Image, ImagePullPolicy: shim.PullPolicy, Command: []string{ActionsPath},
		SecurityContext: actionSecurity(cmp.Or(template.SecurityContext, r.Workflow.SecurityContext, &corev1.PodSecurityContext{})),
		VolumeMounts:    []corev1.VolumeMount{{Name: actionVolume, MountPath: actionFolder}},
	}
	action, err := actionOf(r)
	if err != nil {
		return r, err
	}
	if main.Env, err = action.Variables(); err != nil {
		return r, err
	}
	main.Env = append(main.Env, actionSecrets(action)...)
	if action.Resource != nil {
		template.Outputs.Parameters.Parameters = asFiles(template.Outputs.Parameters.Parameters, action.Resource.Outputs)
	}
	template.Container, template.Resource, template.HTTP, template.Data = main, nil, nil, nil
	template.Volumes = append(slices.Clone(template.Volumes), corev1.Volume{
		Name: actionVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	for _, name := range shim.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(r.Workflow.ImagePullSecrets, secret) {
			r.Workflow.ImagePullSecrets = append(slices.Clone(r.Workflow.ImagePullSecrets), secret)
		}
	}
	r.Template, r.CaptureResult = &template, action.Resource == nil
	return r, nil
}

func actionOf(r Request) (Action, error) {
	switch template := r.Template; {
	case template.HTTP != nil:
		return Action{HTTP: template.HTTP}, nil
	case template.Data != nil:
		return Action{Data: &DataAction{Source: r.Source, Transformation: template.Data.Transformation}}, nil
	}
	action := &ResourceAction{Resource: *r.Template.Resource, Namespace: r.Owner.Namespace, Folder: actionFolder}
	if action.SetOwnerReference {
		if action.Owner = r.Anchor; r.Anchor == nil {
			return Action{}, errors.New("resource.setOwnerReference: the workflow has no object to be the owner")
		}
	}
	if from := action.ManifestFrom; from != nil {
		at := slices.IndexFunc(r.Inputs, func(input events.Artifact) bool { return from.Artifact != nil && input.Name == from.Artifact.Name })
		if at < 0 || r.Inputs[at].Path == "" {
			return Action{}, errors.New("resource.manifestFrom.artifact: it must name an input artifact that is supplied and has a path")
		}
		action.ManifestFrom, action.ManifestPath = nil, r.Inputs[at].Path
	}
	for i, output := range r.Template.Outputs.Parameters.Parameters {
		if from := output.ValueFrom; from != nil && (from.JSONPath != "" || from.JQFilter != "") {
			read := ResourceOutput{Name: output.Name, ValueFrom: *from}
			read.Path = actionFolder + "/output-" + strconv.Itoa(i)
			action.Outputs = append(action.Outputs, read)
		}
	}
	return Action{Resource: action}, nil
}

// asFiles points the parameters at the files that the program writes, for the shim to read.
func asFiles(declared []spec.Parameter, written []ResourceOutput) []spec.Parameter {
	parameters := slices.Clone(declared)
	for _, output := range written {
		spec.Parameters{Parameters: parameters}.Find(output.Name).ValueFrom = &spec.ValueFrom{Path: output.Path, Default: output.Default}
	}
	return parameters
}

// Variables carries the action into its container.
func (a Action) Variables() ([]corev1.EnvVar, error) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	if err := errors.Join(json.NewEncoder(writer).Encode(a), writer.Close()); err != nil {
		return nil, err
	}
	packed := base64.StdEncoding.AppendEncode(nil, zipped.Bytes())
	if len(packed) > maxPackedAction {
		return nil, fmt.Errorf("the template's manifest or body is %d KiB once compressed, and a pod can carry %d KiB", len(packed)>>10, maxPackedAction>>10)
	}
	var pieces []corev1.EnvVar
	for piece := range slices.Chunk(packed, actionPieceSize) {
		pieces = append(pieces, corev1.EnvVar{Name: ActionVariable + strconv.Itoa(len(pieces)), Value: string(piece)})
	}
	return pieces, nil
}

// ReadAction reads what Variables wrote.
func ReadAction(variable func(name string) string) (action Action, err error) {
	var packed bytes.Buffer
	for i := 0; variable(ActionVariable+strconv.Itoa(i)) != ""; i++ {
		packed.WriteString(variable(ActionVariable + strconv.Itoa(i)))
	}
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, &packed))
	if err == nil {
		err = json.NewDecoder(reader).Decode(&action)
	}
	return action, err
}

// actionSecrets are optional to the kubelet, which would otherwise keep the pod waiting: the program names what is missing.
func actionSecrets(action Action) (variables []corev1.EnvVar) {
	var keys []*events.SecretKey
	if action.Data != nil {
		keys = action.Data.Source.Secrets()
	} else if action.HTTP != nil {
		for _, header := range action.HTTP.Headers {
			if header.ValueFrom != nil && header.ValueFrom.SecretKeyRef != nil {
				keys = append(keys, header.ValueFrom.SecretKeyRef)
			}
		}
	}
	for _, key := range keys {
		variables = append(variables, corev1.EnvVar{Name: ActionSecretVariable(*key), ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: key.Name}, Key: key.Key, Optional: new(true)},
		}})
	}
	return variables
}

// actionSecurity meets the restricted pod security level, and leaves to the pod what the pod has chosen.
func actionSecurity(ofPod *corev1.PodSecurityContext) *corev1.SecurityContext {
	security := &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	if ofPod.RunAsUser == nil {
		security.RunAsUser = new(int64(shimUser))
	}
	if ofPod.RunAsUser == nil || *ofPod.RunAsUser != 0 {
		security.RunAsNonRoot = new(true)
	}
	if ofPod.SeccompProfile == nil {
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return security
}
