package events

import "time"

// Artifact is a file or a folder that a node reads or has written. Its location is complete.
type Artifact struct {
	Name       string `json:"name"`
	GlobalName string `json:"globalName,omitempty"`
	Location
	// Archive is how the bytes are packed. Unset, an output is a gzipped tar, and an input is unpacked if it is one.
	Archive *Archive `json:"archive,omitempty"`

	// Path is where the artifact is inside a pod. Mode is applied after a load, to all inside it with RecurseMode.
	Path        string `json:"path,omitempty"`
	Mode        *int   `json:"mode,omitempty"`
	RecurseMode bool   `json:"recurseMode,omitempty"`
	// Optional lets the pod do without an input that is not found, or an output that was not written.
	Optional bool `json:"optional,omitempty"`

	// GC is the strategy that deletes an output, if there is one.
	GC string `json:"gc,omitempty"`
	// Tags are those in an input's location that are left for the step that loads it.
	Tags []string `json:"tags,omitempty" level:"2"`
	Checksum
}

// Checksum says what was saved of an output: the bytes as they are stored, and so packed.
type Checksum struct {
	Size *int64 `json:"size,omitempty" level:"2"`
	// SHA256 is in hexadecimal.
	SHA256 string `json:"sha256,omitempty" level:"2"`
}

// Archive is a way to pack an artifact. One field is set.
type Archive struct {
	Tar  *Tar      `json:"tar,omitempty"`
	Zip  *struct{} `json:"zip,omitempty"`
	None *struct{} `json:"none,omitempty"`
}

// Tar is a gzipped tar. Its level is gzip's, from -2 to 9.
type Tar struct {
	CompressionLevel *int `json:"compressionLevel,omitempty"`
}

// Repository is where a workflow's artifacts go unless they say otherwise.
type Repository struct {
	// Location has no key. It is zero if there is no repository.
	Location
	KeyFormat   string `json:"keyFormat,omitempty"`
	ArchiveLogs bool   `json:"archiveLogs,omitempty"`
	// Namespace, ConfigMap and Key say where it is defined. They are empty for the operator's.
	Namespace string `json:"namespace,omitempty"`
	ConfigMap string `json:"configMap,omitempty"`
	Key       string `json:"key,omitempty"`
}

// RepositoryRequested holds a step, or the whole workflow, back until RepositoryRead.
type RepositoryRequested struct {
	fact
	Node string `json:"node,omitempty"`
}

// RepositoryRead fixes the workflow's repository, or says why that cannot be done.
type RepositoryRead struct {
	fact
	Repository Repository `json:"repository,omitzero"`
	Problem    string     `json:"problem,omitempty"`
}

// ArtifactGCStarted decides that a pod deletes some output artifacts.
type ArtifactGCStarted struct {
	fact
	Pod      string      `json:"pod"`
	Strategy string      `json:"strategy"`
	Collects []OutputRef `json:"collects,omitempty" level:"2"`
	// Artifacts is what level 1 has in place of Collects: their places among the workflow's collectable ones.
	Artifacts []int `json:"artifacts,omitempty"`
}

// OutputRef names an output artifact by the pod that wrote it, since a retry uses a node's name again.
type OutputRef struct {
	Pod  string `json:"pod"`
	Name string `json:"name"`
}

// ArtifactsDeleted says that the pod of an ArtifactGCStarted has deleted its artifacts.
type ArtifactsDeleted struct {
	fact
	Pod string `json:"pod"`
}

// ArtifactGCFailed says that a pod has failed to delete artifacts. Another tries at RetryAt, unless that is unset.
type ArtifactGCFailed struct {
	fact
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
	// RetryAt is unset if the artifacts are given up: by forceFinalizerRemoval, or after too many failures.
	RetryAt time.Time `json:"retryAt,omitzero"`
}
