package events

import "encoding/json"

// PluginsRequested holds a plugin step back until PluginsRead.
type PluginsRequested struct {
	fact `level:"2"`
	Node string `json:"node,omitempty"`
}

// PluginsRead fixes the executor plugins of a workflow, or says why it has none.
type PluginsRead struct {
	fact `level:"2"`
	// Plugins are in the order in which they are offered a step.
	Plugins []Plugin `json:"plugins,omitempty"`
	// Skipped says, for each plugin that cannot be used, why not.
	Skipped []string `json:"skipped,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

// Plugin is an executor plugin: a server that runs beside a workflow's plugin steps.
type Plugin struct {
	Name string `json:"name"`
	// Namespace is that of its ConfigMap, and empty for one of the workflow's own executorPlugins.
	Namespace string `json:"namespace,omitempty"`
	// Container is a Kubernetes container.
	Container json.RawMessage `json:"container"`
	// TokenSecret names the Secret that has its service account's token, if it asks for one.
	TokenSecret string `json:"tokenSecret,omitempty"`
}
