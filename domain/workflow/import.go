package workflow

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// ArgoRun is a Workflow object that Argo has run.
type ArgoRun struct {
	spec.Header
	Spec   json.RawMessage `json:"spec"`
	Status ArgoStatus      `json:"status"`
}

// ArgoStatus is what is kept of Argo's status.
type ArgoStatus struct {
	Phase             events.Phase     `json:"phase"`
	Message           string           `json:"message,omitempty"`
	StartedAt         time.Time        `json:"startedAt,omitzero"`
	FinishedAt        time.Time        `json:"finishedAt,omitzero"`
	Progress          string           `json:"progress,omitempty"`
	ResourcesDuration map[string]int64 `json:"resourcesDuration,omitempty"`
	Nodes             json.RawMessage  `json:"nodes,omitempty"`
	Outputs           json.RawMessage  `json:"outputs,omitempty"`
	StoredSpec        json.RawMessage  `json:"storedWorkflowTemplateSpec,omitempty"`
	Repository        struct {
		ArtifactRepository spec.RepositoryStore `json:"artifactRepository,omitzero"`
	} `json:"artifactRepositoryRef,omitzero"`
	// Either of these stands for nodes that are not in Nodes.
	CompressedNodes string `json:"compressedNodes,omitempty"`
	OffloadVersion  string `json:"offloadNodeStatusVersion,omitempty"`
}

// HasEnded reports whether the phase is one that a workflow ends in.
func (s ArgoStatus) HasEnded() bool { return s.Phase == events.Succeeded || s.Phase.Unsuccessful() }

// Check gives a *Refusal, or spec.Faults, for a run that cannot be imported.
func (r *ArgoRun) Check() error {
	// The UIDs of locks, caches and crons' runs are hashes, which an import must not be able to take.
	uid, err := uuid.Parse(string(r.Metadata.UID))
	switch status := r.Status; {
	case err != nil || uid.String() != string(r.Metadata.UID) || (uid.Version() != 4 && uid.Version() != 1):
		return refuse("metadata.uid: %q is not a UID that Kubernetes gives", expression.Abbreviate(string(r.Metadata.UID)))
	case r.Metadata.Name == "":
		return refuse("metadata.name: is required")
	case r.Metadata.CreationTimestamp.IsZero():
		return refuse("metadata.creationTimestamp: is required")
	case !status.HasEnded():
		return refuse("status.phase: only a run that has ended can be imported, and this is %q",
			expression.Abbreviate(string(status.Phase)))
	case len(r.Spec) == 0:
		return refuse("spec: is required")
	case len(status.Nodes) == 0 && status.CompressedNodes != "":
		return refuse("status.compressedNodes: must be expanded into status.nodes")
	case len(status.Nodes) == 0 && status.OffloadVersion != "":
		return refuse("status.offloadNodeStatusVersion: the nodes are in Argo's database; " +
			"import this run from Argo's server")
	case len(status.Nodes) == 0 && (status.Phase == events.Succeeded || history.ReadProgress(status.Progress).Total > 0):
		return refuse("status.nodes: are missing, as in a list of Argo's archive; " +
			"import this run from Argo's server, or from `argo archive get`")
	}
	header := r.Header
	header.Metadata.Finalizers, header.Metadata.OwnerReferences = nil, nil
	if err := spec.ValidateTemplate(&spec.WorkflowTemplate{Header: header}, events.KindWorkflow, nil).Err(); err != nil {
		return err
	}
	nodes, err := history.CountImported(r.Status.Nodes, r.Status.Outputs)
	if err != nil {
		return refuse("%v", err)
	}
	if nodes > MaxNodes {
		return refuse("status.nodes: there are more than %d", MaxNodes)
	}
	return nil
}

// Imported is the event of a run that has passed Check, under the header that is to be stored.
func (r *ArgoRun) Imported(header spec.Header) (events.WorkflowImported, error) {
	status, created := r.Status, r.Metadata.CreationTimestamp.UTC()
	stored := func(at time.Time) time.Time { return at.UTC().Truncate(time.Microsecond) }
	e := events.WorkflowImported{
		Phase: status.Phase, Message: status.Message, CreatedAt: stored(created), StartedAt: stored(status.StartedAt),
		FinishedAt: stored(cmp.Or(status.FinishedAt, status.StartedAt, created)),
		Progress:   history.ReadProgress(status.Progress), Usage: status.ResourcesDuration,
		Repository: status.Repository.ArtifactRepository.Resolved().Location,
		MergedSpec: status.StoredSpec, Nodes: status.Nodes, Outputs: status.Outputs,
	}
	var err error
	e.Manifest, err = json.Marshal(struct {
		spec.Header
		Spec json.RawMessage `json:"spec"`
	}{header, r.Spec})
	manifest, ran, faults := readImported(e)
	e.ExpiresAt = expiryOf(cmp.Or(ran, &manifest.Spec).TTLStrategy, e.Phase, e.FinishedAt)
	if len(faults) > 0 {
		e.Unsupported = faults.Error()
	}
	return e, err
}

// readImported reads as much as it can: Argo has run what Wakeline refuses, and what it has since renamed.
func readImported(e events.WorkflowImported) (manifest *spec.Workflow, merged *spec.WorkflowSpec, faults spec.Faults) {
	manifest = &spec.Workflow{}
	faults = spec.DecodeJSON(e.Manifest, manifest).Refusals()
	if len(e.MergedSpec) > 0 {
		merged = &spec.WorkflowSpec{}
		_ = spec.DecodeJSON(e.MergedSpec, merged) // A resubmission takes the stored template of its own day.
	}
	return manifest, merged, faults
}

// Import opens a stream with a run of Argo's.
type Import struct {
	Actor string                  `json:"actor,omitzero"`
	Event events.WorkflowImported `json:"-"`
}

func (i Import) decide(s *State) { s.journal.EmitAs(i.Actor, i.Event) }
