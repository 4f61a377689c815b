package pod

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// TokensContainer writes the plugins' tokens before any of them starts.
	TokensContainer = "wakeline-tokens"
	// TokensCommand has ActionsPath do that, and is followed by the files to write.
	TokensCommand = "plugin-tokens"

	// ExitFailed is the code of an action that has failed. It is Argo's, which retry expressions test.
	ExitFailed = 64
	// ExitErrored is that of a plugin step whose phase is to be Error.
	ExitErrored = 70

	// pluginReportPath is where the program leaves a plugin's outputs, whose names no template need declare.
	pluginReportPath = actionFolder + "/report"
	tokensFolder     = "/.wakeline-plugins"
	accountFolder    = "/var/run/secrets/kubernetes.io/serviceaccount"
	// pluginUser is the user of Argo's agent, which plugins' images and their runAsNonRoot are written for.
	pluginUser = 8737
)

// PluginAction is a plugin template, and the plugins that are offered it in turn.
type PluginAction struct {
	Request PluginRequest    `json:"request"`
	Plugins []PluginEndpoint `json:"plugins"`
	// ReportPath gets the outputs, as a protocol.Report.
	ReportPath string `json:"reportPath"`
}

// PluginRequest is the body of Argo's call template.execute.
type PluginRequest struct {
	Workflow PluginWorkflow `json:"workflow"`
	Template PluginTemplate `json:"template"`
}

// PluginWorkflow is all that a plugin is told of the workflow.
type PluginWorkflow struct {
	Metadata struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		UID       string `json:"uid"`
	} `json:"metadata"`
}

// PluginTemplate has three fields even if they are empty, as Argo's has, since plugins index into them.
type PluginTemplate struct {
	spec.Template
	Inputs   spec.Parameters `json:"inputs"`
	Outputs  spec.Outputs    `json:"outputs"`
	Metadata spec.Metadata   `json:"metadata"`
}

// PluginEndpoint is where a plugin listens in the pod, and the file of the token that it expects.
type PluginEndpoint struct {
	Name      string `json:"name"`
	Port      int32  `json:"port"`
	TokenPath string `json:"tokenPath"`
}

func pluginActionOf(r Request) (Action, error) {
	containers, err := pluginContainers(r.Plugins)
	if err != nil {
		return Action{}, err
	}
	action := &PluginAction{ReportPath: pluginReportPath}
	for i, container := range containers {
		action.Plugins = append(action.Plugins, PluginEndpoint{
			Name: r.Plugins[i].Name, Port: container.Ports[0].ContainerPort, TokenPath: path.Join(tokenMount(i).MountPath, "token"),
		})
	}
	workflow, template := &action.Request.Workflow.Metadata, &action.Request.Template
	workflow.Name, workflow.Namespace, workflow.UID = r.Owner.Name, r.Owner.Namespace, r.Owner.UID
	template.Template, template.Outputs, template.Metadata = *r.Template, r.Template.Outputs, r.Template.Metadata
	for _, input := range r.Parameters {
		template.Inputs.Parameters = append(template.Inputs.Parameters, spec.Parameter{Name: input.Name, Value: &input.Value})
	}
	return Action{Plugin: action}, nil
}

func pluginContainers(plugins []events.Plugin) ([]corev1.Container, error) {
	if len(plugins) == 0 {
		return nil, errors.New("plugin: the workflow has no executor plugin")
	}
	containers := make([]corev1.Container, len(plugins))
	for i, plugin := range plugins {
		if err := json.Unmarshal(plugin.Container, &containers[i]); err != nil {
			return nil, fmt.Errorf("executor plugin %s: %w", plugin.Name, err)
		}
		if len(containers[i].Ports) == 0 {
			return nil, fmt.Errorf("executor plugin %s: it has no port", plugin.Name)
		}
	}
	return containers, nil
}

// tokenMount is where Wakeline's own containers have one plugin's token. No plugin has another's.
func tokenMount(plugin int) corev1.VolumeMount {
	return corev1.VolumeMount{Name: fmt.Sprint("wakeline-plugin-", plugin), MountPath: fmt.Sprint(tokensFolder, "/", plugin)}
}

