package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// ManifestField is the field of a request's body that holds a manifest of the kind.
func ManifestField(kind events.Kind) string {
	switch kind {
	case events.KindWorkflow:
		return "workflow"
	case events.KindCron:
		return "cronWorkflow"
	case events.KindBinding:
		return "binding"
	case events.KindNotifier:
		return "notifier"
	}
	return "template"
}

// PathFields are repeated in bodies by Argo's clients. The path's count.
type PathFields struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// SubmitRequest submits a stored template, or a cron's workflow.
type SubmitRequest struct {
	Namespace     string             `json:"namespace,omitempty"`
	ResourceKind  string             `json:"resourceKind"`
	ResourceName  string             `json:"resourceName"`
	SubmitOptions spec.SubmitOptions `json:"submitOptions"`
}

// ResumeRequest resumes the workflow and all its Suspend nodes, or with a selector only those that match.
type ResumeRequest struct {
	PathFields
	NodeFieldSelector string `json:"nodeFieldSelector,omitempty"`
}

// SetRequest gives waiting Suspend nodes values, or ends them.
type SetRequest struct {
	PathFields
	NodeFieldSelector string       `json:"nodeFieldSelector"`
	Phase             events.Phase `json:"phase,omitempty"`
	Message           string       `json:"message,omitempty"`
	// OutputParameters is the text of a JSON object of strings.
	OutputParameters string `json:"outputParameters,omitempty"`
}

// ParseOutputs reads a request's OutputParameters.
func ParseOutputs(text string) (outputs map[string]string, _ error) {
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &outputs); err != nil {
		return nil, errors.New(`outputParameters: must be the text of a JSON object of strings, as in "{\"name\": \"value\"}"`)
	}
	return outputs, nil
}

// RetryRequest runs a finished workflow's failed nodes again. Parameters are NAME=VALUE.
type RetryRequest struct {
	PathFields
	RestartSuccessful bool     `json:"restartSuccessful,omitempty"`
	NodeFieldSelector string   `json:"nodeFieldSelector,omitempty"`
	Parameters        []string `json:"parameters,omitempty"`
	// LatestTemplates is Wakeline's own, and so is TemplatesDigest, which may repeat that of the changes that were shown.
	LatestTemplates bool   `json:"latestTemplates,omitempty"`
	TemplatesDigest string `json:"templatesDigest,omitempty"`
}

// MarkDoneRequest has failed steps succeed without running.
type MarkDoneRequest struct {
	NodeFieldSelector string `json:"nodeFieldSelector"`
	// Message says why, and is required.
	Message string `json:"message"`
	// OutputParameters is the text of a JSON object of strings. That of the standard output is "result".
	OutputParameters string `json:"outputParameters,omitempty"`
}

// ResubmitRequest submits a copy of a workflow, live or removed. Parameters are NAME=VALUE.
type ResubmitRequest struct {
	PathFields
	Memoized   bool     `json:"memoized,omitempty"`
	Parameters []string `json:"parameters,omitempty"`
}

// StopRequest stops the workflow, or with a selector only fails the waiting Suspend nodes that match.
type StopRequest struct {
	ResumeRequest
	Message string `json:"message,omitempty"`
}

// PurgeRequest is the body of a purge.
type PurgeRequest struct {
	// Reason is recorded with the purge.
	Reason string `json:"reason,omitempty"`
}

// MaxImportBytes bounds one run of Argo's, with its nodes.
const MaxImportBytes = spec.MaxFileBytes

// ImportRequest holds a Workflow as Argo's API shows it, with its status.
type ImportRequest[Run any] struct {
	Workflow Run `json:"workflow"`
}

// SyncLimit is the limit of a semaphore that is kept in the database.
type SyncLimit struct {
	// Type is Argo's enum, by its number or its name.
	Type      json.RawMessage `json:"type"`
	Namespace string          `json:"namespace,omitempty"`
	ConfigMap string          `json:"cmName,omitempty"`
	Key       string          `json:"key"`
	Limit     int             `json:"limit"`
}

// SyncDatabase is the one SyncLimit.Type that is served.
const SyncDatabase = "1"

// ParsePairs reads a list of NAME=VALUE. field names it in an error.
func ParsePairs(field string, pairs []string) (map[string]string, error) {
	values := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("%s: %q is not NAME=VALUE", field, expression.Abbreviate(pair))
		}
		values[name] = value
	}
	return values, nil
}
