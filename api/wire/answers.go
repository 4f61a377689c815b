package wire

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
)

// Those of gRPC's codes, which Argo's error bodies carry, that clients tell apart.
const (
	CodeNotFound = 5
	CodeExists   = 6
)

// Error is the body of every answer that is not 200.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	// Faults has the message of an invalid manifest again, field by field.
	Faults spec.Faults `json:"faults,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Nothing is the empty object that Argo answers a delete with.
type Nothing struct{}

// List is a page of objects.
type List[T any] struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

// StreamLine is one message of a stream.
type StreamLine[T any] struct {
	Result T            `json:"result,omitzero"`
	Error  *StreamError `json:"error,omitempty"`
}

// StreamError is a failure after a stream has begun.
type StreamError struct {
	GRPCCode   int    `json:"grpc_code"`
	HTTPCode   int    `json:"http_code"`
	Message    string `json:"message"`
	HTTPStatus string `json:"http_status"`
}

// WatchEvent is a workflow as it stands after a change.
type WatchEvent struct {
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
}

// LogEntry is one line of a pod's log.
type LogEntry struct {
	PodName string `json:"podName"`
	Content string `json:"content"`
}

// RunRef names one run.
type RunRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// Labels are the keys of workflows' labels, or the values of one.
type Labels struct {
	Items []string `json:"items"`
}

// Files are the paths of all the files under a folder of an artifact.
type Files struct {
	Files []string `json:"files"`
	// EmptyFolders have no file in them. The folder itself is ".".
	EmptyFolders []string `json:"emptyFolders,omitempty"`
}

// Uploaded is a file that a stored template's artifact argument can take by its key.
type Uploaded struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// Imported says what became of a run of Argo's.
type Imported struct {
	// Created is false if the run was there already, and has been left as it is.
	Created bool `json:"created"`
	// Live is false for a run that is only in the archive.
	Live bool `json:"live"`
	// Unsupported names the fields that keep a created run from being resubmitted.
	Unsupported string `json:"unsupported,omitempty"`
}

// Deliveries are the workflows that an event has submitted.
type Deliveries struct {
	Submitted []Delivery `json:"submitted,omitempty"`
	// AlreadySubmitted are those that the same signed body made earlier. They may be gone by now.
	AlreadySubmitted []Delivery `json:"alreadySubmitted,omitempty"`
}

// Delivery is the workflow that one binding has submitted.
type Delivery struct {
	Binding  string `json:"binding"`
	Workflow string `json:"workflow"`
}

// UserInfo is Argo's description of the caller.
type UserInfo struct {
	Issuer                  string   `json:"issuer,omitempty"`
	Subject                 string   `json:"subject"`
	Groups                  []string `json:"groups,omitempty"`
	Name                    string   `json:"name,omitempty"`
	Email                   string   `json:"email,omitempty"`
	EmailVerified           bool     `json:"emailVerified,omitempty"`
	ServiceAccountName      string   `json:"serviceAccountName,omitempty"`
	ServiceAccountNamespace string   `json:"serviceAccountNamespace,omitempty"`
}

// Version is Argo's description of a server's build.
type Version struct {
	Version      string `json:"version"`
	GitTag       string `json:"gitTag"`
	GitCommit    string `json:"gitCommit"`
	GitTreeState string `json:"gitTreeState"`
	BuildDate    string `json:"buildDate"`
	GoVersion    string `json:"goVersion"`
	Compiler     string `json:"compiler"`
	Platform     string `json:"platform"`
}
