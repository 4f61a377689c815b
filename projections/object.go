package projections

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Object is a workflow, a cron or a stored template as Argo's API shows it.
type Object[Status any] struct {
	spec.Header
	Spec   json.RawMessage `json:"spec,omitempty"`
	Status Status          `json:"status,omitzero"`
}

// ObjectOf shows a listing. Without its manifest, the object has no spec and no annotations.
func ObjectOf(listing Listing) Object[json.RawMessage] {
	var object Object[json.RawMessage]
	_ = json.Unmarshal(listing.Manifest, &object) // The rest identifies it even so.
	object.APIVersion, object.Kind, object.Status = spec.APIVersionOf(listing.Stream.Kind), string(listing.Stream.Kind), listing.Status
	if listing.Stream.Kind == events.KindWorkflow && listing.FinishedAt.IsZero() {
		object.Status = withNullEnd(listing.Status)
	}
	meta := &object.Metadata
	meta.Name, meta.Namespace, meta.UID = listing.Stream.Name, listing.Stream.Namespace, types.UID(listing.Stream.UID)
	meta.ResourceVersion, meta.CreationTimestamp = strconv.Itoa(listing.Version), metav1.NewTime(listing.CreatedAt)
	meta.Labels = listing.Labels
	if !listing.Live {
		meta.Labels = spec.Union(meta.Labels, map[string]string{LabelArchivingStatus: Persisted})
	}
	return object
}

// withNullEnd adds what Argo's clients, Metaflow among them, test to see that a workflow has not finished. A stored
// status leaves it out.
func withNullEnd(status json.RawMessage) json.RawMessage {
	if !bytes.HasPrefix(status, []byte(`{"`)) {
		return status
	}
	return slices.Concat([]byte(`{"finishedAt":null,`), status[1:])
}

// LabelArchivingStatus, with the value Persisted, tells Argo's clients that only the history is left.
const (
	LabelArchivingStatus = "workflows.argoproj.io/workflow-archiving-status"
	Persisted            = "Persisted"
)

// Condition is a fact about a workflow or a cron beside its phase.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Message string `json:"message,omitempty"`
}

func haltedCondition(reason string) []Condition { return conditionIf("Halted", reason) }

func conditionIf(kind, message string) []Condition {
	if message == "" {
		return nil
	}
	return []Condition{{Type: kind, Status: "True", Message: message}}
}
