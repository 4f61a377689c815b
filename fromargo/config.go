package fromargo

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Support is what Wakeline makes of a key of Argo's controller ConfigMap.
type Support string

// The three answers.
const (
	Honoured    Support = "honoured"
	NotNeeded   Support = "not needed"
	Unsupported Support = "unsupported"
)

// Setting is one key.
type Setting struct {
	Key     string  `json:"key"`
	Support Support `json:"support"`
	Detail  string  `json:"detail"`
	// Flag is the one of `serve` that stands for the key, and outranks it. Value is for that, unless it takes a file.
	Flag  string `json:"flag,omitempty"`
	Value string `json:"-"`
}

// Config is Argo's controller ConfigMap.
type Config struct {
	Settings   []Setting
	Defaults   *spec.Workflow
	Repository events.Repository
	Images     map[string]pod.Entrypoint
	SSO        *SSO
}

// fixedSettings are the same whatever their values.
var fixedSettings = map[string]Setting{
	"instanceID":         {Support: NotNeeded, Detail: "it is Argo's own, and the bridge must have another"},
	"namespace":          {Support: NotNeeded, Detail: "Wakeline runs what is submitted to it, wherever its RBAC lets it"},
	"kubeConfig":         {Support: NotNeeded, Detail: "the shim makes no call to Kubernetes"},
	"initlessPod":        {Support: NotNeeded, Detail: "a pod has only the containers that it needs"},
	"failedPodRestart":   {Support: NotNeeded, Detail: "a pod that never started is always replaced, up to three times"},
	"metricsConfig":      {Support: NotNeeded, Detail: "metrics are at /metrics of the API"},
	"telemetryConfig":    {Support: NotNeeded, Detail: "metrics are at /metrics of the API"},
	"podSpecLogStrategy": {Support: NotNeeded, Detail: "the history has what each pod was made from"},
	"synchronization": {Support: NotNeeded,
		Detail: "locks are in Wakeline's database; set stored limits again with `wakeline limit`"},
	"podGCGracePeriodSeconds": {Support: NotNeeded,
		Detail: "podGC deletes pods that have ended, and Kubernetes gives those no grace period"},
	"navColor": {Support: NotNeeded, Detail: "it is for Argo's user interface"},

	"initialDelay":            {Support: Unsupported, Detail: "a workflow starts at once"},
	"artifactDrivers":         {Support: Unsupported, Detail: "there are no artifact plugins"},
	"disableAgentPodCreation": {Support: Unsupported, Detail: "an http template always runs in a pod, which is a worker or its own"},
}

// ReadConfig takes both of Argo's forms: a key for each setting, or all under the one key `config`.
func ReadConfig(configMap *corev1.ConfigMap) (*Config, error) {
	values := map[string]spec.Document{}
	for key, text := range configMap.Data {
		documents, err := spec.ReadDocuments([]byte(text))
		switch {
		case err != nil:
			return nil, fmt.Errorf("data.%s: %w", key, err)
		case key == "config" && len(configMap.Data) > 1:
			return nil, errors.New("data.config: must be the only key")
		case len(documents) > 1:
			return nil, fmt.Errorf("data.%s: holds %d documents, not one", key, len(documents))
		}
		values[key] = (spec.Document{})
		if len(documents) > 0 {
			values[key] = documents[0]
		}
	}
	if whole, isWhole := values["config"]; isWhole {
		clear(values)
		if !whole.IsZero() {
			if err := whole.Decode(&values).Err(); err != nil {
				return nil, fmt.Errorf("data.config: %w", err)
			}
		}
	}
	config := &Config{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		config.read(key, values[key])
	}
	if config.SSO != nil {
		config.SSO.Namespace = configMap.Namespace
	}
	return config, nil
}

func (c *Config) add(key string, support Support, detail string) {
	c.Settings = append(c.Settings, Setting{Key: key, Support: support, Detail: detail})
}

// honour takes a key as a flag, unless its value is at fault.
func (c *Config) honour(key, flag, value string, fault error) {
	setting := Setting{Key: key, Support: Honoured, Detail: "as --" + flag, Flag: flag, Value: value}
	if fault != nil {
		setting.Support, setting.Detail = Unsupported, fault.Error()
	}
	c.Settings = append(c.Settings, setting)
}

