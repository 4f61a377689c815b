package pod

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// Paths and variables in the pod of a resource, http, data or plugin template.
const (
	// ActionsPath is the program, in Shim.ActionsImage.
	ActionsPath = "/wakeline-actions"
	// ActionVariable carries an Action.
	ActionVariable = "WAKELINE_ACTION"

	actionFolder = "/.wakeline-action"
	actionVolume = "wakeline-action"

	actionSecretPrefix = "FOR_ACTION_"
)

// Action is what the program at ActionsPath is told to do. One of its fields is set.
type Action struct {
	Resource *ResourceAction `json:"resource,omitempty"`
	HTTP     *spec.HTTP      `json:"http,omitempty"`
	Data     *DataAction     `json:"data,omitempty"`
	Plugin   *PluginAction   `json:"plugin,omitempty"`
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
	// CacheFolder, if it is set, outlasts Folder. A worker sets it.
	CacheFolder string `json:"-"`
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

// ActionSecretVariable is where the program finds a Secret's key. It is unset if there is no such key. It is not an
// artifact's variable, since a missing key must not keep the container from starting.
func ActionSecretVariable(key events.SecretKey) string {
	return actionSecretPrefix + transfer.SecretVariable(key)
}

// asContainer turns a resource, http, data or plugin template into a container step. It leaves any other as it is.
func asContainer(r Request, shim Shim) (Request, error) {
	if !r.Template.RunsAction() {
		return r, nil
	}
	action, err := actionOf(r)
	if err != nil {
		return r, err
	}
	instructions, err := carried(ActionVariable, action)
	if err != nil {
		return r, fmt.Errorf("the template's manifest or body: %w", err)
	}
	template := *r.Template
	main := &corev1.Container{
		Image: shim.actionsImage(), ImagePullPolicy: shim.PullPolicy, Command: []string{ActionsPath},
		Env:             append(instructions, actionSecrets(action)...),
		Resources:       *cmp.Or(shim.Resources, &corev1.ResourceRequirements{}),
		SecurityContext: restricted(cmp.Or(template.SecurityContext, r.Workflow.SecurityContext)),
		VolumeMounts:    []corev1.VolumeMount{{Name: actionVolume, MountPath: actionFolder}},
	}
	if action.Resource != nil {
		template.Outputs.Parameters.Parameters = asFiles(template.Outputs.Parameters.Parameters, action.Resource.Outputs)
	}
	if action.Plugin != nil {
		template.Outputs = spec.Outputs{} // They come in a report, and not from files.
	}
	template.Container, template.Resource, template.HTTP, template.Data, template.Plugin = main, nil, nil, nil, nil
	template.Volumes = append(slices.Clone(template.Volumes), corev1.Volume{Name: actionVolume, VolumeSource: emptyDir()})
	r.Template, r.CaptureResult = &template, action.HTTP != nil || action.Data != nil
	return r, nil
}

func actionOf(r Request) (Action, error) {
	switch template := r.Template; {
	case template.HTTP != nil:
		return Action{HTTP: template.HTTP}, nil
	case template.SendsRequest():
		return pluginActionOf(r)
	case template.Data != nil:
		return Action{Data: &DataAction{Source: r.Source, Transformation: template.Data.Transformation}}, nil
	}
	action := &ResourceAction{Resource: *r.Template.Resource, Namespace: r.Owner.Namespace, Folder: actionFolder}
	if action.SetOwnerReference {
		action.Owner = r.Anchor
		if r.Anchor == nil {
			return Action{}, errors.New("resource.setOwnerReference: the workflow has no object to be the owner")
		}
	}
	if from := action.ManifestFrom; from != nil {
		at := slices.IndexFunc(r.Inputs, func(input events.Artifact) bool {
			return from.Artifact != nil && input.Name == from.Artifact.Name
		})
		if at < 0 || r.Inputs[at].Path == "" {
			return Action{}, errors.New(
				"resource.manifestFrom.artifact: it must name an input artifact that is supplied and has a path",
			)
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
		parameter := spec.Parameters{Parameters: parameters}.Find(output.Name)
		parameter.ValueFrom = &spec.ValueFrom{Path: output.Path, Default: output.Default}
	}
	return parameters
}

// Secrets are the keys that the action reads.
func (action Action) Secrets() (keys []*events.SecretKey) {
	if action.Data != nil {
		keys = action.Data.Source.Secrets()
	} else if action.HTTP != nil {
		for _, header := range action.HTTP.Headers {
			if header.ValueFrom != nil && header.ValueFrom.SecretKeyRef != nil {
				keys = append(keys, header.ValueFrom.SecretKeyRef)
			}
		}
	}
	return keys
}

// actionSecrets are optional to the kubelet, which would otherwise keep the pod waiting: the program names what is missing.
func actionSecrets(action Action) (variables []corev1.EnvVar) {
	for _, key := range action.Secrets() {
		variables = withSecret(variables, ActionSecretVariable(*key),
			events.SecretKey{Name: key.Name, Key: key.Key, Optional: true})
	}
	return variables
}
