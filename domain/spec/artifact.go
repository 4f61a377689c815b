package spec

import "github.com/wakeline/wakeline/events"

// Artifact is a file or a folder, as an argument, an input or an output.
type Artifact struct {
	Name string `json:"name"`
	Location
	From           string `json:"from,omitempty"`
	FromExpression string `json:"fromExpression,omitempty"`
	SubPath        string `json:"subPath,omitempty"`

	Path        string `json:"path,omitempty"`
	Mode        *int   `json:"mode,omitempty"`
	RecurseMode bool   `json:"recurseMode,omitempty"`
	Optional    bool   `json:"optional,omitempty"`

	Archive    *events.Archive `json:"archive,omitempty"`
	GlobalName string          `json:"globalName,omitempty"`
	ArtifactGC *ArtifactGC     `json:"artifactGC,omitempty"`
	Deleted    Idle            `json:"deleted,omitzero"`

	// rekeyed marks an argument that SubmitOptions made, for the stored template's artifact of that name.
	rekeyed bool
}

// FindArtifact gives the artifact of that name, or nil.
func (p Parameters) FindArtifact(name string) *Artifact {
	for i := range p.Artifacts {
		if p.Artifacts[i].Name == name {
			return &p.Artifacts[i]
		}
	}
	return nil
}

// ArtifactGC says when outputs are deleted, and by what pod.
type ArtifactGC struct {
	Strategy           string   `json:"strategy,omitempty"`
	ServiceAccountName string   `json:"serviceAccountName,omitempty"`
	PodMetadata        Metadata `json:"podMetadata,omitzero"`
}

// WorkflowArtifactGC is for the outputs that say nothing themselves.
type WorkflowArtifactGC struct {
	ArtifactGC
	PodSpecPatch string `json:"podSpecPatch,omitempty"`
	// ForceFinalizerRemoval gives up on artifacts that cannot be deleted.
	ForceFinalizerRemoval bool `json:"forceFinalizerRemoval,omitempty"`
}

// The strategies of ArtifactGC, beside OnWorkflowCompletion.
const (
	OnWorkflowDeletion = "OnWorkflowDeletion"
	Never              = "Never"
)

// RepositoryRef names a key of a ConfigMap that holds a Repository.
type RepositoryRef struct {
	ConfigMap string `json:"configMap,omitempty"`
	Key       string `json:"key,omitempty"`
}

// Repository is an artifact repository as a ConfigMap or the operator writes it.
type Repository struct {
	ArchiveLogs bool `json:"archiveLogs,omitempty"`
	RepositoryStore
	OtherStores
}

// DefaultKeyFormat is the folder of a pod's outputs.
const DefaultKeyFormat = "{{workflow.name}}/{{pod.name}}"

// Resolved is the repository as a history holds it.
func (r Repository) Resolved() events.Repository {
	resolved := r.RepositoryStore.Resolved()
	resolved.ArchiveLogs = r.ArchiveLogs
	return resolved
}