// addPlugins adds them as ordinary containers, which is where a patch that was written for Argo looks for them.
func addPlugins(podSpec *corev1.PodSpec, plugins []events.Plugin) error {
	if len(plugins) == 0 {
		return nil
	}
	containers, err := pluginContainers(plugins)
	if err != nil {
		return err
	}
	// Otherwise every plugin would have the rights of the workflow's service account.
	podSpec.AutomountServiceAccountToken = new(false)
	for i := range containers {
		container := &containers[i]
		token := corev1.VolumeMount{Name: tokenMount(i).Name, MountPath: protocol.ArgoFolder, ReadOnly: true}
		mountOnce(podSpec, container, token, emptyDir())
		if secret := plugins[i].TokenSecret; secret != "" {
			account := corev1.VolumeMount{Name: fmt.Sprint("wakeline-account-", i), MountPath: accountFolder, ReadOnly: true}
			mountOnce(podSpec, container, account, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}})
		}
	}
	podSpec.Containers = append(podSpec.Containers, containers...)
	return nil
}

// startPluginsFirst makes native sidecars of them, which the kubelet restarts if they crash, and ends after main.
func startPluginsFirst(podSpec *corev1.PodSpec, plugins []events.Plugin, shim Shim) error {
	if len(plugins) == 0 {
		return nil
	}
	declared, err := pluginContainers(plugins)
	if err != nil {
		return err
	}
	tokens := corev1.Container{
		Name: TokensContainer, Image: shim.actionsImage(), ImagePullPolicy: shim.PullPolicy,
		Command:   []string{ActionsPath, TokensCommand},
		Resources: *MainOf(podSpec).Resources.DeepCopy(), SecurityContext: MainOf(podSpec).SecurityContext.DeepCopy(),

		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	var sidecars []corev1.Container
	for i, container := range declared {
		patched := named(podSpec.Containers, container.Name)
		if patched == nil {
			return fmt.Errorf("podSpecPatch: the container of the executor plugin %s must stay", plugins[i].Name)
		}
		sidecar := *patched
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		sidecar.SecurityContext = likeArgosAgent(sidecar.SecurityContext, podSpec.SecurityContext)
		sidecars = append(sidecars, sidecar)
		podSpec.Containers = slices.DeleteFunc(podSpec.Containers, func(c corev1.Container) bool { return c.Name == sidecar.Name })

		mount := tokenMount(i)
		tokens.Command = append(tokens.Command, path.Join(mount.MountPath, "token"))
		mountOnce(podSpec, &tokens, mount, emptyDir())
		mount.ReadOnly = true
		mountOnce(podSpec, MainOf(podSpec), mount, emptyDir())
	}
	podSpec.InitContainers = slices.Concat(podSpec.InitContainers, []corev1.Container{tokens}, sidecars)
	return nil
}

// likeArgosAgent fills in what a plugin would have from that pod, unless it or its own pod says otherwise.
func likeArgosAgent(own *corev1.SecurityContext, ofPod *corev1.PodSecurityContext) *corev1.SecurityContext {
	own, ofPod = cmp.Or(own.DeepCopy(), &corev1.SecurityContext{}), cmp.Or(ofPod, &corev1.PodSecurityContext{})
	if own.RunAsUser == nil && ofPod.RunAsUser == nil {
		own.RunAsUser = new(int64(pluginUser))
	}
	if own.RunAsNonRoot == nil && ofPod.RunAsNonRoot == nil && *cmp.Or(own.RunAsUser, ofPod.RunAsUser) != 0 {
		own.RunAsNonRoot = new(true)
	}
	if own.SeccompProfile == nil && ofPod.SeccompProfile == nil {
		own.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return own
}

// pluginContainerCount is how many of a pod's containers are there for its plugins.
func (r Request) pluginContainerCount() int {
	if len(r.Plugins) == 0 {
		return 0
	}
	return len(r.Plugins) + 1
}

// PluginsEnd gives a plugin step's end the phase and the message of its plugin's answer, if that is what ended it.
func PluginsEnd(end End) End {
	report, err := protocol.ParseMessage(end.TerminationMessage)
	if err != nil || report.Interrupted || !end.Exited || end.Lost {
		return end
	}
	switch {
	case end.ExitCode == ExitErrored:
		end.Phase = events.Error
	case end.ExitCode == ExitFailed, end.Phase == events.Succeeded:
	default:
		return end
	}
	end.Message = strings.TrimSpace(report.Message)
	return end
}
