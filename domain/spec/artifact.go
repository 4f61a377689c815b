package spec

import (
	"cmp"
	"path"

	"github.com/wakeline/wakeline/events"
)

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

// Location is where a manifest says that an artifact is. An S3 without an endpoint borrows the repository's.
type Location struct {
	S3   *events.S3           `json:"s3,omitempty"`
	HTTP *events.HTTPLocation `json:"http,omitempty"`
	Git  *events.Git          `json:"git,omitempty"`
	Raw  *events.Raw          `json:"raw,omitempty"`
	// ArchiveLogs counts in a template's archiveLocation.
	ArchiveLogs *bool `json:"archiveLogs,omitempty"`
	OtherStores
}

// Declared is the location as it is written, which may be zero or incomplete.
func (l Location) Declared() events.Location {
	return events.Location{S3: l.S3, HTTP: l.HTTP, Git: l.Git, Raw: l.Raw}
}

// NamesNothing reports whether the location's key, address or repository is empty.
func (l Location) NamesNothing() bool {
	return l.S3 != nil && l.S3.Key == "" || l.HTTP != nil && l.HTTP.URL == "" || l.Git != nil && l.Git.Repo == ""
}

// OtherStores are those that Wakeline has no driver for.
type OtherStores struct {
	Artifactory Unsupported `json:"artifactory,omitzero"`
	Azure       Unsupported `json:"azure,omitzero"`
	GCS         Unsupported `json:"gcs,omitzero"`
	HDFS        Unsupported `json:"hdfs,omitzero"`
	OSS         Unsupported `json:"oss,omitzero"`
	Plugin      Unsupported `json:"plugin,omitzero"`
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
	ArchiveLogs bool          `json:"archiveLogs,omitempty"`
	S3          *S3Repository `json:"s3,omitempty"`
	OtherStores
}

// S3Repository is a bucket, and how its keys are made.
type S3Repository struct {
	events.S3Bucket
	KeyFormat string `json:"keyFormat,omitempty"`
	KeyPrefix string `json:"keyPrefix,omitempty"`
}

// DefaultKeyFormat is the folder of a pod's outputs.
const DefaultKeyFormat = "{{workflow.name}}/{{pod.name}}"

// Resolved is the repository as a history holds it.
func (r Repository) Resolved() events.Repository {
	resolved := events.Repository{ArchiveLogs: r.ArchiveLogs}
	if r.S3 != nil {
		resolved.S3 = &events.S3{S3Bucket: r.S3.S3Bucket}
		resolved.KeyFormat = cmp.Or(r.S3.KeyFormat, path.Join(r.S3.KeyPrefix, DefaultKeyFormat))
	}
	return resolved
}
