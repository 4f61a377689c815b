package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/domain/expression"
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
		ArtifactRepository struct {
			S3 *events.S3Bucket `json:"s3,omitempty"`
		} `json:"artifactRepository,omitzero"`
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
		return refuse("status.phase: only a run that has ended can be imported, and this is %q", expression.Abbreviate(string(status.Phase)))
	case len(r.Spec) == 0:
		return refuse("spec: is required")
	case len(status.Nodes) == 0 && status.CompressedNodes != "":
		return refuse("status.compressedNodes: must be expanded into status.nodes")
	case len(status.Nodes) == 0 && status.OffloadVersion != "":
		return refuse("status.offloadNodeStatusVersion: the nodes are in Argo's database; import this run from Argo's server")
	case len(status.Nodes) == 0 && (status.Phase == events.Succeeded || readProgress(status.Progress).Total > 0):
		return refuse("status.nodes: are missing, as in a list of Argo's archive; import this run from Argo's server, or from `argo archive get`")
	}
	header := r.Header
	header.Metadata.Finalizers, header.Metadata.OwnerReferences = nil, nil
	if err := spec.ValidateTemplate(&spec.WorkflowTemplate{Header: header}, events.KindWorkflow, nil).Err(); err != nil {
		return err
	}
	if nodes, err := decodeIfAny[map[string]argoNode](r.Status.Nodes); err != nil {
		return refuse("status.nodes: %v", err)
	} else if len(nodes) > MaxNodes {
		return refuse("status.nodes: there are more than %d", MaxNodes)
	}
	if _, err := decodeIfAny[argoValues](r.Status.Outputs); err != nil {
		return refuse("status.outputs: %v", err)
	}
	return nil
}

func decodeIfAny[T any](encoded json.RawMessage) (decoded T, err error) {
	if len(encoded) > 0 {
		err = json.Unmarshal(encoded, &decoded)
	}
	return decoded, err
}

// Imported is the event of a run that has passed Check, under the header that is to be stored.
func (r *ArgoRun) Imported(header spec.Header) (events.WorkflowImported, error) {
	status, created := r.Status, r.Metadata.CreationTimestamp.UTC()
	stored := func(at time.Time) time.Time { return at.UTC().Truncate(time.Microsecond) }
	e := events.WorkflowImported{
		Phase: status.Phase, Message: status.Message, CreatedAt: stored(created), StartedAt: stored(status.StartedAt),
		FinishedAt: stored(cmp.Or(status.FinishedAt, status.StartedAt, created)), Progress: readProgress(status.Progress), Usage: status.ResourcesDuration,
		Bucket: status.Repository.ArtifactRepository.S3, MergedSpec: status.StoredSpec, Nodes: status.Nodes, Outputs: status.Outputs,
	}
	var err error
	e.Manifest, err = json.Marshal(struct {
		spec.Header
		Spec json.RawMessage `json:"spec"`
	}{header, r.Spec})
	manifest, ran, faults := readImported(e)
	if e.ExpiresAt = expiryOf(cmp.Or(ran, &manifest.Spec).TTLStrategy, e.Phase, e.FinishedAt); len(faults) > 0 {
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

func readProgress(text string) (progress events.Progress) {
	_, _ = fmt.Sscanf(text, "%d/%d", &progress.Done, &progress.Total) // A run may have none.
	return progress
}

// Import opens a stream with a run of Argo's.
type Import struct {
	Actor string                  `json:"actor,omitzero"`
	Event events.WorkflowImported `json:"-"`
}

func (i Import) decide(d *decision) { d.EmitAs(i.Actor, i.Event) }

// applyImported gives the state no pod, object or collectable artifact, so it never owes an effect.
func (s *State) applyImported(e events.WorkflowImported, at time.Time) {
	s.Imported, s.ImportedAt, s.ManifestVersion = &e, at, s.Version
	manifest, merged, _ := readImported(e)
	s.Program = spec.NewProgram(cmp.Or(merged, &manifest.Spec), spec.Library{})
	if s.ImportedLabels = manifest.Metadata.Labels; e.Unsupported == "" {
		s.Manifest = manifest // Half of one must not be resubmitted.
	}
	for _, argument := range s.Program.Spec.Arguments.Parameters {
		if value := cmp.Or(argument.Value, argument.Default); value != nil {
			s.Parameters = append(s.Parameters, events.Parameter{Name: argument.Name, Value: *value})
		}
	}
	outputs := must(decodeIfAny[argoValues](e.Outputs))
	s.Outputs, s.OutputArtifacts = outputs.Parameters, outputs.artifactsIn(e.Bucket)
	s.Nodes = importedTree(must(decodeIfAny[map[string]argoNode](e.Nodes)), e)
	for _, n := range s.Nodes {
		s.nodes[n.Name] = n
	}
	s.CreatedAt, s.StartedAt, s.Progress, s.Usage, s.Live = e.CreatedAt, e.StartedAt, e.Progress, e.Usage, !e.Removed
	s.finish(e.Phase, events.WorkflowEnd{Message: e.Message, ExpiresAt: e.ExpiresAt}, e.FinishedAt)
}