func textOf(value spec.Document) (encoded json.RawMessage) {
	if !value.IsZero() {
		_ = value.Decode(&encoded) // Its faults come again when it is given its type.
	}
	return encoded
}

func (c *Config) read(key string, value spec.Document) {
	fixed, isFixed := fixedSettings[key]
	switch text := string(textOf(value)); {
	case slices.Contains([]string{"", "{}", "[]", "false", `""`}, text):
		c.add(key, NotNeeded, "it asks for nothing")
	case isFixed:
		fixed.Key = key
		c.Settings = append(c.Settings, fixed)
	case key == "parallelism" || key == "namespaceParallelism":
		var limit uint32
		fault := value.Decode(&limit).Err()
		flag := map[string]string{"parallelism": "parallelism", "namespaceParallelism": "namespace-parallelism"}[key]
		c.honour(key, flag, fmt.Sprint(limit), fault)
	case workloadKeys[key] != nil:
		workloadKeys[key](c, key, value)
	case key == "artifactRepository":
		c.readRepository(key, value)
	case key == "sso":
		sso, fault := readSSO(value)
		c.SSO = sso
		c.honour(key, "access-file", "", fault)
	case key == "workflowDefaults":
		defaults := &spec.Workflow{}
		fault := value.Decode(defaults).Err()
		if fault == nil {
			c.Defaults, fault = defaults, CheckDefaults(defaults)
		}
		c.honour(key, "workflow-defaults", "", fault)
	case slices.Contains([]string{"executor", "persistence", "workflowRestrictions", "workflowEvents"}, key):
		var parts map[string]spec.Document
		if err := value.Decode(&parts).Err(); err != nil {
			c.add(key, Unsupported, err.Error())
		}
		for _, part := range slices.Sorted(maps.Keys(parts)) {
			c.readPart(key, key+"."+part, parts[part])
		}
	default:
		c.add(key, Unsupported, "Argo Workflows v4.1 has no such key")
	}
}

func (c *Config) readRepository(key string, value spec.Document) {
	var repository spec.Repository
	if len(value.Decode(&repository)) == 0 && repository.Resolved().IsZero() && !repository.ArchiveLogs {
		c.add(key, NotNeeded, "it names no store")
		return
	}
	repository, fault := spec.ReadRepository(textOf(value))
	c.Repository = repository.Resolved()
	c.honour(key, "artifact-repository", "", fault)
}

func (c *Config) readPart(section, key string, value spec.Document) {
	var word string
	switch text := string(textOf(value)); {
	case text == "" || text == "{}" || text == `""`:
		c.add(key, NotNeeded, "it asks for nothing")
	case key == "executor.resources":
		c.honour(key, "shim-resources", text, value.Decode(&corev1.ResourceRequirements{}).Err())
	case section == "executor":
		c.add(key, NotNeeded, "pods have no executor container")
	case key == "persistence.archiveTTL":
		fault := value.Decode(&word).Err()
		c.honour(key, "retention", word, fault)
	case section == "persistence":
		c.add(key, NotNeeded, "every run is kept in Wakeline's own database")
	case key == "workflowRestrictions.templateReferencing" && (text == `"Strict"` || text == `"Secure"`):
		c.honour(key, "strict", "true", nil)
	case key == "workflowEvents.enabled":
		var enabled bool
		fault := value.Decode(&enabled).Err()
		c.honour(key, "kubernetes-events", strconv.FormatBool(enabled), fault)
	default:
		c.add(key, Unsupported, "Argo Workflows v4.1 has no such key or value")
	}
}

// CheckDefaults refuses workflowDefaults that would make every submission fail.
func CheckDefaults(defaults *spec.Workflow) error {
	if meta := defaults.Metadata; meta.Name+meta.GenerateName+meta.Namespace != "" {
		return errors.New("metadata: takes only labels and annotations")
	}
	// An entrypoint or a handler may name a template that each workflow brings.
	alone := spec.WorkflowTemplate{Header: spec.Header{Metadata: defaults.Metadata}, Spec: defaults.Spec}
	alone.Metadata.Name, alone.Spec.Entrypoint, alone.Spec.Handlers = "defaults", "", spec.Handlers{}
	return spec.ValidateTemplate(&alone, events.KindTemplate, nil).Err()
}
