package spec

import "github.com/wakeline/wakeline/events"

// Resource acts on Kubernetes objects, as kubectl does.
type Resource struct {
	Action            string        `json:"action"`
	Manifest          string        `json:"manifest,omitempty"`
	ManifestFrom      *ManifestFrom `json:"manifestFrom,omitempty"`
	Flags             []string      `json:"flags,omitempty"`
	MergeStrategy     string        `json:"mergeStrategy,omitempty"`
	SetOwnerReference bool          `json:"setOwnerReference,omitempty"`
	SuccessCondition  string        `json:"successCondition,omitempty"`
	FailureCondition  string        `json:"failureCondition,omitempty"`
}

// ManifestFrom names the input artifact that is the manifest.
type ManifestFrom struct {
	Artifact *Artifact `json:"artifact"`
}

// HTTP makes one request. The response's body is its result.
type HTTP struct {
	Method             string       `json:"method,omitempty"`
	URL                string       `json:"url"`
	Headers            []HTTPHeader `json:"headers,omitempty"`
	Body               string       `json:"body,omitempty"`
	BodyFrom           *HTTPBody    `json:"bodyFrom,omitempty"`
	TimeoutSeconds     *int64       `json:"timeoutSeconds,omitempty"`
	SuccessCondition   string       `json:"successCondition,omitempty"`
	InsecureSkipVerify bool         `json:"insecureSkipVerify,omitempty"`
}

// HTTPHeader has its value in the manifest, or in a Secret.
type HTTPHeader struct {
	Name      string      `json:"name"`
	Value     string      `json:"value,omitempty"`
	ValueFrom *HeaderFrom `json:"valueFrom,omitempty"`
}

// HeaderFrom is the Secret that holds a header's value.
type HeaderFrom struct {
	SecretKeyRef *events.SecretKey `json:"secretKeyRef,omitempty"`
}

// HTTPBody is a body that is not text.
type HTTPBody struct {
	Bytes []byte `json:"bytes,omitempty"`
}

// Data lists the keys under a location, and passes the list through expressions.
type Data struct {
	Source         DataSource       `json:"source"`
	Transformation []Transformation `json:"transformation"`
}

// DataSource is what is listed.
type DataSource struct {
	ArtifactPaths *Artifact `json:"artifactPaths,omitempty"`
}

// Transformation is an expression over the variable `data`.
type Transformation struct {
	Expression string `json:"expression"`
}
