package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// The plugins of a workflow are pinned in its history, and each is a container of one pod.
const (
	MaxPlugins     = 16
	maxPluginBytes = 32 << 10
)

// How a ConfigMap says what Wakeline may read it for.
const (
	LabelConfigMapType = argoPrefix + "configmap-type"
	TypeExecutorPlugin = "ExecutorPlugin"
	// PluginSuffix follows a plugin's name in that of its ConfigMap, and of its service account.
	PluginSuffix = "-executor-plugin"
)

// Plugin is what a template asks of the executor plugins. It has one key, by which a plugin knows its own steps.
type Plugin map[string]Value

// Value is any JSON. It is a tree, so that a tag is substituted in the string that holds it, and a value stays text.
type Value struct {
	Text     *string
	Members  map[string]Value
	Elements []Value
	// Literal is a number, true or false, as it was written. The zero Value is null.
	Literal json.RawMessage
}

// UnmarshalJSON reads any JSON.
func (v *Value) UnmarshalJSON(encoded []byte) error {
	*v = Value{}
	encoded = bytes.TrimSpace(encoded)
	switch {
	case isKind(encoded, '"'):
		return json.Unmarshal(encoded, &v.Text)
	case isKind(encoded, '{'):
		return json.Unmarshal(encoded, &v.Members)
	case isKind(encoded, '['):
		return json.Unmarshal(encoded, &v.Elements)
	case !isKind(encoded, 'n'):
		v.Literal = bytes.Clone(encoded)
	}
	return nil
}

// MarshalJSON gives what was read.
func (v Value) MarshalJSON() ([]byte, error) {
	switch {
	case v.Text != nil:
		return json.Marshal(v.Text)
	case v.Members != nil:
		return json.Marshal(v.Members)
	case v.Elements != nil:
		return json.Marshal(v.Elements)
	}
	return json.Marshal(v.Literal)
}

// ExecutorPlugin is a server that runs beside a workflow's plugin steps, and carries them out.
type ExecutorPlugin struct {
	APIVersion Idle               `json:"apiVersion,omitzero"`
	Kind       Idle               `json:"kind,omitzero"`
	Metadata   metav1.ObjectMeta  `json:"metadata"`
	Spec       ExecutorPluginSpec `json:"spec"`
}

// ExecutorPluginSpec says how a plugin runs.
type ExecutorPluginSpec struct {
	Sidecar PluginSidecar `json:"sidecar"`
}

// PluginSidecar is a plugin's container, which is called on its first port.
type PluginSidecar struct {
	// AutomountServiceAccountToken gives it the token of the service account that is named after the plugin.
	AutomountServiceAccountToken bool             `json:"automountServiceAccountToken,omitempty"`
	Container                    corev1.Container `json:"container"`
}

// ReadPlugin reads and checks a ConfigMap of the type TypeExecutorPlugin.
func ReadPlugin(from *corev1.ConfigMap) (ExecutorPlugin, error) {
	const key = "sidecar.container"
	plugin := ExecutorPlugin{Metadata: metav1.ObjectMeta{Name: strings.TrimSuffix(from.Name, PluginSuffix), Namespace: from.Namespace}}
	sidecar := &plugin.Spec.Sidecar
	sidecar.AutomountServiceAccountToken = from.Data["sidecar.automountServiceAccountToken"] == "true"
	documents, err := ReadDocuments([]byte(from.Data[key]))
	if err == nil && len(documents) != 1 {
		err = errors.New("it must hold one container")
	}
	if err == nil {
		err = documents[0].Decode(&sidecar.Container).Err()
	}
	if err != nil {
		return plugin, fmt.Errorf("%s: %w", key, err)
	}
	return plugin, (&PluginSet{}).Add(plugin)
}

// PluginSet is the names and the ports that the plugins of one pod have taken. The zero value is empty.
type PluginSet struct {
	names containerNames
	ports map[int32]string
}

// Add says why a plugin is not valid, or cannot run beside the others. Only one that can takes its name and its port.
func (s *PluginSet) Add(plugin ExecutorPlugin) error {
	return s.add(&plugin.Spec.Sidecar.Container, field.NewPath("sidecar", "container")).Err()
}

func (s *PluginSet) add(container *corev1.Container, path *field.Path) (faults Faults) {
	if s.names == nil {
		// A patch for init or wait is meant for Wakeline's own containers.
		s.names, s.ports = containerNames{MainContainer: true, "init": true, "wait": true}, map[int32]string{}
	}
	containerNames{container.Name: s.names[container.Name]}.add(&faults, path.Child("name"), container.Name)
	faults.addRequired(path.Child("image"), container.Image)
	if container.Size() > maxPluginBytes {
		faults.add(path, "is larger than the %d KiB that a plugin's container may have", maxPluginBytes>>10)
	}
	if len(container.Ports) == 0 {
		faults.add(path.Child("ports"), "needs the port on which the plugin listens")
		return faults
	}
	port, portPath := container.Ports[0].ContainerPort, path.Child("ports").Index(0).Child("containerPort")
	switch other, isTaken := s.ports[port]; {
	case port < 1 || port > 65535:
		faults.add(portPath, "must be from 1 to 65535")
	case isTaken:
		faults.add(portPath, "%d is taken by the plugin's container %q", port, expression.Abbreviate(other))
	case len(s.ports) == MaxPlugins:
		faults.add(path, "is one too many: a workflow may have %d plugins", MaxPlugins)
	case len(faults) == 0:
		s.names[container.Name], s.ports[port] = true, container.Name
	}
	return faults
}

func checkExecutorPlugins(faults *Faults, plugins []ExecutorPlugin, path *field.Path) {
	names, set := nameSet{pattern: anyName}, PluginSet{}
	for i := range plugins {
		plugin, at := &plugins[i], path.Index(i)
		names.add(faults, at.Child("metadata", "name"), plugin.Metadata.Name)
		faults.addFaults(set.add(&plugin.Spec.Sidecar.Container, at.Child("spec", "sidecar", "container")))
	}
}

func checkPlugin(faults *Faults, t *Template, path *field.Path) {
	if len(t.Plugin) != 1 {
		faults.add(path.Child("plugin"), "needs exactly one key, which names the plugin, and has %d", len(t.Plugin))
	}
	const noFiles = "not supported by Wakeline in a plugin template, which has no files; pass the location as a parameter"
	if len(t.Inputs.Artifacts) > 0 {
		faults.add(path.Child("inputs", "artifacts"), noFiles)
	}
	if len(t.Outputs.Artifacts) > 0 {
		faults.add(path.Child("outputs", "artifacts"), noFiles)
	}
}
